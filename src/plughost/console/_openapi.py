"""The OpenAPI document: the fixed routes, and a typed path for each permitted operation."""

from collections import defaultdict
from typing import Any

from pydantic import TypeAdapter

from plughost.console._answers import NDJSON, STATUS_BY_CODE, Parameters
from plughost.console._chat.api import Decision, Message
from plughost.console._operations import CallQuery, FindQuery, ToolsQuery
from plughost.console._reports import RecordsQuery
from plughost.contract._file import File
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._tool import Tool

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_OBJECT, _TEXT = {"type": "object"}, {"type": "string"}
_ENVELOPE = {"$ref": f"{_SCHEMAS}Envelope"}


def openapi_document(workbench: AsyncWorkbench, prefix: str) -> Json:
    schemas = {"Envelope": _envelope_schema(), "File": _file_schema()}
    paths = _fixed_paths()
    for tool in workbench.tools(permitted_only=True):
        paths[f"/api/call/{tool.name}"] = {"post": _operation(tool, schemas)}
    return {
        "openapi": "3.1.0",
        "info": {"title": workbench.app.name, "version": workbench.app.version},
        "servers": [{"url": prefix or "/"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _fixed_paths() -> Json:
    def get(summary: str, query: type[Parameters] | None = None, **more: Any) -> Json:
        return {"get": _route(summary, query, **more)}

    def post(summary: str, body: Json | None, query: Any = None, **more: Any) -> Json:
        return {"post": _route(summary, query, body, **more)}

    paths = {
        "/api/tools": get("List the operations, with their schemas.", ToolsQuery),
        "/api/find": get("Rank the permitted operations for a request.", FindQuery),
        "/api/call/{name}": {"post": _call("Call an operation.", _OBJECT, _ENVELOPE, _ENVELOPE)},
        "/api/snippets/{name}": post("Write a call as Python and as a command.", _OBJECT),
        "/api/info": get("The application, its document, its model and the state of its settings."),
        "/api/plugins": get("List the plugins, with their status and terms."),
        "/api/health": get("Each plugin's health, and the last five minutes of calls."),
        "/api/errors": get("List recent errors.", RecordsQuery),
        "/api/audit": get("Read the audit trail.", RecordsQuery),
        "/api/chat": post(
            "Send a message. The answer is a stream of events, one JSON object a line.",
            Message.model_json_schema(),
            kind=NDJSON,
        ),
        "/api/chat/{conversation}": get("Read a conversation's events again."),
        "/api/chat/{conversation}/stop": post("Stop the answer that is under way.", None),
        "/api/approvals/{approval}": post("Approve or deny a call.", Decision.model_json_schema()),
        "/metrics": get("Prometheus metrics.", kind="text/plain", answer=_TEXT),
        "/healthz": {"get": _route("Whether the server is up.") | {"security": []}},
    }
    for path, item in paths.items():
        if names := [step.strip("{}") for step in path.split("/") if step.startswith("{")]:
            item["parameters"] = [_parameter(name, "path", _TEXT, True) for name in names]
    return paths


def _operation(tool: Tool, schemas: Json) -> Json:
    arguments = _published(tool.input_schema, f"{tool.name}.arguments", schemas)
    answer: Json = _ENVELOPE
    line = answer
    if tool.output_schema:
        data = _published(tool.output_schema, f"{tool.name}.data", schemas)
        answer = _envelope_of(data)
        if tool.streams:
            line = _envelope_of(schemas[f"{tool.name}.data"].get("items", {}))
    route = _call(tool.name, arguments, answer, line if tool.streams else None)
    applies = {"confirmed": tool.confirm, "stream": tool.streams}
    if parameters := [one for one in route.pop("parameters") if applies[one["name"]]]:
        route["parameters"] = parameters
    return route | {
        "operationId": tool.name,
        "description": tool.description,
        "tags": [tool.plugin],
    }


def _call(summary: str, arguments: Json, answer: Json, line: Json | None) -> Json:
    """`line` is the schema of an item's envelope in a stream."""
    route = _route(summary, CallQuery, arguments, answer=answer)
    if line:
        failure = {"allOf": [_ENVELOPE, {"properties": {"ok": {"const": False}}}]}
        success, other = route["responses"].values()
        success["description"] += " With `stream`, each line is an item's envelope, or a failure."
        success["content"][NDJSON] = {"schema": {"anyOf": [line, failure]}}
        other["content"][NDJSON] = {"schema": _ENVELOPE}
    return route


def _envelope_of(data: Json) -> Json:
    return {"allOf": [_ENVELOPE, {"properties": {"data": data}}]}


def _published(schema: Json, name: str, schemas: Json) -> Json:
    """Put a schema and its definitions among the components, and return a reference to it."""

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: moved(member) for key, member in value.items()}
        if isinstance(value, list):
            return [moved(item) for item in value]
        # By value, because a discriminator's mapping holds references too.
        if isinstance(value, str) and value.startswith("#/$defs/"):
            return f"{_SCHEMAS}{name}.{value.removeprefix('#/$defs/')}"
        return value

    schemas[name] = whole = moved(schema)
    schemas.update({f"{name}.{key}": one for key, one in whole.pop("$defs", {}).items()})
    return {"$ref": f"{_SCHEMAS}{name}"}


def _route(
    summary: str,
    query: type[Parameters] | None = None,
    body: Json | None = None,
    *,
    kind: str = "application/json",
    answer: Json = _OBJECT,
) -> Json:
    route: Json = {
        "summary": summary,
        "responses": {
            "200": {"description": "Success.", **_content(answer, kind)},
            "default": {"description": "A failure: see `error`.", **_content(_ENVELOPE)},
        },
    }
    if query:
        schema = query.model_json_schema()
        route["parameters"] = [
            _parameter(name, "query", member, name in schema.get("required", ()))
            for name, member in schema["properties"].items()
        ]
    if body:
        route["requestBody"] = _content(body)
    return route


def _content(schema: Json, kind: str = "application/json") -> Json:
    return {"content": {kind: {"schema": schema}}}


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    return {"name": name, "in": place, "required": required, "schema": schema}


def _file_schema() -> Json:
    description = "A file in arguments or in `data`. The limits on size count it as this JSON."
    return TypeAdapter(File).json_schema() | {"description": description}


def _envelope_schema() -> Json:
    codes = defaultdict(list)
    for code, status in STATUS_BY_CODE.items():
        codes[status].append(str(code))
    statuses = "; ".join(f"{status}: {', '.join(names)}" for status, names in codes.items())
    error = {"code": _TEXT | {"description": f"{statuses}."}, "message": _TEXT, "hint": _TEXT}
    meta = {
        "files": {
            "description": "Where each `File` is in `data`, as a path of keys and indexes.",
            "type": "array",
            "items": {"type": "array", "items": {"type": ["string", "integer"]}},
        },
        "item": {"description": "An item's number in its stream, from 0.", "type": "integer"},
    }
    return {
        "type": "object",
        "required": ["ok", "data", "error", "meta"],
        "properties": {
            "ok": {"type": "boolean"},
            "data": {},
            "error": {"type": ["object", "null"], "required": list(error), "properties": error},
            "meta": _OBJECT | {"properties": meta},
        },
    }
