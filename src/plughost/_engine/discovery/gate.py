"""The one place that decides whether a plugin may be imported, or a server started or reached."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.packages import normalized
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import listed, nearest, within_edits
from plughost._engine.discovery.environments import Pointer, pointer_of
from plughost._engine.discovery.inventory import Inventories
from plughost._engine.discovery.pins import obstacle_to_pinning
from plughost._engine.discovery.scan import offered_by
from plughost._engine.discovery.server_pins import PinMismatch, compare_with_pin
from plughost._engine.discovery.servers import fault_in
from plughost._engine.model.candidate import Candidate, Verdict
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.settings import Settings
from plughost.contract._errors import PluginError

_MOST_EDITS = 2


def by_name(candidates: Iterable[Candidate]) -> dict[str, list[Candidate]]:
    grouped: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        grouped.setdefault(candidate.name, []).append(candidate)
    return grouped


def in_allowed_order(verdicts: Iterable[Verdict], settings: Settings) -> list[Verdict]:
    """Verdicts that admit, and so are one for each name, in the order of the allowlist."""
    named = {verdict.record.name: verdict for verdict in verdicts}
    return [named[name] for name in dict.fromkeys(settings.allow) if name in named]


def is_alias(name: str, candidate: Candidate) -> bool:
    """Whether `name` is this plugin's in another spelling, or its package's or its module's."""
    aliases = (candidate.name, candidate.distribution, candidate.module, candidate.package)
    own = filter(None, aliases[:2] if candidate.server else aliases)
    return normalized(name.strip()) in map(normalized, own)


def _resembles(name: str, candidate: Candidate) -> bool:
    """An alias, a slip, a requirement, a target, or what may be one of its operations."""
    typed, own = normalized(re.split("[:=<>~ ]", name.strip())[0]), normalized(candidate.name)
    is_slip = within_edits(typed, own, _MOST_EDITS if len(own) > 2 * _MOST_EDITS else 1)
    return is_slip or is_alias(typed, candidate) or typed.startswith(f"{own}-")


def meant_name(name: str, candidates: list[Candidate]) -> str | None:
    """The entry-point name behind an alias or a typo."""
    if any(candidate.name == name for candidate in candidates):
        return name
    aliased = (candidate.name for candidate in candidates if is_alias(name, candidate))
    return next(aliased, None) or nearest(name, (candidate.name for candidate in candidates))


