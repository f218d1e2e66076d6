"""What one user has installed, set and decided. Nothing here runs a plugin."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plughost._engine.base.hosts import is_entry, parse_entry
from plughost._engine.base.packages import normalized
from plughost._engine.base.toml_keys import Key
from plughost._engine.base.urls import origin_of
from plughost._engine.base.wording import SETTINGS_UNCHANGED, listed, sentences
from plughost._engine.discovery import pins
from plughost._engine.discovery.application import application_names, installed
from plughost._engine.discovery.environments import pointer_of
from plughost._engine.discovery.gate import by_name, in_allowed_order, meant_name
from plughost._engine.discovery.launchers import fetching_warning
from plughost._engine.discovery.programs import Program, find_program
from plughost._engine.discovery.scan import versions_in
from plughost._engine.discovery.server_pins import compare_with_pin, in_full, make_pin
from plughost._engine.loading.home_view import HomeView
from plughost._engine.loading.server_tables import add_server, remove_server, servers_meant
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import ServerSettings, Settings
from plughost._engine.runtimes.sandbox.policy import Policy
from plughost._engine.runtimes.sandbox.programs import confined
from plughost._engine.settings import keys
from plughost._engine.settings.editing import Draft, editing
from plughost._engine.settings.reading import settings_from
from plughost._engine.telemetry.audit_files import read_entries
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

if TYPE_CHECKING:
    from plughost._engine.loading.listing import Listing

ENABLED = ("plugins", "enabled")
ALLOW = ("plugins", "allow")
DENY = ("plugins", "deny")
_LOOPBACK = re.compile(r"http://(localhost|127\.[\d.]+|\[::1\])(:\d+)?$", re.IGNORECASE)


class Home(HomeView):
    def parse_key(self, text: str) -> Key:
        return keys.parse_key(text)

    def setting_keys(self, plugins: Iterable[str]) -> Iterator[Key]:
        return keys.all_keys(list(plugins))

    def application_versions(self) -> dict[str, str]:
        """The application's own distribution with its version, if it is installed."""
        found = filter(None, map(installed, application_names(self.identity)))
        return {one.name: one.version for one in found}

    def listing(self, *, with_servers: bool = True) -> "Listing | None":
        """What the catalog knows of the plugins that the gate admits. None if it admits none."""
        settings = self.settings()
        if not with_servers:
            others = (name for name in settings.allow if not settings.plugin(name).mcp)
            settings = replace(settings, allow=tuple(others))
        verdicts = self.gate(settings).survey() if settings.enabled and settings.allow else ()
        admitted = in_allowed_order((one for one in verdicts if one.may_register), settings)
        if not admitted:
            return None
        from plughost._engine.loading.listing import read_listing

        return read_listing(self.identity, self.folders, settings, admitted)

    def meant_name(self, name: str) -> str | None:
        """The installed plugin behind an alias or a typo."""
        return meant_name(name, self.candidates(self.settings()))

    def changes_since_pin(self, candidate: Candidate, digest: str) -> list[str]:
        return in_full(compare_with_pin(candidate, digest, self.folders.pins)[1])

    def pin_covers_dependencies(self, candidate: Candidate, digest: str) -> bool:
        return compare_with_pin(candidate, digest, self.folders.pins)[0].environment is not None

    def previous_version(self, candidate: Candidate) -> str | None:
        """What a rollback would bring back."""
        pointer = pointer_of(self.folders.environments, candidate.distribution)
        if not (candidate.environment and pointer and pointer.previous):
            return None
        return versions_in(pointer.previous).get(normalized(candidate.distribution))

    def server_warnings(self, name: str, server: ServerSettings) -> list[str]:
        """What is worth knowing of a server before it starts. Each reads on from "Warning:"."""
        warnings = [fetching_warning(self.identity, name, server.command)]
        origin = origin_of(server.url or "")
        if server.headers and origin.startswith("http:") and not _LOOPBACK.match(origin):
            warnings.append(f"its headers go to {origin} unencrypted. Use https:// if it can.")
        return list(filter(None, warnings))

    def add_server(
        self, name: str, table: Mapping[str, Any], packages: Sequence[str] = (), build: bool = False
    ) -> None:
        add_server(self, name, table, packages, build)

    def remove_servers(self, name: str) -> list[str]:
        """Remove the server of that name, or those of that package, and return their names."""
        for server in (names := servers_meant(self.settings(), name)):
            remove_server(self, server)
        return names

    def program_of(self, server: Candidate) -> Program:
        """Raise unless it is there. The server's secrets are not read."""
        return find_program(server, _literals(server), self.folders.config)

    def audit_entries(
        self, *, newest_first: bool = False, containing: str = ""
    ) -> Iterator[dict[str, Any]]:
        path = self.folders.audit_file
        return read_entries(path, newest_first=newest_first, containing=containing)

    def allow(
        self,
        *names: str,
        distribution: str | None = None,
        pin: bool = False,
        grant: Sequence[str] = (),
        isolation: str | None = None,
        read: Sequence[Path] = (),
        write: Sequence[Path] = (),
        hosts: Sequence[str] = (),
    ) -> list[Candidate]:
        """Allow plugins, all or none. Earlier grants and pins stay.

        A server that is to be pinned cannot run until `Host.pin_server` has learnt its tools.
        """
        candidates = []
        with editing(self.folders.settings_file) as draft:
            for name in dict.fromkeys(names):
                recorded = draft.get(("plugin", name, "distribution"))
                server = self._server(name, settings_from(draft.table), distribution)
                candidate = server or self._choose(name, distribution or recorded)
                candidates.append(candidate)
                if draft.get(ENABLED) is None:
                    draft.set(ENABLED, True)
                draft.add(ALLOW, [name])
                draft.remove(DENY, name)
                if not server and (recorded is None or not candidate.is_from(recorded)):
                    draft.set(("plugin", name, "distribution"), candidate.distribution)
                if pin:
                    self._pin(draft, candidate)
                if isolation:
                    draft.set(("plugin", name, "isolation"), isolation)
                draft.add(("plugin", name, "grant"), [str(capability) for capability in grant])
                if read or write or hosts:
                    self._widen_sandbox(draft, candidate, [*read, *write], write, hosts)
        return candidates

    def deny(self, name: str) -> None:
        """A slip on the allowlist is only taken off it, or it would be one on the other list."""
        with editing(self.folders.settings_file) as draft:
            is_slip = name in draft.get(ALLOW, ()) and self.meant_name(name) not in (None, name)
            draft.remove(ALLOW, name)
            if not is_slip or draft.get(("plugin", name, "distribution")):
                draft.add(DENY, [name])

    def set(self, values: Mapping[Key, Any]) -> None:
        """A name that this allows has its distribution recorded, as `allow` does."""
        with editing(self.folders.settings_file) as draft:
            for key, value in values.items():
                draft.set(key, value)
            allowed = draft.get(ALLOW)
            if values.keys().isdisjoint([ALLOW, ALLOW[:1]]) or not isinstance(allowed, list):
                return
            for name, offers in by_name(self.installed()).items():
                record = ("plugin", name, "distribution")
                meant = [one for one in offers if not one.object_group] or offers
                origins = {one.distribution for one in meant}
                # An existing record stays: writing the list again must not bless an impostor.
                is_known = draft.get(record) or draft.get(("plugin", name, "mcp"))
                if name in allowed and len(origins) == 1 and not is_known:
                    draft.set(record, origins.pop())

    def unset(self, key: Key) -> bool:
        """Remove a setting, and say whether it was there."""
        with editing(self.folders.settings_file) as draft:
            return draft.unset(key)

    def install(self, requirement: str, build: bool) -> list[Candidate]:
        from plughost._engine.loading.installer import install

        return install(self.identity, self.folders, requirement, build)

    def uninstall(self, name: str) -> str:
        from plughost._engine.loading.installer import uninstall

        return uninstall(self.identity, self.folders, name)

    def purge(self, name: str) -> tuple[str | None, list[Path]]:
        """The distribution that was uninstalled, if it was still there, and the folders removed."""
        from plughost._engine.loading.installer import purge

        return purge(self.identity, self.folders, name)

    def _server(self, name: str, settings: Settings, distribution: str | None) -> Candidate | None:
        if settings.plugin(name).mcp is None:
            return None
        server, *packages = sorted(
            by_name(self.candidates(settings))[name], key=lambda one: not one.server
        )
        for package in (one for one in packages if not one.object_group):
            raise self.gate(settings).name_clash(name, package)
        if distribution and not server.is_from(distribution):
            raise PluginError(
                f"{name!r} is an MCP server, and does not come from {distribution!r}.",
                f"Leave --distribution out. {SETTINGS_UNCHANGED}",
            )
        return server

    def _pin(self, draft: Draft, candidate: Candidate) -> None:
        key, folder = ("plugin", candidate.name, "digest"), self.folders.pins
        digest = make_pin(candidate, pins.take_snapshot(candidate, folder), folder)
        if not candidate.server or draft.get(key) is None:
            draft.set(key, digest)

    def _widen_sandbox(
        self,
        draft: Draft,
        candidate: Candidate,
        read: Sequence[Path],
        write: Sequence[Path],
        hosts: Sequence[str],
    ) -> None:
        name = candidate.name
        if draft.get(("plugin", name, "isolation")) != "sandbox":
            raise PluginError(
                f"{name!r} is not in a sandbox, so no list of paths or hosts would hold it back.",
                f"Add --isolation sandbox. {SETTINGS_UNCHANGED}",
            )

        def absolute(paths: Sequence[Path]) -> list[str]:
            return [os.path.abspath(self.start_folder / expand_home(one)) for one in paths]

        for key, capability, items in (
            ("read", "file_read", absolute(read)),
            ("write", "file_write", absolute(write)),
            ("hosts", "network_access", [_host_entry(host) for host in hosts]),
        ):
            draft.add(("plugin", name, key), items)
            draft.add(("plugin", name, "grant"), [capability] if items else [])
        code: list[Path] = []
        import_path: list[Path] = []
        if candidate.server and candidate.server.command:
            with suppress(PluginError):  # it is told at its start, where this is checked again
                program = self.program_of(candidate)
                _, code, import_path = confined(program, _literals(candidate), self.start_folder)
        try:
            policy = Policy(candidate, settings_from(draft.table), self.folders, code)
            policy.checked_paths([*code, *import_path])
        except PluginError as error:
            hint = f"Name another path. {SETTINGS_UNCHANGED}"
            raise PluginError(error.message, hint) from None

    def _choose(self, name: str, wanted: str | None) -> Candidate:
        candidates, command = self.candidates(self.settings()), self.identity.command
        offers = by_name(candidates).get(name)
        if not offers:
            meant = meant_name(name, candidates)
            raise PluginError(
                f"No installed package has a plugin named {name!r}.",
                sentences(
                    meant and f"Did you mean {meant!r}?",
                    f"To see what is installed, run: {command('plugins', 'list')}",
                ),
            )
        chosen = [offer for offer in offers if wanted is None or offer.is_from(wanted)]
        if len({normalized(offer.distribution) for offer in chosen}) == 1:
            return chosen[0]
        origins = dict.fromkeys(offer.distribution for offer in offers)
        choices = [command("plugins", "allow", name, "--distribution", one) for one in origins]
        raise PluginError(
            f"{name!r} is offered by {listed(map(repr, origins))}"
            + (f", not by {wanted!r}." if wanted else "."),
            "Name the one you trust: " + "\nOr: ".join(choices),
        )


def _literals(candidate: Candidate) -> dict[str, str]:
    variables = candidate.server.env if candidate.server else {}
    return {name: value for name, value in variables.items() if isinstance(value, str)}


def _host_entry(text: str) -> str:
    try:
        return str(parse_entry(text))
    except ValueError:
        bare = re.sub(r"^\w+://([^/]*@)?|[/?#].*", "", text)
        advice = f"Did you mean {bare!r}?" if is_entry(bare) else None
        forms = "Write it as example.com, *.example.org:8443 or 127.0.0.1:8080."
        forms += "" if text.isascii() else " Give a name with other letters in its xn-- form."
        raise PluginError(
            "A host must be a name or an address, with no scheme or path."
            if "@" in text
            else f"{text!r} is not a host name or an address.",
            f"{advice or forms} {SETTINGS_UNCHANGED}",
        ) from None
