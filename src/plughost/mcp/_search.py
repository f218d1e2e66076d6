"""Two tools that stand for all the others, for a catalog too large for a prompt."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from plughost._engine.base.faults import invalid_arguments
from plughost._engine.base.json_input import Arguments, read_arguments
from plughost._engine.base.validation import validation_faults
from plughost._engine.host import schema_of
from plughost.mcp._descriptors import describe
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._tool import Tool

FIND, CALL = "find_tools", "call_tool"
NEXT_STEP = f"Use {FIND} to see which tools there are."

_Model = TypeVar("_Model", bound=BaseModel)


class Find(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str = Field(max_length=2000, description="What you want to do, in plain words.")
    limit: int = Field(5, ge=1, le=25, description="The most tools to return.")


class Call(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description=f"The tool's name, as {FIND} gave it.")
    # Models often send an object as JSON text. The call path reads either, and refuses the rest.
    arguments: Any = Field(
        default_factory=dict,
        description="The tool's arguments, fitting its inputSchema.",
        json_schema_extra={"type": "object"},
    )


TOOLS: list[dict[str, Any]] = [
    {
        "name": CALL,
        "description": f"Call a tool that {FIND} returned.",
        "inputSchema": schema_of(TypeAdapter(Call), "validation"),
    },
    {
        "name": FIND,
        "description": "Search for tools that can do a task. Returns the best ones with their "
        f"schemas, or none if nothing fits. Run one with {CALL}.",
        "inputSchema": schema_of(TypeAdapter(Find), "validation"),
        "outputSchema": {
            "type": "object",
            "properties": {"tools": {"type": "array", "items": {"type": "object"}}},
            "required": ["tools"],
        },
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    },
]


def parsed(model: type[_Model], tool: str, arguments: Arguments, most_bytes: int) -> _Model:
    try:
        return model.model_validate(read_arguments(arguments, most_bytes))
    except ValidationError as error:
        raise invalid_arguments(tool, validation_faults(error), model.model_fields) from None


async def find(workbench: AsyncWorkbench, wanted: Find) -> dict[str, Any]:
    matches = await workbench._select_off_loop(wanted.query, wanted.limit)
    # A reload during the search may have taken one away.
    found = filter(None, (workbench._host.registry.get(match.name) for match in matches))
    return {"tools": [describe(Tool._of(workbench._host, operation)) for operation in found]}
