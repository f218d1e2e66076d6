"""The pin of an MCP server: its command, the files of its package, and its tools.

The first half of the digest is for the command and the files, so that the gate can check those
before anything runs, even where only the digest is known. The second half is for the tools, which
only a running server tells. Once they have differed, a note of it keeps the server out.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.differences import differing_lines
from plughost._engine.base.files import write_atomically
from plughost._engine.base.identity import Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.shell import command_line
from plughost._engine.base.wording import listed
from plughost._engine.discovery import pins
from plughost._engine.discovery.inventory import Inventories
from plughost._engine.model.candidate import Candidate, Snapshot
from plughost.contract._errors import PluginError

Tools = dict[str, dict[str, Any]]
"""Each tool as the server has described it, by its name."""

_HALF = 32
_NO_TOOLS_YET = "0" * _HALF
_PINNED = {
    "title": "title",
    "description": "description",
    "inputSchema": "input schema",
    "outputSchema": "output schema",
    "annotations": "hints",
}


class Change(NamedTuple):
    summary: str
    """It quotes nothing but a name, since a model may read it."""
    details: list[str]


_UNFINISHED = Change("it has not yet started to tell its tools", [])


class PinMismatch(PluginError):
    """A server is no longer what was pinned."""

    def __init__(self, identity: Identity, name: str, changes: list[Change]) -> None:
        show = identity.command("plugins", "show", name)
        repin = identity.command("plugins", "allow", name, "--pin")
        if changes == [_UNFINISHED]:
            super().__init__(
                f"{name!r} is to be pinned, and {_UNFINISHED.summary}.", f"Run: {repin}"
            )
            return
        super().__init__(
            f"{name!r} no longer matches its pin: {listed(one.summary for one in changes)}.",
            f"To see the difference, run: {show}\nIf you trust it as it is now, run: {repin}",
        )


class ServerPin:
    def __init__(self, candidate: Candidate, folder: Path) -> None:
        assert candidate.server is not None
        self._candidate = candidate
        self._server = candidate.server
        self._folder = folder
        self._note = folder / "changed" / f"{_half(candidate.name)}.json"

    def make(self, snapshot: Snapshot, tools: Tools | None, secrets: Secrets) -> str:
        """Return the digest, and keep its details. Without `tools`, it matches no server."""
        pinned = None if tools is None else _pinned_parts(tools)
        digest = self.adopt(snapshot, _NO_TOOLS_YET if pinned is None else _half(pinned), secrets)
        if pinned is not None:
            self._keep_tools(pinned, digest, secrets)
            self._note.unlink(missing_ok=True)
        return digest

    def adopt(self, snapshot: Snapshot, tools_half: str, secrets: Secrets | None = None) -> str:
        """Pin it with tools that are known only by their digest, as from a lock file."""
        if obstacle := pins.obstacle_to_pinning(self._candidate, snapshot):
            raise obstacle
        digest = self.digest_with(snapshot, tools_half)
        if is_finished(digest) and not pins.read_details(self._folder, digest):
            details = pins.details_of(snapshot) | {"command": masked_words(self._server.words)}
            self._keep(details, digest, secrets or Secrets())
        return digest

    def digest_with(self, snapshot: Snapshot, tools_half: str = _NO_TOOLS_YET) -> str:
        return f"sha256:{_half([self._server.words, snapshot.covered])}{tools_half}"

    def snapshot_for(self, digest: str, taken: Inventories | None = None) -> Snapshot:
        def matches(snapshot: Snapshot) -> bool:
            return self._has_code_of(snapshot, digest)

        return pins.snapshot_for(self._candidate, digest, self._folder, taken, matches)

    def changes(self, snapshot: Snapshot, digest: str) -> list[Change]:
        """All that is known without starting the server. Empty only if nothing differs."""
        if not is_finished(digest):
            return [_UNFINISHED]
        found = [Change(intrusion, []) for intrusion in snapshot.intrusions.values()]
        if not self._has_code_of(snapshot, digest):
            found = list(self._changed_code(snapshot, digest))
        with suppress(FileNotFoundError):
            try:
                note = json.loads(self._note.read_bytes())
                found += [Change(*one) for one in note["changes"] if note["digest"] == digest]
            except (ValueError, KeyError, TypeError):
                found.append(Change(f"its tools have differed, and {self._note} is damaged", []))
        return found

    def changed_tools(self, tools: Tools, digest: str, secrets: Secrets) -> list[Change]:
        now = _pinned_parts(tools)
        pinned = self._pinned_tools(digest)
        changes = [] if pinned is None else list(_changed_tools(pinned, now, secrets))
        is_same = digest.endswith(_half(now))
        return changes or ([] if is_same else [Change("its tools have another digest", [])])

    def check_tools(self, tools: Tools, digest: str, identity: Identity, secrets: Secrets) -> None:
        """Raise `PinMismatch` if these are not the pinned ones, and keep a note for the gate."""
        if changes := self.changed_tools(tools, digest, secrets):
            note = {"format": 1, "digest": digest, "changes": changes}
            with suppress(OSError):  # each start then finds the difference anew
                write_atomically(self._note, json.dumps(note).encode())
            raise PinMismatch(identity, self._candidate.name, changes)
        if self._pinned_tools(digest) is None:
            with suppress(OSError):  # they only serve to name a later change
                self._keep_tools(_pinned_parts(tools), digest, secrets)

    def _keep_tools(self, pinned: Tools, digest: str, secrets: Secrets) -> None:
        if details := pins.read_details(self._folder, digest):
            self._keep(details | {"tools": pinned}, digest, secrets)

    def _keep(self, details: dict[str, Any], digest: str, secrets: Secrets) -> None:
        if not secrets.is_in(text := json.dumps(details)):  # or else the digest must do
            write_atomically(pins.details_file(self._folder, digest), text.encode())

    def _has_code_of(self, snapshot: Snapshot, digest: str) -> bool:
        return self.digest_with(snapshot, tools_half(digest)) == digest

    def _pinned_tools(self, digest: str) -> Tools | None:
        """None if it was pinned on another machine."""
        tools = (pins.read_details(self._folder, digest) or {}).get("tools")
        return tools if digest.endswith(_half(tools)) else None

    def _changed_code(self, snapshot: Snapshot, digest: str) -> Iterator[Change]:
        what, details = (
            "url" if self._server.url else "command",
            pins.read_details(self._folder, digest),
        )
        if details is None or "command" not in details:
            yield Change(f"its {what} or its files have another digest", [])
            return
        files = pins.changed_files(details["version"], details["files"], snapshot)
        before, now = map(command_line, (details["command"], masked_words(self._server.words)))
        if before != now or details["files"] == snapshot.covered:
            yield Change(f"its {what} has changed", [f"- {before}", f"+ {now}"])
        yield from (Change(file, []) for file in files)


def compare_with_pin(
    candidate: Candidate, digest: str, folder: Path, taken: Inventories | None = None
) -> tuple[Snapshot, list[Change]]:
    """For a plugin of any kind: what is on disk, and how that differs."""
    if candidate.server:
        pin = ServerPin(candidate, folder)
        return (snapshot := pin.snapshot_for(digest, taken)), pin.changes(snapshot, digest)
    snapshot = pins.snapshot_for(candidate, digest, folder, taken)
    return snapshot, [Change(one, []) for one in pins.changes_since_pin(snapshot, digest, folder)]


def make_pin(
    candidate: Candidate,
    snapshot: Snapshot,
    folder: Path,
    tools: Tools | None = None,
    secrets: Secrets | None = None,
) -> str:
    """For a plugin of any kind. A server's pin is unfinished without its tools."""
    if candidate.server:
        return ServerPin(candidate, folder).make(snapshot, tools, secrets or Secrets())
    return pins.pin(candidate, snapshot, folder)


