"""How two versions differ, for a person. A plugin's own text is quoted."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from plughost._engine.base.differences import differing_lines
from plughost._engine.base.packages import direct_url, normalized, recorded_files
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.urls import shown_url
from plughost._engine.base.wording import clipped, listed, sentences
from plughost._engine.discovery.inventory import take_inventory
from plughost._engine.discovery.scan import packages_in, versions_in
from plughost._engine.discovery.server_pins import differing_tools, in_full
from plughost._engine.loading.trial import Trial
from plughost._engine.model.breaking import breaks
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Version
from plughost._engine.model.settings import PluginSettings

_MOST_CHARACTERS = 4000
_MOST_NAMED = 1000
_SHOWN_APART = ("name", "plugin", "point", "input_schema", "output_schema")
_LABELS = {"required_capabilities": "capabilities"}


def package_changes(distribution: str, old: Path, new: Path, pins: Path) -> dict[str, list[str]]:
    """All that is known without running either."""
    own = normalized(distribution)
    files = [take_inventory(folder, pins).hashes for folder in (old, new)]
    edited = {file for file, _ in files[0].items() ^ files[1].items()}
    before, after = versions_in(old), versions_in(new)
    packages = packages_in(new)
    rebuilt = [
        f"{name} {version} has other files under the same version"
        for name, version in after.items()
        if before.get(name) == version and not edited.isdisjoint(recorded_files(packages[name]))
    ]
    sources = [direct_sources(folder) for folder in (old, new)]
    dependencies = [{n: v for n, v in one.items() if n != own} for one in (before, after)]
    return {
        "dependencies": changed_values(*dependencies),
        "files": rebuilt,
        "sources": [
            f"{name} now comes from {sources[1].get(name, 'an index')}"
            for name in after
            if sources[0].get(name) != sources[1].get(name)
        ],
        ".pth files": [
            line
            for file in sorted(edited)
            if file.endswith(".pth") and "/" not in file
            for line in _changed_pth(file, old, new)
        ],
    }


def changed_values(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    def line(name: str) -> str:
        if name in before and name in after:
            return f"  {name} {before[name]} -> {after[name]}"
        return f"+ {name} {after[name]}" if name in after else f"- {name} {before[name]}"

    return [line(name) for name in sorted({name for name, _ in before.items() ^ after.items()})]


def offer_changes(old: Trial | None, new: Trial, own: PluginSettings) -> dict[str, list[str]]:
    """Without `old`, all that the new version offers counts as added."""
    old = old or Trial(Version(new.version.name, None), {})
    before, after = ({one.name: one for one in trial.version.declared} for trial in (old, new))
    fields = _manifest_changes(old.version, new.version)
    fields |= {"operations": [], "implementations": []}
    for name in sorted(before.keys() | after.keys()):
        is_implementation = (after.get(name) or before[name]).point
        lines = _operation_changes(before.get(name), after.get(name), own)
        fields["implementations" if is_implementation else "operations"] += lines
    fields["tools"] = in_full(differing_tools(old.tools, new.tools, Secrets())) if old.tools else []
    fields["breaking"] = [
        f"{name!r} {change}"
        for name, operation in before.items()
        for change in _breaks(operation, after.get(name))
    ]
    fields["warning"] = [
        f"The description of {name!r} reads like orders to a model."
        for name, one in after.items()
        if one != before.get(name) and one.reads_like_orders
    ]
    return fields


def _manifest_changes(old: Version, new: Version) -> dict[str, list[str]]:
    added, removed = set(new.requires) - set(old.requires), set(old.requires) - set(new.requires)
    return {
        "manifest": [
            f"{key}: {_quoted(before)} -> {_quoted(after)}"
            for key in (("description", "homepage", "eager") if old.manifest else ())
            if (before := getattr(old.manifest, key)) != (after := getattr(new.manifest, key))
        ],
        "requires": [*(f"- {n}" for n in sorted(removed)), *(f"+ {n}" for n in sorted(added))],
    }


def _operation_changes(
    old: Operation | None, new: Operation | None, own: PluginSettings
) -> list[str]:
    if new is None:
        assert old is not None
        return [f"- {old.point or old.name}"]
    if old is None:
        is_left_out = own.operations is not None and new.name not in own.operations
        title = sentences(new.point or new.name, "(not in your operations)" * is_left_out)
        return [f"+ {title}", *(f"    {line}" for line in _described(new))]
    before, after = old.to_dict(), new.to_dict()
    # A server's text and schemas are shown with its tools, of which they are only a part.
    keys = (one for one in after if one not in _SHOWN_APART)
    lines = [
        f"{_LABELS.get(key, key)}: {_quoted(before[key])} -> {_quoted(after[key])}"
        for key in keys
        if before[key] != after[key] and not (own.mcp and key == "description")
    ]
    lines += [] if own.mcp else differing_lines(_schemas(old), _schemas(new))
    return lines and [f"  {new.point or new.name}", *(f"    {line}" for line in lines)]


def _described(operation: Operation) -> Iterator[str]:
    yield _quoted(operation.description)
    terms = [
        "read-only" if operation.read_only else "not read-only",
        operation.confirm and "needs confirmation",
        operation.point and f"priority {operation.priority}",
        operation.command and f"command {operation.command!r}",
    ]
    yield listed(filter(None, terms))
    if operation.required_capabilities:
        yield f"capabilities: {_quoted(operation.required_capabilities)}"
    if parameters := operation.input_schema.get("properties"):
        yield f"takes: {listed(parameters, _MOST_NAMED)}"


def _schemas(operation: Operation) -> dict[str, Any]:
    return {"input": operation.input_schema, "output": operation.output_schema}


def _breaks(old: Operation, new: Operation | None) -> list[str]:
    with suppress(TypeError, AttributeError, RecursionError):  # a schema is the plugin's own
        return list(breaks(old, new))
    return ["has schemas that cannot be compared"]


def direct_sources(environment: Path) -> dict[str, str]:
    urls = {name: direct_url(package) for name, package in packages_in(environment).items()}
    return {name: shown_url(url) for name, url in urls.items() if url}


def _changed_pth(file: str, old: Path, new: Path) -> Iterator[str]:
    if not (new / file).exists():
        yield f"- {file}"
        return
    sign = " " if (old / file).exists() else "+"
    yield f"{sign} {file}, which Python runs before the plugin, holds:"
    lines = (new / file).read_text(encoding="utf-8", errors="replace").splitlines()
    yield from (f"    {line!r}" for line in lines if line.strip())


def _quoted(value: object) -> str:
    """repr spells out line breaks and the characters that cannot be seen."""
    return clipped(repr(list(value) if isinstance(value, tuple) else value), _MOST_CHARACTERS)