class Gate:
    def __init__(
        self,
        identity: Identity,
        folders: Folders,
        settings: Settings,
        scan: Callable[[], list[Candidate]],
    ) -> None:
        self._scan = cache(scan)
        self._taken: Inventories = {}
        self._identity = identity
        self._folders = folders
        self._settings = settings
        self._denied = set(settings.denied)
        self._allowed = set(settings.allow) - self._denied
        self._unclaimed_guards = [
            name
            for name, table in settings.plugins.items()
            if name not in self._allowed and table.is_guarded
            if table.distribution is None and table.mcp is None
        ]

    def survey(self, object_group: str | None = None) -> list[Verdict]:
        """A verdict on every installed plugin, or one group's, and every allowed name, by name."""
        candidates = self._scan()
        offers = by_name(candidates)
        asked = (one for one in candidates if object_group in (None, one.object_group))
        verdicts = [self.judge(one, offers[one.name]) for one in asked]
        verdicts += [self._missing(name, candidates) for name in self._allowed - offers.keys()]
        return sorted(verdicts, key=lambda verdict: verdict.record.name)

    def idle_denials(self) -> Iterator[str]:
        """A warning for each denial that stops nothing, and looks as if it stopped a plugin."""
        settings = self._settings
        for name in settings.denied:
            if settings.plugin(name).distribution or name in (offers := by_name(self._scan())):
                continue
            file = self._folders.settings_file if name in settings.deny else settings.project_file
            for meant, rivals in offers.items():
                if meant not in self._denied and any(_resembles(name, one) for one in rivals):
                    yield (
                        f"{file}: plugins.deny has {name!r}, which is no plugin's name and so "
                        f"denies nothing. If it is for the plugin {meant!r}, write that there, or "
                        f"run: {self._identity.command('plugins', 'deny', meant)}"
                    )

    def judge(self, candidate: Candidate, rivals: list[Candidate]) -> Verdict:
        """`rivals` are all who offer this entry-point name in any group, `candidate` among them."""
        name = candidate.name
        if not self._settings.enabled:
            return _verdict(candidate, Status.DISABLED, hint=self._how_to_enable(name))
        if name not in self._allowed:
            return _verdict(candidate, Status.NOT_ALLOWED, hint=self._how_to_allow(name))
        is_server = self._settings.plugin(name).mcp is not None
        check_origin = self._check_server if is_server else self._check_distribution
        if refusal := check_origin(candidate, rivals):
            return refusal
        for check in (self._check_table, self._check_object, self._check_hosts):
            if refusal := check(candidate):
                return refusal
        if digest := self._settings.plugin(name).digest:
            return self._check_pin(candidate, digest)
        return _verdict(candidate, Status.CONFIGURED)

    def judge_again(self, known: Candidate) -> Verdict:
        """A fresh verdict on one plugin, without the cost of a scan if it is still in place."""
        offers = offered_by(known.metadata, self._identity.group, known.environment)
        pointer = self._pointer_of(known)
        is_current = known.environment == (pointer and pointer.folder)
        if not is_current or known not in offers or self._settings.plugin(known.name).mcp:
            offers = [one for one in self._scan() if not one.object_group]
        rivals = by_name(offers).get(known.name)
        if not rivals:
            return self._missing(known.name, offers)
        verdicts = [self.judge(rival, rivals) for rival in rivals]
        return next((verdict for verdict in verdicts if verdict.admitted), verdicts[0])

    def _check_distribution(self, candidate: Candidate, rivals: list[Candidate]) -> Verdict | None:
        name = candidate.name
        recorded = self._settings.plugin(name).distribution
        chosen = [rival for rival in rivals if recorded is None or rival.is_from(recorded)]
        if candidate in chosen:
            chosen = [rival for rival in chosen if _stands_in_the_way(rival, candidate)]
        if chosen == [candidate]:
            return None
        choose = self._allow(name, "--distribution", candidate.distribution)
        if not chosen:
            error = (
                f"{name!r} was allowed as the distribution {recorded!r}, "
                f"but now comes from {candidate.distribution!r}."
            )
            return _verdict(candidate, Status.CHANGED, error, f"If you trust it, run: {choose}")
        if candidate not in chosen:
            hint = f"{name!r} is allowed from {recorded!r}. To use this one instead, run: {choose}"
            return _verdict(candidate, Status.NOT_ALLOWED, hint=hint)
        if all(rival.is_from(candidate.distribution) for rival in chosen):
            error = f"{candidate.distribution!r} declares the entry point {name!r} twice."
            return _verdict(candidate, Status.ERROR, error, "Its author must remove one of them.")
        offering = dict.fromkeys(repr(rival.distribution) for rival in chosen)
        error = f"{name!r} is offered by {listed(offering)}."
        return _verdict(candidate, Status.ERROR, error, f"To use this one, run: {choose}")

    def name_clash(self, name: str, package: Candidate) -> PluginError:
        remove = self._identity.command("plugins", "uninstall", name)
        return PluginError(
            f"{name!r} is both an MCP server in the settings and a plugin of the package "
            f"{package.distribution!r}, and a name can be only one of them.",
            f"Uninstall that package, or add the server under another name after: {remove}",
        )

    def _check_server(self, candidate: Candidate, rivals: list[Candidate]) -> Verdict | None:
        """For all that have the name of a server. No live object stops the server itself."""
        name, server = candidate.name, candidate.server
        packages = [one for one in rivals if not one.server and not one.object_group]
        if server is None or packages:
            clash = self.name_clash(name, packages[0] if server else candidate)
            return _verdict(candidate, Status.ERROR, clash.message, clash.hint)
        if fault := fault_in(name, server):
            error = f"[{dotted(('plugin', name, 'mcp'))}] is not valid: {fault}."
            hint = f"Correct it in {self._folders.settings_file}."
            return _verdict(candidate, Status.ERROR, error, hint)
        own = self._settings.plugin(name)
        if server.url and (own.isolation == "sandbox" or own.hosts is not None):
            key = ("plugin", name, "isolation" if own.isolation == "sandbox" else "hosts")
            error = f"{name!r} is a server at a URL, which no sandbox can hold, and {dotted(key)} "
            hint = f"If you trust it, run: {self._identity.settings_command('unset', key)}"
            return _verdict(candidate, Status.ERROR, f"{error}asks for one.", hint)
        if candidate.distribution and not candidate.environment:
            error = f"The server {name!r} is in {candidate.distribution!r}, which is not installed."
            add = ("plugins", "add-mcp", name, "--package", candidate.distribution, "--")
            hint = f"Run: {self._identity.command(*add, *masked_words(server.command))}"
            return _verdict(candidate, Status.MISSING, error, hint)
        return None

    def _check_table(self, candidate: Candidate) -> Verdict | None:
        """A sandbox or a pin under a misspelt name must not leave the plugin running without."""
        for name in self._unclaimed_guards:
            is_slip = within_edits(normalized(name), normalized(candidate.name), _MOST_EDITS)
            if is_alias(name, candidate) or (is_slip and name not in by_name(self._scan())):
                meant, typed = dotted(("plugin", candidate.name)), dotted(("plugin", name))
                error = f"The settings have [{typed}], which would have to be [{meant}] to apply."
                remove = self._identity.settings_command("unset", ("plugin", name))
                hint = f"Move its keys to [{meant}]. If it is a leftover, run: {remove}"
                return _verdict(candidate, Status.ERROR, error, hint)
        return None

    def _check_object(self, candidate: Candidate) -> Verdict | None:
        name, own = candidate.name, self._settings.plugin(candidate.name)
        if candidate.object_group and own.names_operations:
            key = ("plugin", name, "confirm" if own.confirm else "operations")
            error = f"{dotted(key)} is set, and {name!r} is a live object, which has no operations."
            hint = f"If you trust it, run: {self._identity.settings_command('unset', key)}"
            return _verdict(candidate, Status.ERROR, error, hint)
        if not candidate.object_group or (own.isolation == "none" and not candidate.environment):
            return None
        error = f"{name!r} is a live object in {self._identity.name}, and cannot be isolated."
        if candidate.environment:
            remove = self._identity.command("plugins", "uninstall", candidate.distribution)
            hint = f"If you trust it, install it with pip, after you have run: {remove}"
        else:
            hint = f"If you trust it, run: {self._allow(name, '--isolation', 'none')}"
        return _verdict(candidate, Status.ERROR, error, hint)

    def _check_hosts(self, candidate: Candidate) -> Verdict | None:
        name = candidate.name
        if (own := self._settings.plugin(name)).hosts is None or own.isolation == "sandbox":
            return None
        key = ("plugin", name, "hosts")
        error = f"{dotted(key)} is set, and only a sandbox can keep {name!r} to those hosts."
        hint = (
            f"To put it in one, run: {self._allow(name, '--isolation', 'sandbox')}\n"
            f"Or, to let it reach any host, run: {self._identity.settings_command('unset', key)}"
        )
        return _verdict(candidate, Status.ERROR, error, hint)

    def _check_pin(self, candidate: Candidate, digest: str) -> Verdict:
        snapshot, changes = compare_with_pin(candidate, digest, self._folders.pins, self._taken)
        if changes and candidate.server:
            mismatch = PinMismatch(self._identity, candidate.name, changes)
            hint = mismatch.hint + self._way_back(candidate, digest)
            return _verdict(candidate, Status.CHANGED, mismatch.message, hint)
        if changes:
            differences = listed(change.summary for change in changes)
            error = f"{candidate.name!r} no longer matches its pin: {differences}."
            if obstacle := obstacle_to_pinning(candidate, snapshot):
                key = ("plugin", candidate.name, "digest")
                unpin = self._identity.settings_command("unset", key)
                hint = f"{obstacle.hint} Or, to use it without a pin, run: {unpin}"
            else:
                repin = self._allow(candidate.name, "--pin")
                hint = f"Reinstall the pinned version or, if you trust this one, run: {repin}"
                hint += self._way_back(candidate, digest)
            return _verdict(candidate, Status.CHANGED, error, hint)
        return Verdict(_verdict(candidate, Status.CONFIGURED).record, candidate, snapshot)

    def _way_back(self, candidate: Candidate, digest: str) -> str:
        """A last line for a hint, if an install has replaced what was pinned."""
        pointer = self._pointer_of(candidate)
        if not pointer or pointer.previous_pins.get(candidate.name) != digest:
            return ""
        rollback = self._identity.command("plugins", "rollback", candidate.name)
        return f"\nTo go back to what was installed before, run: {rollback}"

    def _pointer_of(self, candidate: Candidate) -> Pointer | None:
        environments = self._folders.environments
        return pointer_of(environments, candidate.distribution) if candidate.environment else None

    def _missing(self, name: str, candidates: list[Candidate]) -> Verdict:
        error = f"{name!r} is allowed, but no installed package has a plugin of that name."
        remove = self._identity.command("plugins", "deny", name)
        # With a recorded distribution the name was once right, and only that can have renamed it.
        recorded = self._settings.plugin(name).distribution
        if meant := meant_name(
            name, [c for c in candidates if not recorded or c.is_from(recorded)]
        ):
            allow = "" if meant in self._allowed else f"{self._allow(meant)}\nThen run: "
            hint = f"Did you mean {meant!r}? Then run: {allow}{remove}"
        elif recorded:
            install = self._identity.command("plugins", "install", recorded)
            hint = (
                f"It comes from the distribution {recorded!r}. "
                f"If that is on an index that you trust, run: {install}\n"
                f"Or install it from its own source, or run: {remove}"
            )
        else:
            hint = f"Install its package in this environment, or run: {remove}"
        return Verdict(PluginRecord(name, Status.MISSING, error=error, hint=hint))

    def _how_to_enable(self, name: str) -> str:
        # If the user never turned them off, allowing a plugin turns them on.
        if not self._settings.turned_off or name in self._settings.project_deny:
            return self._how_to_allow(name)
        enable = self._identity.settings_command("set", ("plugins", "enabled"), "true")
        allow = "" if name in self._allowed else f"\nThen run: {self._allow(name)}"
        return f"Plugins are turned off. To use it, run: {enable}{allow}"

    def _how_to_allow(self, name: str) -> str:
        if name in self._settings.project_deny:
            return f"It is denied by {self._settings.project_file}."
        return self._identity.how_to_allow(name)

    def _allow(self, name: str, *options: str) -> str:
        return self._identity.command("plugins", "allow", name, *options)


def _stands_in_the_way(rival: Candidate, candidate: Candidate) -> bool:
    """One package may use a name in several groups, and no object stops a plugin of operations."""
    is_of_another = not rival.is_from(candidate.distribution)
    is_object = candidate.object_group is not None
    return rival.object_group == candidate.object_group or (is_object and is_of_another)


def _verdict(
    candidate: Candidate, status: Status, error: str | None = None, hint: str | None = None
) -> Verdict:
    record = PluginRecord(
        candidate.name,
        status,
        candidate.target,
        candidate.distribution or None,
        candidate.version or None,
        error=error,
        hint=hint,
        object_group=candidate.object_group,
        transport=candidate.server.transport if candidate.server else None,
    )
    return Verdict(record, candidate)
