"""`tools stubs`: a typed client module for a list of operations."""

from collections.abc import Sequence
from pathlib import Path

from plughost._engine.base.identity import PACKAGE
from plughost.authoring._code import Names, docstring
from plughost.authoring._stub_types import Types
from plughost.authoring._templates import render
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application
from plughost.sdk._tool import Tool

_MARK = '"""A typed client, written by `'
# A method or a type of one of these names would hide what the annotations refer to.
_USED_BY_THE_MODULE = """
    Any AsyncClient AsyncGenerator AsyncWorkbench Client ExecutionContext File FileDict
    Generator Generic Literal Mapping NotRequired Sequence TypedDict TypeVar Workbench annotations
    bool dict float int list str tuple
"""


def client_module(app: Application, tools: Sequence[Tool]) -> str:
    names = Names(_USED_BY_THE_MODULE.split())
    method_names = names.claim_all(tool.name for tool in tools)
    methods = [_Method(tool, method_names[tool.name], names) for tool in tools]
    values = {
        "package": PACKAGE,
        "command": app._identity.command("tools", "stubs"),
        "types": "".join(f"\n{text}\n" for method in methods for text in method.definitions),
        "methods": "".join(method.source(is_async=False) for method in methods),
        "async_methods": "".join(method.source(is_async=True) for method in methods),
    }
    return render("client.py", values)


def save_client(file: Path, source: str) -> None:
    if file.is_file() and (old := file.read_bytes()) and _MARK.encode() not in old[:100]:
        raise PluginError(
            f"{file} is not a generated client, so it was left as it is.", "Name another file."
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(source, encoding="utf-8")


class _Method:
    def __init__(self, tool: Tool, name: str, names: Names) -> None:
        self._tool = tool
        self._name = name
        schema, output = tool.input_schema, tool.output_schema or {}
        inputs = Types(schema, names, name, is_output=False)
        outputs = Types(output, names, name, is_output=True)
        self._stream_name = names.claim(f"{name}_stream") if tool.streams else None
        if tool.streams:
            self._item = outputs.of(output.get("items"), "item")
            self._result = f"list[{self._item}]"
        else:
            self._result = outputs.of(output, "result")

        properties = schema.get("properties", {})
        properties = properties | {k: {} for k in schema.get("required", ()) if k not in properties}
        local = Names(["self"])
        self._parameters, self._arguments, self._notes = [], [], []
        spelling = local.claim_all(properties)
        for key, member in properties.items():
            default = "" if key in schema.get("required", ()) else " = _OMITTED"
            self._parameters.append(f"{spelling[key]}: {inputs.of(member, key)}{default}")
            self._arguments.append(f"{key!r}: {spelling[key]}")
            if isinstance(member, dict) and member.get("description"):
                self._notes.append(f"{spelling[key]}: {member['description']}")
        if properties:
            self._parameters.insert(0, "*")
        patterned = schema.get("patternProperties", {}).values()
        others = [*patterned, schema.get("additionalProperties")]
        if others := [one for one in others if one is not False]:
            more = local.claim("more")
            kind = inputs.of({"anyOf": others}, more)
            self._parameters.append(f"**{more}: {kind}")
            self._arguments.append(f"**{more}")
        self.definitions = inputs.definitions + outputs.definitions

    def source(self, *, is_async: bool) -> str:
        define, wait = ("async def", "await ") if is_async else ("def", "")
        source = self._written(f"{define} {self._name}", f"{wait}self._call", self._result)
        if self._stream_name:
            kind = "AsyncGenerator[{}, None]" if is_async else "Generator[{}, None, None]"
            items = kind.format(self._item)
            source += self._written(f"def {self._stream_name}", "self._stream", items)
        return source

    def _written(self, opening: str, callee: str, returned: str) -> str:
        parameters = ", ".join(["self", "/", *self._parameters])
        call = f"{callee}({self._tool.name!r}, {{{', '.join(self._arguments)}}})"
        text = "\n\n".join(filter(None, [self._tool.description, "\n".join(self._notes)]))
        documented = f"{docstring(text, 2)}\n" if text.strip() else ""
        return f"\n    {opening}({parameters}) -> {returned}:\n{documented}        return {call}\n"
