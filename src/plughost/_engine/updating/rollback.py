"""`plugins rollback`: the current environment and the previous one change places."""

from typing import NamedTuple

from plughost._engine.base.packages import normalized
from plughost._engine.base.wording import UNCHANGED
from plughost._engine.discovery import pins
from plughost._engine.discovery.environments import Pointer
from plughost._engine.discovery.scan import versions_in
from plughost._engine.discovery.server_pins import make_pin
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.home import Home
from plughost._engine.model.candidate import Candidate
from plughost._engine.settings.reading import settings_from
from plughost._engine.updating.choosing import environment_meant
from plughost.contract._errors import PluginError


class Rollback(NamedTuple):
    distribution: str
    left: str | None
    restored: str
    """The two versions."""
    tenants: list[Candidate]
    pinned_afresh: list[Candidate]
    """Those that were pinned only later. A server among them has yet to tell its tools."""


def roll_back(home: Home, name: str) -> Rollback:
    store = Store(home.identity, home.folders)
    with store.switching() as switch:
        present, settings = (
            environment_meant(home, store, name),
            settings_from(switch.settings.table),
        )
        distribution, previous = present.distribution, present.previous
        restored = previous and versions_in(previous).get(normalized(distribution))
        if not previous or not restored:
            upgrade = home.identity.command("plugins", "upgrade", name, f"{distribution}==VERSION")
            raise PluginError(
                f"No earlier version of {distribution} has been kept.",
                f"{UNCHANGED} To fetch one, run: {upgrade}",
            )
        tenants = store.tenants(distribution, previous, settings)
        later = store.pins(distribution, previous, settings)
        afresh = [one for one in later if one.name not in present.previous_pins]
        digests = {one.name: _pin(one, store) for one in afresh}
        for tenant in tenants:
            is_its_name = tenant.is_from(settings.plugin(tenant.name).distribution or distribution)
            if is_its_name and (digest := (digests | dict(present.previous_pins)).get(tenant.name)):
                switch.settings.set(("plugin", tenant.name, "digest"), digest)
        pinned = store.pins(distribution, present.folder, settings)
        left_pins = {tenant.name: digest for tenant, digest in pinned.items()}
        switch.pointers.append(Pointer(distribution, previous, present.folder, left_pins))
    left = versions_in(present.folder).get(normalized(distribution))
    return Rollback(distribution, left, restored, tenants, afresh)


def _pin(candidate: Candidate, store: Store) -> str:
    folder = store.folders.pins
    return make_pin(candidate, pins.take_snapshot(candidate, folder), folder)
