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
from plughost._engine.base.files import write_atomically
from plughost._engine.base.identity import Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.shell import command_line
from plughost._engine.base.toml_keys import dotted, leaves
from plughost._engine.base.wording import clipped, listed
from plughost._engine.discovery import pins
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
_MOST_CHARACTERS = 4000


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
        if obstacle := pins.obstacle_to_pinning(self._candidate, snapshot):
            raise obstacle
        pinned = None if tools is None else _pinned_parts(tools)
        second = _NO_TOOLS_YET if pinned is None else _half(pinned)
        digest = self.digest_with(snapshot, second)
        if pinned is not None:
            details = pins.details_of(snapshot)
            details |= {"command": masked_words(self._server.words), "tools": pinned}
            if not secrets.is_in(text := json.dumps(details)):  # or else the digest must do
                write_atomically(pins.details_file(self._folder, digest), text.encode())
            self._note.unlink(missing_ok=True)
        return digest

    def digest_with(self, snapshot: Snapshot, tools_half: str = _NO_TOOLS_YET) -> str:
        return f"sha256:{_half([self._server.words, snapshot.covered])}{tools_half}"

    def snapshot_for(self, digest: str) -> Snapshot:
        def matches(snapshot: Snapshot) -> bool:
            return self._has_code_of(snapshot, digest)

        return pins.snapshot_for(self._candidate, digest, self._folder, matches)

    def changes(self, snapshot: Snapshot, digest: str) -> list[Change]:
        """All that is known without starting the server. Empty only if nothing differs."""
        if not is_finished(digest):
            return [_UNFINISHED]
        found = [Change(intrusion, []) for intrusion in snapshot.intrusions.values()]
        if not self._has_code_of(snapshot, digest):
            found = list(self._changed_code(snapshot, self._details(digest)))
        with suppress(FileNotFoundError):
            try:
                note = json.loads(self._note.read_bytes())
                found += [Change(*one) for one in note["changes"] if note["digest"] == digest]
            except (ValueError, KeyError, TypeError):
                found.append(Change(f"its tools have differed, and {self._note} is damaged", []))
        return found

    def changed_tools(self, tools: Tools, digest: str, secrets: Secrets) -> list[Change]:
        now, details = _pinned_parts(tools), self._details(digest)
        changes = list(_changed_tools(details["tools"], now, secrets)) if details else []
        is_same = digest.endswith(_half(now))
        return changes or ([] if is_same else [Change("its tools have another digest", [])])

    def check_tools(self, tools: Tools, digest: str, identity: Identity, secrets: Secrets) -> None:
        """Raise `PinMismatch` if these are not the pinned ones, and keep a note for the gate."""
        if changes := self.changed_tools(tools, digest, secrets):
            note = {"format": 1, "digest": digest, "changes": changes}
            with suppress(OSError):  # each start then finds the difference anew
                write_atomically(self._note, json.dumps(note).encode())
            raise PinMismatch(identity, self._candidate.name, changes)

    def _has_code_of(self, snapshot: Snapshot, digest: str) -> bool:
        return self.digest_with(snapshot, tools_half(digest)) == digest

    def _details(self, digest: str) -> dict[str, Any] | None:
        """None if it was pinned on another machine."""
        details = pins.read_details(self._folder, digest) or {}
        is_whole = details.keys() >= {"command", "tools"}
        return details if is_whole and digest.endswith(_half(details["tools"])) else None

    def _changed_code(self, snapshot: Snapshot, details: dict[str, Any] | None) -> Iterator[Change]:
        what = "url" if self._server.url else "command"
        if details is None:
            yield Change(f"its {what} or its files have another digest", [])
            return
        files = pins.changed_files(details["version"], details["files"], snapshot)
        before, now = map(command_line, (details["command"], masked_words(self._server.words)))
        if before != now or details["files"] == snapshot.covered:
            yield Change(f"its {what} has changed", [f"- {before}", f"+ {now}"])
        yield from (Change(file, []) for file in files)


def compare_with_pin(
    candidate: Candidate, digest: str, folder: Path
) -> tuple[Snapshot, list[Change]]:
    """For a plugin of any kind: what is on disk, and how that differs."""
    if candidate.server:
        pin = ServerPin(candidate, folder)
        return (snapshot := pin.snapshot_for(digest)), pin.changes(snapshot, digest)
    snapshot = pins.snapshot_for(candidate, digest, folder)
    return snapshot, [Change(one, []) for one in pins.changes_since_pin(snapshot, digest, folder)]


def tools_half(digest: str) -> str:
    return digest[-_HALF:]


def is_finished(digest: str) -> bool:
    return not digest.endswith(_NO_TOOLS_YET)


def in_full(changes: list[Change]) -> list[str]:
    """For a person."""
    return [line for one in changes for line in (one.summary, *(f"  {d}" for d in one.details))]


def differing_tools(before: Tools, after: Tools, secrets: Secrets) -> list[Change]:
    return list(_changed_tools(_pinned_parts(before), _pinned_parts(after), secrets))


def _pinned_parts(tools: Tools) -> Tools:
    return {
        name: {key: tool[key] for key in _PINNED if tool.get(key) is not None}
        for name, tool in tools.items()
    }


def _changed_tools(pinned: Tools, now: Tools, secrets: Secrets) -> Iterator[Change]:
    def lines(sign: str, parts: dict[str, Any], unless: dict[str, Any]) -> list[str]:
        own, other = _lines(parts), set(_lines(unless))
        differing = (line for line in own if line not in other)
        return [f"{sign} {clipped(secrets.mask(line), _MOST_CHARACTERS)}" for line in differing]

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
        details = lines("-", before, after) + lines("+", after, before)
        yield Change(f"the tool {secrets.mask(name)[:64]!r} {change}", details)


def _lines(parts: dict[str, Any]) -> list[str]:
    # As ASCII, so that a character that cannot be seen is spelt out.
    return [f"{dotted(key)} = {_json(value)}" for key, value in leaves(parts) if key]


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _half(value: object) -> str:
    import hashlib

    return hashlib.sha256(_json(value).encode()).hexdigest()[:_HALF]
