"""The files in a call's arguments, and in its envelope, where `meta` says where they are."""

import dataclasses
from collections import deque
from collections.abc import Callable
from typing import Any

from plughost._engine.base.faults import MAX_NESTING, TooDeep, too_large
from plughost._engine.base.json_schema import Schema, with_files_as
from plughost._engine.model.registry import Registry
from plughost._engine.schema.attachments import json_size, text_of
from plughost._engine.schema.json_values import file_as_json, members_of
from plughost.contract._envelope import Envelope
from plughost.contract._file import File

__all__ = [
    "described",
    "file_as_json",
    "files_in",
    "require_files_within",
    "shown_arguments",
    "text_of",
    "with_files_described",
    "without_contents",
]


def files_in(envelope: Envelope) -> list[File]:
    """In the order of the data. They are known by their type, never by their shape."""
    found = []
    for path in envelope.meta.get("files", ()):
        value = envelope.data
        for step in path:
            value = value[step]
        found.append(File.from_dict(value))
    return found


def described(file: dict[str, str]) -> dict[str, Any]:
    """From a file as JSON has it, what a model or a person is told."""
    content = file["base64"]
    size = len(content) // 4 * 3 - content[-2:].count("=")
    return _description(file["name"], file["media_type"], size)


def _description(name: str, media_type: str, size: int) -> dict[str, Any]:
    return {"name": name, "media_type": media_type, "size": size}


def without_contents(envelope: Envelope, form: Callable[[Any], Any] = described) -> Any:
    """The envelope's data, with each file in another form. The envelope stays as it is."""
    return envelope._with_files_as(form)


def with_files_described(value: Any, schema: Schema, root: Schema) -> Any:
    """A copy of `value`, with name, type and size wherever the schema makes it a file."""

    def describe(member: Any, options: object) -> Any:
        try:
            file = member if isinstance(member, File) else File.from_dict(member)
        except ValueError:  # another member of a union
            return member
        return _description(file.name, file.media_type, len(file.data))

    return with_files_as(describe, value, schema, root)


def shown_arguments(registry: Registry, name: str, arguments: Any) -> Any:
    """Those of a call of the operation `name`, as a person is to see them."""
    route = registry.route(name)
    if not (route and route[0].takes_files):
        return arguments
    schema = route[0].input_schema
    return with_files_described(arguments, schema, schema)


def require_files_within(arguments: dict[str, Any], most_bytes: int) -> None:
    """For arguments that did not come as JSON, whose text would have been measured."""
    if (size := _size_of_files(arguments, 0)) > most_bytes:
        raise too_large(
            f"The input's files are {size} bytes as JSON, over the limit of {most_bytes} bytes.",
            "Send less, or raise limits.input_bytes in the settings.",
        )


def _size_of_files(value: Any, depth: int) -> int:
    if isinstance(value, File):
        return json_size(value)
    if depth > MAX_NESTING:
        raise too_large(f"The arguments are {TooDeep()}.")
    if isinstance(value, dict):
        if isinstance(content := value.get("base64"), str):
            return len(content)
        members: Any = value.values()
    elif isinstance(value, list | tuple | set | frozenset | deque):
        members = value
    elif dataclasses.is_dataclass(type(value)) or hasattr(type(value), "__pydantic_fields__"):
        members = [member for _, member in members_of(value)]
    else:
        return 0
    return sum(_size_of_files(member, depth + 1) for member in members)