def tools_half(digest: str) -> str:
    return digest[-_HALF:]


def is_finished(digest: str) -> bool:
    return not digest.endswith(_NO_TOOLS_YET)


def in_full(changes: list[Change]) -> list[str]:
    """Return the changes with their details, which are for a person and not for a model."""
    return [line for one in changes for line in (one.summary, *(f"  {d}" for d in one.details))]


def differing_tools(before: Tools, after: Tools, secrets: Secrets) -> list[Change]:
    return list(_changed_tools(_pinned_parts(before), _pinned_parts(after), secrets))


def _pinned_parts(tools: Tools) -> Tools:
    return {
        name: {key: tool[key] for key in _PINNED if tool.get(key) is not None}
        for name, tool in tools.items()
    }


def _changed_tools(pinned: Tools, now: Tools, secrets: Secrets) -> Iterator[Change]:
    for name in sorted(pinned.keys() | now.keys()):
        before, after = pinned.get(name, {}), now.get(name, {})
        if name not in pinned or name not in now:
            change = "was added" if name in now else "was removed"
        elif differing := [
            part for key, part in _PINNED.items() if _json(before.get(key)) != _json(after.get(key))
        ]:
            change = f"has changed its {' and '.join(differing)}"
        else:
            continue
        details = differing_lines(before, after, secrets.mask)
        yield Change(f"the tool {secrets.mask(name)[:64]!r} {change}", details)


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _half(value: object) -> str:
    import hashlib

    return hashlib.sha256(_json(value).encode()).hexdigest()[:_HALF]
