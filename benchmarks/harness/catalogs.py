"""Tools that exist only as a name, a description and a schema, offered as operations."""

from collections.abc import Iterable
from inspect import Parameter, Signature
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from plughost import FunctionToolSource


def source_of(tools: Iterable[dict[str, Any]]) -> FunctionToolSource:
    source = FunctionToolSource("catalog")
    for tool in tools:
        register = source.tool(
            name=tool["name"],
            description=tool["description"],
            read_only=True,
            use_cases=tool.get("use_cases", ()),
        )
        register(_function_taking(tool["parameters"].get("properties", {})))
    return source


def _function_taking(properties: dict[str, Any]) -> Any:
    def function(**arguments):
        raise NotImplementedError("This operation is only there to be found.")

    # By alias, since a schema's names need not be Python identifiers.
    function.__annotations__ = {
        f"parameter{number}": Annotated[Any, Field(alias=name, title=name), WithJsonSchema(schema)]
        for number, (name, schema) in enumerate(properties.items())
    }
    function.__signature__ = Signature(
        Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation)
        for name, annotation in function.__annotations__.items()
    )
    return function
