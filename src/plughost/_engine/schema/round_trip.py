"""Values that are written as JSON and then read as the same types, as at an extension point."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import PydanticSerializationError

from plughost._engine.base.faults import Fault, invalid_arguments
from plughost._engine.base.json_schema import Schema
from plughost._engine.base.schema_gaps import ABSENT, output_gaps
from plughost._engine.schema.json_values import USE_FILE, file_as_json
from plughost._engine.schema.publishing import schema_of
from plughost._engine.schema.signature import Inputs, Outputs


def written(name: str, inputs: Inputs, checked: dict[str, Any]) -> dict[str, Any]:
    """Checked arguments as JSON data, in the form that their types read."""
    try:
        return dict(
            inputs.adapter.dump_python(
                checked,
                mode="json",
                by_alias=True,
                round_trip=True,
                warnings=False,
                fallback=file_as_json,
            )
        )
    except (PydanticSerializationError, UnicodeError):
        advice = f"Only what JSON can hold reaches a plugin. {USE_FILE}"
        fault = Fault((), "holds a value that JSON cannot hold", advice)
        raise invalid_arguments(name, [fault]) from None


def losses(inputs: Inputs, outputs: Outputs | None) -> Iterator[str]:
    """What these types would lose on the way, in silence."""
    yield from _losses(inputs.schema, schema_of(inputs.adapter, "serialization"))
    if outputs:
        yield from _losses(outputs.accepted, outputs.published)


def _losses(read: Schema, written: Schema) -> Iterator[str]:
    if '"writeOnly": true' in json.dumps(read):
        yield "a secret is written as asterisks. Use str or bytes"
    for gap in output_gaps(read, written):
        if gap.what == ABSENT:
            yield (
                f"{'.'.join(gap.path)!r} is not written under the name that it is read by. "
                "Give the field one alias for both, and do not exclude it"
            )
