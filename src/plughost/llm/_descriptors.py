import warnings
from collections.abc import Iterable
from typing import Any, get_args

from plughost._engine.base.wording import did_you_mean, listed, sentences
from plughost.contract._errors import PluginError
from plughost.llm._formats import Format
from plughost.llm._repair import repaired_input
from plughost.llm._schemas import provider_problems, strict_problems
from plughost.llm._strict import strict_schema
from plughost.sdk._tool import Tool

MOST_OPENAI_TOOLS = 128


def descriptors(
    tools: Iterable[Tool], format: Format, *, strict: bool = False
) -> list[dict[str, Any]]:
    """Describe operations in a provider's format, as the `tools` of one request.

    An operation that would make the provider reject the whole request is left out with a
    warning. An argument name that is not ASCII has that effect on Anthropic, for example.

    Args:
        tools: The operations to offer, usually `wb.tools(permitted_only=True)`.
        format: `"openai"` for Chat Completions, `"openai-responses"` or `"anthropic"`.
        strict: Whether to ask for OpenAI's strict mode, as in `descriptor`.

    Raises:
        PluginError: With the code `too_many_tools`, if there are more than OpenAI accepts.
        ValueError: If the format is unknown.
    """
    _check(format)
    offered = [tool for tool in tools if is_accepted(tool, format)]
    if format != "anthropic" and len(offered) > MOST_OPENAI_TOOLS:
        raise PluginError(
            f"OpenAI takes at most {MOST_OPENAI_TOOLS} tools in a request, not {len(offered)}.",
            "Offer only those that fit the request: wb.select(request, top_k=20) names them.",
            code="too_many_tools",
        )
    return [descriptor(tool, format, strict=strict) for tool in offered]


def descriptor(tool: Tool, format: Format, *, strict: bool = False) -> dict[str, Any]:
    """Describe one operation in a provider's format.

    The result holds a copy of the input schema, without the parts that providers refuse. Unlike
    `descriptors`, this function does not check that the provider would accept the tool.

    Args:
        tool: An item of `wb.tools()`.
        format: `"openai"` for Chat Completions, `"openai-responses"` or `"anthropic"`.
        strict: Whether to ask for OpenAI's strict mode. If that mode cannot express the schema,
            the tool is described with `"strict": false`. It has no effect on Anthropic's format.

    Raises:
        ValueError: If the format is unknown.
    """
    _check(format)
    heading = {"name": tool.name, "description": tool.description}
    if format == "anthropic":
        return {**heading, "input_schema": repaired_input(tool.input_schema)}
    strict = strict and not strict_problems(tool.input_schema)
    parameters = (strict_schema if strict else repaired_input)(tool.input_schema)
    # Without "strict", the Responses API turns strict mode on and requires every argument.
    function = {**heading, "parameters": parameters, "strict": strict}
    if format == "openai":
        return {"type": "function", "function": function}
    return {"type": "function", **function}


def is_accepted(tool: Tool, format: Format) -> bool:
    """Return whether the provider accepts this tool, and warn if it does not."""
    if problems := provider_problems(tool.input_schema, format):
        warnings.warn(sentences(f"{tool.name!r} is not offered.", *problems), stacklevel=3)
    return not problems


def _check(format: str) -> None:
    if format not in (known := get_args(Format)):
        choices = did_you_mean(str(format), known) or f"Use one of {listed(known)}."
        raise ValueError(f"There is no format {format!r}. {choices}")
