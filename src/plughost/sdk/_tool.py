from dataclasses import dataclass
from typing import Any, Self

from pydantic_core import from_json, to_json

from plughost._engine.host import Host
from plughost._engine.model.operation import Operation


@dataclass(frozen=True)
class Tool:
    """An operation, as a caller sees it."""

    name: str
    description: str
    plugin: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    required_capabilities: tuple[str, ...]
    permitted: bool
    read_only: bool
    idempotent: bool
    confirm: bool
    tags: tuple[str, ...]
    use_cases: tuple[str, ...] = ()
    command: str | None = None
    streams: bool = False
    """Whether it gives items one by one. `output_schema` is then that of their list."""

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}

    @classmethod
    def _of(cls, host: Host, operation: Operation) -> Self:
        # Copies, because the call path validates against these schemas.
        schemas = from_json(to_json([operation.input_schema, operation.output_schema]))
        return cls(
            name=operation.name,
            description=operation.description,
            plugin=operation.plugin,
            input_schema=schemas[0],
            output_schema=schemas[1],
            required_capabilities=tuple(operation.required_capabilities),
            permitted=host.is_permitted(operation),
            read_only=operation.read_only,
            idempotent=operation.idempotent,
            confirm=operation.confirm,
            tags=tuple(operation.tags),
            use_cases=tuple(operation.use_cases),
            command=operation.command,
            streams=operation.streams,
        )
