"""`plugins sync`: bring the user's plugins to what a lock file says. No plugin's code runs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from plughost._engine.base.packages import normalized
from plughost._engine.base.wording import UNCHANGED, listed, sentences
from plughost._engine.discovery import pins
from plughost._engine.discovery.programs import find_program
from plughost._engine.discovery.scan import versions_in
from plughost._engine.discovery.server_pins import ServerPin, compare_with_pin, tools_half
from plughost._engine.discovery.servers import server_candidate
from plughost._engine.loading.environments.filling import lacking_for_application
from plughost._engine.loading.environments.origins import read_origin, this_python
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.environments.uv import require_uv
from plughost._engine.loading.home import ALLOW, ENABLED, Home
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.section import Section
from plughost._engine.model.settings import PluginSettings
from plughost._engine.runtimes.sandbox.policy import require_sandbox
from plughost._engine.settings.editing import Draft
from plughost._engine.settings.reading import settings_from
from plughost._engine.updating import sync_checks, wheels
from plughost._engine.updating.lock_file import FIX_THE_LOCK, LockedEnvironment, Wheel, read_lock
from plughost._engine.updating.merging import Merged, merged, strands_a_key
from plughost._engine.updating.places import Places
from plughost._engine.updating.sync_review import environment_fields, plugin_fields
from plughost._engine.updating.terms import imported
from plughost.contract._errors import PluginError


class Sync:
    """Making one changes nothing and contacts nobody. It raises if the lock cannot be met."""

    def __init__(self, home: Home, file: Path) -> None:
        self._home, self._file = home, file
        self._store = store = Store(home.identity, home.folders)
        self._settings = settings = store.users_settings()
        self._installed = home.installed()
        self._lock = lock = read_lock(file)
        self._places = Places(Path(os.path.abspath(file.parent)))
        self._terms = {
            name: self._merged(name) for name in lock.plugin if name not in settings.deny
        }
        used = {normalized(lock.plugin[name].distribution or "") for name in self._terms}
        self._wanted = {name: self._local(name) for name in lock.environment if name in used}
        self._pointers = {name: store.pointer(name) for name in self._wanted}
        self._folders = {name: one.folder for name, one in self._pointers.items() if one}
        self._to_install = [name for name in self._wanted if not self._is_in_place(name)]
        self._to_allow = [name for name in self._terms if name not in settings.allow]
        self._to_drop = [name for name in settings.allow if name not in lock.plugin]
        self._turns_on = bool(self._terms) and not settings.enabled and not settings.turned_off
        for name in self._terms:
            self._require_possible(name)
        self._to_pin = [name for name in self._terms if self._needs_pin(name)]

    @property
    def names(self) -> list[str]:
        return list(self._terms)

    @property
    def has_changes(self) -> bool:
        touched = any(map(self._is_touched, self._terms))
        return touched or bool(self._to_drop) or self._turns_on

    def review(self) -> Iterator[Section]:
        for name in self._to_install:
            packages = wheels.packages_here(self._wanted[name])
            present = versions_in(self._folders[name]) if name in self._folders else {}
            title = f"Install {name}, in an environment of its own"
            yield Section(title, environment_fields(packages, present))
        for name in filter(self._is_touched, self._terms):
            locked, own = self._lock.plugin[name], self._settings.plugin(name)
            new, is_new = self._terms[name].settings, name in self._to_allow
            config, is_private = self._home.folders.config, self._distribution(name) in self._wanted
            fields = plugin_fields(
                new, own if name in self._settings.plugins else None, config, is_private
            )
            if name in self._to_pin:
                fields["pin"] = ["will move to what the lock has" if own.digest else "will be made"]
            if own.distribution and "distribution" in self._terms[name].changed:
                fields["warning"] = [f"Until now, this name has stood for {own.distribution}."]
            origin = sentences(locked.distribution, locked.version) or "an MCP server"
            yield Section(f"{'Allow' if is_new else 'Change'} {name} ({origin})", fields)
        yield Section("Take off the allowlist", {"not in the lock": self._to_drop})
        yield Section("Turn plugins on", {"plugins.enabled": ["true"] * self._turns_on})

    def notes(self) -> Iterator[str]:
        """Where the user's own say stands against the lock's."""
        for name in (one for one in self._lock.plugin if one not in self._terms):
            yield f"{name!r} is left out, since you have denied it."
        for name, terms in self._terms.items():
            if terms.kept:
                yield f"{name!r} keeps your own {listed(terms.kept)}, where that is stricter."
        if self._settings.turned_off:
            yield "Plugins stay turned off."
        if any(terms.settings.isolation == "sandbox" for terms in self._terms.values()):
            try:
                require_sandbox()
            except PluginError as error:
                yield f"A sandboxed plugin will not start here. {error.message}"

    def apply(self) -> None:
        """All is fetched and checked first, and then one step makes it count."""
        store, fresh = self._store, {}
        with ExitStack() as staging:
            for name in self._to_install:
                require_uv("Installing a plugin")
                folder, locked = staging.enter_context(store.staged()), self._wanted[name]
                wheels.install_wheels(store, folder, name, locked)
                present = self._folders.get(name)
                if not (present and store.digest(present) == store.digest(folder)):
                    self._folders[name] = fresh[name] = folder
                wheels.remember_wheels(store, self._folders[name], locked)
                self._require_usable(name)
            digests = {name: self._pin(self._candidate(name)) for name in self._to_pin}
            with store.switching() as switch:
                now = settings_from(switch.settings.table)
                pointers = {name: store.pointer(name) for name in self._pointers}
                if (now, pointers) != (self._settings, self._pointers):
                    raise PluginError(
                        "The settings or the installed plugins were changed during the review.",
                        "Run the command again. It has changed nothing.",
                    )
                switch.pointers.extend(store.successor(n, f, now) for n, f in fresh.items())
                self._edit(switch.settings, digests)

    def _edit(self, draft: Draft, digests: dict[str, str]) -> None:
        if self._turns_on:
            draft.set(ENABLED, True)
        for name in self._to_drop:
            draft.remove(ALLOW, name)
        draft.add(ALLOW, self._to_allow)
        for name, terms in self._terms.items():
            # The server comes last, since it is a table, and no plain key may follow one.
            for key in sorted(terms.changed, key="mcp".__eq__):
                _write(draft, ("plugin", name, key), getattr(terms.settings, key))
            if name in digests:
                draft.set(("plugin", name, "digest"), digests[name])

    def _merged(self, name: str) -> Merged:
        try:
            locked = imported(name, self._lock.plugin[name], self._places)
        except ValueError as error:
            raise PluginError(f"{self._file}: {error}", FIX_THE_LOCK) from None
        own = self._settings.plugin(name)
        if locked.mcp and own.mcp and strands_a_key(locked.mcp, own.mcp):
            remove = self._home.identity.command("plugins", "uninstall", name)
            raise PluginError(
                f"Your server {name!r} is not the lock's, and seems to have a key of yours.",
                f"{UNCHANGED} Copy the key from {self._home.folders.settings_file}, "
                f"and then run: {remove}",
            )
        return merged(locked, own, self._home.folders.config)

    def _local(self, distribution: str) -> LockedEnvironment:
        def local(wheel: Wheel) -> Wheel:
            url = wheel.url or self._places.local(wheel.path or "").as_uri()
            return wheel.model_copy(update={"url": url, "path": None})

        locked = self._lock.environment[distribution]
        sync_checks.require_installable(self._home.identity, self._file, distribution, locked)
        return wheels.relocated(locked, local)

    def _is_in_place(self, distribution: str) -> bool:
        folder = self._folders.get(distribution)
        # Another Python takes other wheels from the same lock.
        if not folder or read_origin(folder, distribution).python != this_python():
            return False
        return wheels.known_wheels(self._store, distribution, folder) == self._wanted[distribution]

    def _is_touched(self, name: str) -> bool:
        is_listed = name in self._to_allow or name in self._to_pin
        return is_listed or self._is_replaced(name) or bool(self._terms[name].changed)

    def _is_replaced(self, name: str) -> bool:
        return self._distribution(name) in self._to_install

    def _distribution(self, name: str) -> str:
        return normalized(self._lock.plugin[name].distribution or "")

    def _candidate(self, name: str) -> Candidate:
        """As it will be, once its environment is there."""
        distribution, server = self._distribution(name), self._terms[name].settings.mcp
        folder = self._folders.get(distribution)
        if server:
            return server_candidate(name, server, distribution, folder)
        offers = self._installed
        if folder:
            offers = self._store.tenants(distribution, folder, replace(self._settings, plugins={}))
        for offer in (one for one in offers if one.name == name and one.is_from(distribution)):
            return offer
        if folder:
            raise PluginError(f"{distribution} has no plugin named {name!r}.", FIX_THE_LOCK)
        raise sync_checks.not_beside(
            self._home.identity, name, self._lock.plugin[name], "is not installed"
        )

    def _require_possible(self, name: str) -> None:
        locked, server = self._lock.plugin[name], self._terms[name].settings.mcp
        command, distribution = self._home.identity.command, self._distribution(name)
        is_plugin_here = any(one.name == name and not one.object_group for one in self._installed)
        if is_plugin_here if server else self._settings.plugin(name).mcp:
            kinds = ("a package's plugin", "an MCP server")
            raise PluginError(
                f"{name!r} is {kinds[bool(server)]} in the lock, and {kinds[not server]} here.",
                f"{UNCHANGED} To make room, run: {command('plugins', 'uninstall', name)}",
            )
        if server:
            sync_checks.require_users_key(self._home.identity, name, server)
        if distribution in self._wanted:
            here = wheels.packages_here(self._wanted[distribution])
            if {normalized(p.name): p.version for p in here}.get(distribution) != locked.version:
                message = f"{self._file} has no wheel of {distribution} {locked.version}."
                raise PluginError(message, FIX_THE_LOCK)
        elif server and distribution:
            raise PluginError(f"{self._file} has no environment for {distribution}.", FIX_THE_LOCK)
        elif not server:
            sync_checks.require_as_locked(self._home.identity, self._candidate(name), locked)
            if not locked.files and self._settings.plugin(name).digest and self._needs_pin(name):
                raise PluginError(
                    f"{name!r} no longer matches your pin, and the lock has no digest of it.",
                    f"{UNCHANGED} To see the difference, run: {command('plugins', 'show', name)}",
                )

    def _require_usable(self, distribution: str) -> None:
        folder, nobodys = self._folders[distribution], replace(self._settings, plugins={})
        servers = [name for name, terms in self._terms.items() if terms.settings.mcp]
        offered = self._store.tenants(distribution, folder, nobodys)
        for clash in (one.name for one in offered if one.name in servers):
            message = f"{distribution} has a plugin with the name of the server {clash!r}."
            raise PluginError(message, FIX_THE_LOCK)
        for name in (one for one in self._terms if self._distribution(one) == distribution):
            if (candidate := self._candidate(name)).server:
                try:
                    find_program(candidate, {}, self._home.folders.config)
                except PluginError as error:
                    raise PluginError(error.message, FIX_THE_LOCK) from None
            else:
                lacking_for_application(folder, self._home.identity)

    def _needs_pin(self, name: str) -> bool:
        locked, digest = self._lock.plugin[name], self._settings.plugin(name).digest
        if not digest or self._is_replaced(name):
            return bool(digest) or locked.pinned
        candidate, folder = self._candidate(name), self._home.folders.pins
        if not candidate.server:
            return bool(compare_with_pin(candidate, digest, folder)[1])
        pin = ServerPin(candidate, folder)
        return digest != pin.digest_with(
            pin.snapshot_for(digest), locked.tools or tools_half(digest)
        )

    def _pin(self, candidate: Candidate) -> str:
        name, folder = candidate.name, self._home.folders.pins
        snapshot = pins.take_snapshot(candidate, folder)
        try:
            if not candidate.server:
                return pins.pin(candidate, snapshot, folder)
            own = self._settings.plugin(name).digest or ""
            tools = self._lock.plugin[name].tools or tools_half(own)
            return ServerPin(candidate, folder).adopt(snapshot, tools)
        except PluginError as error:
            raise PluginError(error.message, f"{error.hint} {UNCHANGED}") from None


def _write(draft: Draft, key: tuple[str, ...], value: Any) -> None:
    if key[-1] == "mcp":
        for part, inner in asdict(value).items():
            inner = list(inner) if isinstance(inner, tuple) else inner
            if not inner:
                draft.unset((*key, part))
            elif inner != draft.get((*key, part)):
                draft.set((*key, part), inner)
    elif value == getattr(PluginSettings, key[-1]):
        draft.unset(key)
    else:
        draft.set(key, list(value) if isinstance(value, tuple) else value)
