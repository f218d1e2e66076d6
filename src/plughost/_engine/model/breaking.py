"""The changes to an operation that would break its callers."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from plughost._engine.base.json_schema import is_file
from plughost._engine.base.schema_gaps import ABSENT, UNKNOWN, Gap, input_gaps, output_gaps
from plughost._engine.base.wording import listed


class Promised(Protocol):
    """What the callers of an operation rely on."""

    @property
    def input_schema(self) -> dict[str, Any]: ...
    @property
    def output_schema(self) -> dict[str, Any] | None: ...
    @property
    def required_capabilities(self) -> Sequence[str]: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def idempotent(self) -> bool: ...
    @property
    def confirm(self) -> bool: ...
    @property
    def command(self) -> str | None: ...
    @property
    def streams(self) -> bool: ...


def breaks(old: Promised, new: Promised | None) -> Iterator[str]:
    """Yield each breaking change, as a clause that follows the operation's name."""
    if new is None:
        yield "was removed"
        return
    for gap in input_gaps(*_with_file_type([old.input_schema, new.input_schema])):
        special = {ABSENT: "is now required", UNKNOWN: "was removed"}
        change = special.get(gap.what, f"no longer takes {gap.what}")
        yield f"has a narrower input: {_place(gap)} {change}"
    for gap in output_gaps(*_with_file_type([old.output_schema or {}, new.output_schema or {}])):
        change = "may now be missing" if gap.what == ABSENT else f"may now hold {gap.what}"
        yield f"has a weaker output: {_place(gap)} {change}"
    if old.streams and not new.streams:
        yield "no longer streams, so a reader gets its whole result as one item"
    if added := [c for c in new.required_capabilities if c not in old.required_capabilities]:
        yield f"has a new capability to be granted: {listed(added)}"
    if old.command and new.command is None:
        yield f"no longer has the command {old.command!r}"
    elif old.command and new.command != old.command:
        yield f"has its command renamed from {old.command!r} to {new.command!r}"
    if new.confirm and not old.confirm:
        yield "now needs confirmation"
    if old.read_only and not new.read_only:
        yield "is no longer read-only"
    elif old.idempotent and not (new.idempotent or new.read_only):
        yield "is no longer idempotent"


def _with_file_type(schema: Any) -> Any:
    """A `File` counts as a type of its own, since no surface takes a look-alike for one."""
    if is_file(schema):
        return {"type": "file"}
    if isinstance(schema, dict):
        return {key: _with_file_type(member) for key, member in schema.items()}
    return [*map(_with_file_type, schema)] if isinstance(schema, list) else schema


def _place(gap: Gap) -> str:
    return repr(".".join(gap.path)) if gap.path else "it"
