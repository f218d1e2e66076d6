"""The changes since a saved check that would break a plugin's callers."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from plughost._engine.base.wording import listed
from plughost._engine.model.breaking import breaks
from plughost.authoring._findings import Finding
from plughost.authoring._project import read_limited
from plughost.authoring._registered import Implementation, Registered
from plughost.contract._errors import PluginError

_SAVE_AGAIN = "Save it from the released version, with --json, while that version passes."


class _SavedOperation(BaseModel):
    name: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    required_capabilities: list[str]
    read_only: bool
    idempotent: bool
    confirm: bool
    command: str | None = None
    streams: bool = False


class _SavedImplementation(BaseModel):
    name: str
    required_capabilities: list[str]


class SavedPlugin(BaseModel):
    """One plugin of a saved check."""

    name: str
    operations: list[_SavedOperation] | None
    implementations: list[_SavedImplementation] | None = None


class _SavedCheck(BaseModel):
    plugins: list[SavedPlugin]


def read_saved_check(file: Path) -> dict[str, SavedPlugin]:
    """Return each plugin in a file that `plugins check --json` wrote, by name."""
    if not file.exists():
        raise PluginError(f"There is no file {file} to compare with.", _SAVE_AGAIN)
    try:
        # Given bytes, it also reads the UTF-16 that `>` writes in Windows PowerShell 5.
        saved = _SavedCheck.model_validate(json.loads(read_limited(file)))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise PluginError(f"{file} is not a saved check ({cause}).", _SAVE_AGAIN) from None
    except (ValueError, RecursionError) as error:
        raise PluginError(f"{file} is not a saved check ({error}).", _SAVE_AGAIN) from None
    # With nothing to compare, every change would pass.
    if not saved.plugins or any(plugin.operations is None for plugin in saved.plugins):
        raise PluginError(f"{file} was saved from a plugin that did not load.", _SAVE_AGAIN)
    return {plugin.name: plugin for plugin in saved.plugins}


def breaking_changes(saved: SavedPlugin, registered: Registered) -> list[Finding]:
    by_name = {tool.name: tool for tool in registered.tools}
    implementations = {one.name: one for one in registered.implementations}
    findings = []
    for old in saved.operations or ():
        try:
            changes = list(breaks(old, by_name.get(old.name)))
        except (TypeError, AttributeError, RecursionError):
            raise PluginError(
                f"The saved schemas of {old.name!r} are not valid.", _SAVE_AGAIN
            ) from None
        findings += [Finding("error", "breaking", f"{old.name!r} {one}.") for one in changes]
    for before in saved.implementations or ():
        if change := _change_at_point(before, implementations.get(before.name)):
            findings.append(Finding("error", "breaking", f"{before.name!r} {change}."))
    return findings


def _change_at_point(old: _SavedImplementation, new: Implementation | None) -> str | None:
    if new is None:
        return "was removed"
    # A capability that the point has added applies to the released version too.
    known = [*old.required_capabilities, *new.point.terms.required_capabilities]
    added = [c for c in new.required_capabilities if c not in known]
    return f"has a new capability to be granted: {listed(added)}" if added else None
