"""`plugins upgrade`: a new version beside the current one, and the switch to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement

from plughost._engine.assembly import HostOptions
from plughost._engine.base.packages import normalized
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.urls import shown_url
from plughost._engine.base.wording import UNCHANGED, listed
from plughost._engine.calling.grants import Grants
from plughost._engine.discovery import pins
from plughost._engine.discovery.environments import Pointer
from plughost._engine.discovery.programs import find_program
from plughost._engine.discovery.scan import versions_in
from plughost._engine.discovery.server_pins import ServerPin, in_full, make_pin
from plughost._engine.loading.environments.filling import checked, fill, require_wheel
from plughost._engine.loading.environments.origins import as_installed, read_origin
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.environments.uv import require_uv
from plughost._engine.loading.trial import Trial
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.narrowing import narrowed
from plughost._engine.model.section import Section
from plughost._engine.settings.reading import settings_from
from plughost._engine.updating.choosing import environment_meant, require_same, requirements_for
from plughost._engine.updating.inspection import inspect, start_once
from plughost._engine.updating.review import (
    changed_values,
    direct_sources,
    offer_changes,
    package_changes,
)
from plughost.contract._errors import PluginError

_MOST_LINES = 4


@contextmanager
def prepare_upgrade(
    options: HostOptions, name: str, requirement: str | None, build: bool
) -> Iterator["Upgrade"]:
    """The new version is removed again, unless it has been switched to by the end."""
    home = options.home
    assert home is not None
    require_uv("Upgrading a plugin")
    store = Store(home.identity, home.folders)
    present = environment_meant(home, store, name)
    given = None if requirement is None else checked(requirement, build)
    requirements = [require_wheel(one, build) for one in requirements_for(home, present, given)]
    tenants = store.tenants(present.distribution, present.folder, store.users_settings())
    is_server = all(one.server for one in tenants)
    with store.staged() as folder:
        packages = fill(store, folder, requirements, build=build, is_server=is_server, refresh=True)
        require_same(present, packages[0].name if packages else "nothing")
        yield Upgrade(options, store, present, folder, is_asked_for=given is not None)


class Upgrade:
    def __init__(
        self, options: HostOptions, store: Store, present: Pointer, folder: Path, is_asked_for: bool
    ) -> None:
        """`is_asked_for` says that the user has given a requirement, which is to be kept."""
        assert options.home is not None
        self._options, self._home, self._store = options, options.home, store
        self._present, self._folder, self._is_asked_for = present, folder, is_asked_for
        self.distribution = distribution = present.distribution
        self._settings = settings = self._home.settings()
        self._baseline = store.last_trusted(present, settings)
        self._old = {one.name: one for one in store.tenants(distribution, self._baseline, settings)}
        self._new = {one.name: one for one in store.tenants(distribution, folder, settings)}
        self._pins = store.pins(distribution, folder, settings)
        # Before any of it runs.
        self._snapshots = {one: pins.take_snapshot(one, store.folders.pins) for one in self._pins}
        self._inspected: dict[Candidate, Trial] = {}
        self._tools: dict[Candidate, tuple[Trial, Secrets]] = {}
        self.old_version, self.new_version = (
            versions_in(one).get(normalized(distribution)) for one in (self._baseline, folder)
        )
        self._require_usable()

    @cached_property
    def is_needless(self) -> bool:
        store, current = self._store, self._present.folder

        def identity(folder: Path) -> object:
            asked = self._is_asked_for and read_origin(folder, self.distribution).requirements
            return store.digest(folder), direct_sources(folder), asked

        is_same = identity(current) == identity(self._folder)
        return is_same and not store.breaks_a_pin(self.distribution, current, self._settings)

    @property
    def limits(self) -> list[str]:
        """The requirements that may have kept a newer version out."""
        lines = read_origin(self._folder, self.distribution).requirements
        asked = (Requirement(as_installed(line, self._folder)) for line in lines)
        return [shown_url(one.url or "") or str(one) for one in asked if one.url or one.specifier]

    @property
    def pinned(self) -> list[str]:
        return [one.name for one in self._pins]

    def review(self) -> Iterator[Section]:
        """It raises if the user's settings would stop the new version."""
        folders = (self._baseline, self._folder, self._store.folders.pins)
        fields = package_changes(self.distribution, *folders)
        targets = ({n: repr(c.target) for n, c in one.items()} for one in (self._old, self._new))
        fields["plugins"] = changed_values(*targets)
        fields["held to"] = [] if self._is_asked_for else self.limits
        fields["note"] = list(self._notes())
        yield Section(f"{self.distribution} {self.old_version} -> {self.new_version}", fields)
        for name, new in self._new.items():
            if name not in self._old and not self._may_run(new):
                continue
            section = Section(name, self._review_of(self._old.get(name), new))
            yield Section(name, {"operations": ["No change."]}) if section.is_empty else section

    @property
    def servers_to_start(self) -> list[Candidate]:
        """The pinned ones whose real tools no inspection has told."""
        servers = (one for one in self._pins if one.server and one not in self._tools)
        return [one for one in servers if self._may_run(one)]

    def start_server(self, server: Candidate) -> list[str]:
        """Learn its tools, and return what the review has not shown of them."""
        try:
            trial, secrets = self._tools[server] = start_once(self._options, server, self._settings)
        except PluginError as error:
            raise PluginError(error.message, f"{error.hint} {UNCHANGED}".lstrip()) from None
        self._require_named_operations(trial)
        pin = ServerPin(server, self._store.folders.pins)
        changes = pin.changed_tools(trial.tools, self._pins[server], secrets)
        seen = self._inspected.get(server)
        return [] if seen and seen.tools == trial.tools else in_full(changes)

    def switch(self) -> None:
        store, distribution = self._store, self.distribution
        digests = {one.name: self._pin(one) for one in self._pins}
        with store.switching() as switch:
            now = settings_from(switch.settings.table)
            names = (*self._new, *self._old)
            if store.pointer(distribution) != self._present or any(
                now.plugin(name) != self._settings.plugin(name) for name in names
            ):
                raise PluginError(
                    f"{distribution} or its settings were changed during the review.",
                    "Run the command again. It has changed nothing.",
                )
            switch.pointers.append(store.successor(distribution, self._folder, now))
            for name, digest in digests.items():
                switch.settings.set(("plugin", name, "digest"), digest)

    def _pin(self, candidate: Candidate) -> str:
        trial, secrets = self._tools.get(candidate, (None, None))
        snapshot, tools = self._snapshots[candidate], trial.tools if trial else None
        return make_pin(candidate, snapshot, self._store.folders.pins, tools, secrets)

    def _notes(self) -> Iterator[str]:
        if self._baseline != self._present.folder:
            yield "This compares with the pinned version, which an install has since replaced."
        elif self._store.breaks_a_pin(self.distribution, self._baseline, self._settings):
            yield "This compares with the installed version, which no longer matches its pin."

    def _review_of(self, old: Candidate | None, new: Candidate) -> dict[str, list[str]]:
        only_metadata = "Only its metadata was compared."
        if not self._may_run(new):
            why = "It is not allowed" if self._settings.enabled else "Plugins are turned off"
            notes = [f"{why}, so none of its code ran. {only_metadata}"]
            if new.server and new in self._pins:
                repin = self._home.identity.command("plugins", "allow", new.name, "--pin")
                notes.append(f"It cannot run until its tools are pinned again, with: {repin}")
            return {"note": notes}
        before, after = old and self._inspect(old), self._inspect(new)
        if isinstance(after, PluginError):
            notes = [f"It could not be inspected in a sandbox. {only_metadata}"]
            notes += [f"> {line}" for line in after.message.splitlines()[:_MOST_LINES]]
            notes.append(
                "The present version does load there, so the new one may be broken."
                if isinstance(before, Trial)
                else "That sandbox has none of your grants or secrets, which may be the cause."
            )
            return {"note": notes}
        self._inspected[new] = after
        own = self._settings.plugin(new.name)
        if not (old and isinstance(before, Trial)):
            fields = offer_changes(None, after, own)
            state = "could not be inspected" if old else "lacks this plugin"
            fields["note"] = [f"The present version {state}, so all is listed."]
        else:
            fields = offer_changes(before, after, own)
            self._require_named_operations(after, before)
            if old.server and own.digest and new in self._pins:
                pin = ServerPin(old, self._store.folders.pins)
                # If so, this server tells the same tools without its secrets as with them.
                if not pin.changed_tools(before.tools, own.digest, Secrets()):
                    self._tools[new] = after, Secrets()
        return fields | {"not granted": self._ungranted(after)}

    def _inspect(self, candidate: Candidate) -> Trial | PluginError:
        try:
            return inspect(self._options, candidate, self._settings)
        except PluginError as error:
            return error

    def _ungranted(self, trial: Trial) -> list[str]:
        name = trial.version.name
        own = self._settings.plugin(name)
        kept = (o for o in trial.version.declared if o.name in (own.operations or [o.name]))
        asked = dict.fromkeys(one for operation in kept for one in operation.required_capabilities)
        missing = Grants([*own.grant, *self._options.grant], {}).missing(name, asked)
        how = self._home.identity.grant_command(name, missing)
        return missing and [f"An upgrade grants nothing. To grant what it asks for, run: {how}"]

    def _may_run(self, candidate: Candidate) -> bool:
        settings, name = self._settings, candidate.name
        is_allowed = name in settings.allow and name not in settings.denied
        recorded = settings.plugin(name).distribution or candidate.distribution
        return settings.enabled and is_allowed and candidate.is_from(recorded)

    def _require_named_operations(self, new: Trial, old: Trial | None = None) -> None:
        """A name that `old` lacks too may be one that appears only with the real config."""
        name, own = new.version.name, self._settings.plugin(new.version.name)
        declared = {one.name: one for one in new.version.declared}
        had = {one.name for one in old.version.declared} if old else None
        if had is None or not (had - declared.keys()).isdisjoint(
            [*own.confirm, *(own.operations or ())]
        ):
            try:
                narrowed(name, list(declared.values()), own)
            except PluginError as error:
                message = f"{self.distribution} {self.new_version} would not load: {error.message}"
                raise PluginError(message, f"{error.hint} {UNCHANGED}") from None

    def _require_usable(self) -> None:
        new, command = f"{self.distribution} {self.new_version}", self._home.identity.command
        gone = [name for name in self._old if name not in self._new]
        if lost := gone if not self._new else [n for n in gone if self._may_run(self._old[n])]:
            raise PluginError(
                f"{new} no longer has the plugin {listed(map(repr, lost))}.",
                f"{UNCHANGED} To do without it, first run: {command('plugins', 'deny', lost[0])}",
            )
        for name, candidate in self._new.items():
            own = self._settings.plugin(name)
            is_claimed = own.mcp or (name in self._settings.allow and not own.distribution)
            if name not in self._old and is_claimed:
                raise PluginError(
                    f"{new} has a new plugin {name!r}, and that name is taken in your settings.",
                    f"Take the other out of the settings first. {UNCHANGED}",
                )
            try:
                if candidate.server:
                    find_program(candidate, {}, self._store.folders.config)
            except PluginError as error:
                message = f"{name!r} would not start on {new}. {error.message}"
                raise PluginError(message, UNCHANGED) from None
        for candidate, snapshot in self._snapshots.items():
            if obstacle := pins.obstacle_to_pinning(candidate, snapshot):
                raise PluginError(obstacle.message, f"Tell the author of {new}. {UNCHANGED}")
