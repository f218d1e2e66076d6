"""What is wrong, or could be better, in a plugin that loads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from plughost._engine.base.wording import did_you_mean, listed
from plughost._engine.model.operation import Operation
from plughost.authoring._registered import Implementation, Registered
from plughost.authoring._return_types import conflicts
from plughost.contract._capability import CALL_PREFIX, Capability
from plughost.llm._schemas import provider_problems, strict_problems
from plughost.llm._walk import walk
from plughost.sdk._application import Application
from plughost.sdk._tool import Tool

_WRITING = (Capability.DOCUMENT_WRITE, Capability.FILE_WRITE)


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning", "note"]
    rule: str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.level}: {self.message} {self.hint}".rstrip()

    def fails(self, *, strict: bool) -> bool:
        return self.level == "error" or (strict and self.level == "warning")


def review(app: Application, manifest: Mapping[str, Any], registered: Registered) -> list[Finding]:
    findings = list(_of_plugin(manifest, registered))
    capabilities = partial(_capabilities, app, manifest["requires"])
    for tool in registered.tools:
        findings += [*_schema(tool), *_bytes(tool), *_descriptions(tool), *_name(tool)]
        findings += [*capabilities(tool.name, tool.required_capabilities), *_writing(tool)]
    for one in registered.implementations:
        # The capabilities of the point are the application's choice, and no fault of the plugin's.
        findings += capabilities(one.name, one.operation.required_capabilities)
        findings += [*_writing_at_point(one), *_return_type(one)]
    for operation in registered.operations:
        findings += _caching(operation)
    return [*findings, *_use_cases(registered.tools)]


def _of_plugin(manifest: Mapping[str, Any], registered: Registered) -> Iterator[Finding]:
    if not manifest["description"].strip():
        hint = "People read it when they decide whether to allow the plugin."
        yield Finding("warning", "description", "The manifest has no description.", hint)
    if not registered.tools and not registered.implementations:
        hint = "Decorate a function with api.registry.tool inside register(api)."
        yield Finding("warning", "contract", "It registers no operations.", hint)


def _use_cases(tools: Sequence[Tool]) -> Iterator[Finding]:
    if lacking := [repr(tool.name) for tool in tools if not tool.use_cases]:
        hint = 'Give each about five requests in a user\'s own words, as use_cases=["…"].'
        message = f"Without use cases, searches will often miss {listed(lacking)}."
        yield Finding("note", "use_cases", message, hint)


def _schema(tool: Tool) -> Iterator[Finding]:
    refusals = provider_problems(tool.input_schema)
    for problem in refusals:
        message = f"A model provider would refuse {tool.name!r}: {problem.rstrip('.')}."
        yield Finding("error", "schema", message)
    if not refusals and (problems := strict_problems(tool.input_schema)):
        reasons = "; ".join(problem.rstrip(".") for problem in problems)
        yield Finding("note", "schema", f"{tool.name!r} cannot use strict mode: {reasons}.")


def _bytes(tool: Tool) -> Iterator[Finding]:
    """This is only a note, because bytes that hold UTF-8 text do work."""
    for verb, root in (("takes", tool.input_schema), ("returns", tool.output_schema or {})):
        if places := [place for place, one in walk(root) if one.get("format") == "binary"]:
            names = dict.fromkeys(repr(place) for place in places if place.strip("[]"))
            where = f" in {listed(names)}" if names else ""
            message = f"{tool.name!r} {verb} bytes{where}, which pass only as UTF-8 text."
            yield Finding("note", "bytes", message, "For any other content, use plughost.File.")


def _caching(operation: Operation) -> Iterator[Finding]:
    if operation.streams and operation.cache_ttl:
        message = f"{operation.name!r} has a cache_ttl, but a generator's items are never cached."
        yield Finding("warning", "cache", message, "Drop cache_ttl, or return a list.")


def _descriptions(tool: Tool) -> Iterator[Finding]:
    if not tool.description.strip():
        hint = "Give its function a docstring: models and searches choose by it."
        yield Finding("warning", "description", f"{tool.name!r} has no description.", hint)
    parameters = tool.input_schema.get("properties", {})
    if bare := [name for name, schema in parameters.items() if not schema.get("description")]:
        message = f"{tool.name!r} does not describe {listed(map(repr, bare))}."
        hint = 'Describe each in the docstring, or write Annotated[TYPE, "…"].'
        yield Finding("note", "description", message, hint)


def _name(tool: Tool) -> Iterator[Finding]:
    prefix = _underscored(tool.plugin)
    if not f"{_underscored(tool.name)}_".lower().startswith(f"{prefix}_".lower()):
        message = f"{tool.name!r} lacks the plugin's name as a prefix, so it may collide."
        yield Finding("warning", "prefix", message, f"Rename it to '{prefix}_{tool.name}'.")


def _capabilities(
    app: Application, required: Sequence[str], name: str, capabilities: Sequence[str]
) -> Iterator[Finding]:
    known = [*(capability.value for capability in Capability), *app.capabilities, *app.grant]
    known += [CALL_PREFIX + plugin for plugin in required]
    for asked in (one for one in capabilities if one not in known):
        message = f"{name!r} asks for {asked!r}, which {app.name} does not define."
        if asked.startswith(CALL_PREFIX):
            message = f"{name!r} asks for {asked!r}, but the manifest does not require that plugin."
            yield Finding("warning", "capability", message, "Name it in the manifest's requires.")
        elif suggestion := did_you_mean(asked, known):
            yield Finding("warning", "capability", message, suggestion)
        else:
            hint = "Say in the README what granting it means."
            yield Finding("note", "capability", message, hint)


def _writing(tool: Tool) -> Iterator[Finding]:
    if tool.read_only and (writes := [c for c in tool.required_capabilities if c in _WRITING]):
        message = f"{tool.name!r} says that it is read-only, but asks for {listed(writes)}."
        yield Finding("warning", "capability", message, "Drop one of the two.")


def _writing_at_point(implementation: Implementation) -> Iterator[Finding]:
    writes = [c for c in implementation.operation.required_capabilities if c in _WRITING]
    if writes and implementation.point.terms.read_only:
        message = f"{implementation.name!r} asks for {listed(writes)}, but its point is read-only."
        yield Finding("warning", "capability", message, "Its own folders need no capability.")


def _return_type(implementation: Implementation) -> Iterator[Finding]:
    point = implementation.point
    operation, wanted = implementation.operation, point.terms.output_schema
    declared = operation.output_schema or ({"type": "array"} if operation.streams else None)
    if declared and wanted and (found := conflicts(declared, wanted)):
        message = f"The return type of {implementation.name!r} does not fit: {'; '.join(found)}."
        yield Finding("warning", "return_type", message, f"The point is {point}.")


def _underscored(name: str) -> str:
    return name.replace("-", "_").replace(".", "_")
