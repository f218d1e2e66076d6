"""Reading a request's parameters, and answering in JSON. Every failure has an envelope's shape."""

import json
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from plughost._engine.base.faults import in_words, problems_by_field
from plughost._engine.base.validation import validation_faults
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import ErrorCode, PluginError, PluginValidationError

STATUS_BY_CODE: Mapping[str, int] = {
    ErrorCode.NOT_PERMITTED: 403,
    ErrorCode.UNKNOWN_OPERATION: 404,
    ErrorCode.NEEDS_CONFIRMATION: 409,
    ErrorCode.INPUT_TOO_LARGE: 413,
    ErrorCode.INVALID_ARGUMENTS: 422,
    ErrorCode.TOOL_ERROR: 422,
    ErrorCode.PLUGIN_ERROR: 502,
    ErrorCode.INVALID_OUTPUT: 502,
    ErrorCode.OUTPUT_TOO_LARGE: 502,
    ErrorCode.PLUGIN_UNAVAILABLE: 503,
    ErrorCode.TIMEOUT: 504,
}
STATUS_FOR_OTHER_CODES = 422
HEARTBEAT_SECONDS = 2
"""The server sends something this often, because the page treats a long silence as a failure."""
NDJSON = "application/x-ndjson"
UNBUFFERED = {
    "Cache-Control": "no-store, no-transform",
    "Content-Encoding": "identity",
    "X-Accel-Buffering": "no",
}
"""They keep a proxy, or middleware that compresses, from holding back the lines of a stream."""

# This writes ASCII, because a file's name or a model's text may hold half of a surrogate pair.
as_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Parameters(BaseModel):
    """A query or a body. The OpenAPI document is made from the same classes."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


Read = TypeVar("Read", bound=Parameters)


def read(model: type[Read], given: Mapping[str, Any]) -> Read:
    try:
        return model.model_validate(dict(given))
    except ValidationError as error:
        faults = validation_faults(error)
        raise PluginValidationError(
            f"Invalid request: {in_words(faults, 'it')}.",
            "The API is described at /openapi.json.",
            fields=problems_by_field(faults),
        ) from None


class Refusal(PluginError):
    """A failure of the API itself, where no operation was called."""

    def __init__(self, status: HTTPStatus, message: str, hint: str) -> None:
        super().__init__(message, hint, code=status.name.lower())
        self.status = status


def json_answer(document: Any, status: int = 200) -> Response:
    return Response(as_json(document), status, {"Cache-Control": "no-store"}, "application/json")


def status_of(envelope: Envelope) -> int:
    error = envelope.error
    return STATUS_BY_CODE.get(error.code, STATUS_FOR_OTHER_CODES) if error else 200


def envelope_answer(envelope: Envelope, status: int | None = None) -> Response:
    status = status or status_of(envelope)
    # Cache-Control is left out: no cache keeps a POST, and each header slows the busiest route.
    return Response(to_json(envelope.to_dict()), status, None, "application/json")


async def _failed(request: Request, error: PluginError) -> Response:
    meta = {"fields": error.fields} if error.fields else {}
    envelope = Envelope(False, None, ErrorInfo(error.code, error.message, error.hint), meta)
    return envelope_answer(envelope, error.status if isinstance(error, Refusal) else None)


async def _http_error(request: Request, error: HTTPException) -> Response:
    status = HTTPStatus(error.status_code)
    message = f"{status.phrase}: {request.method} {request.scope['path'][:200]!r}."
    response = await _failed(request, Refusal(status, message, "See /openapi.json for the API."))
    response.headers.update(error.headers or {})
    return response


async def _disconnected(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=HTTPStatus.BAD_REQUEST)


HANDLERS: Mapping[Any, Callable[[Request, Any], Any]] = {
    PluginError: _failed,
    HTTPException: _http_error,
    ClientDisconnect: _disconnected,
}
