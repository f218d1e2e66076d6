from dataclasses import dataclass
from typing import Any, Self

from pydantic_core import from_json, to_json

from plughost._engine.host import Host
from plughost._engine.model.operation import Operation


@dataclass(frozen=True)
class Tool:
    """A tool describes one operation to a caller. `Workbench.tools` returns these."""

    name: str
    """The name to call the operation by."""
    description: str
    """What the operation does."""
    plugin: str
    """The name of the plugin that provides it."""
    input_schema: dict[str, Any]
    """The JSON schema of its arguments."""
    output_schema: dict[str, Any] | None
    """The JSON schema of its result, or `None` if it declares no type."""
    required_capabilities: tuple[str, ...]
    """The capabilities that its plugin must be granted."""
    permitted: bool
    """Whether the operation is available and has all of those capabilities."""
    read_only: bool
    """Whether it declares that it has no side effects."""
    idempotent: bool
    """Whether it declares that running it twice does no harm."""
    confirm: bool
    """Whether each call needs confirmation."""
    tags: tuple[str, ...]
    """Keywords that help `select` to find it."""
    use_cases: tuple[str, ...] = ()
    """Sample requests that help `select` to find it."""
    command: str | None = None
    """The name of its subcommand, if it has one."""
    streams: bool = False
    """Whether it is a generator. If so, `output_schema` describes the list of items."""

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON data."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}

    @classmethod
    def _of(cls, host: Host, operation: Operation) -> Self:
        # These are copies, because the call path validates against these schemas.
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
