"""How a run of a handler ends, wherever it ran: with a result, a declared failure or an exception.

The first two are returned. An exception is raised, and only that is ever retried.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from plughost._engine.base.failures import as_failure, is_literal, recorded_as, shown
from plughost._engine.base.secrets import Secrets
from plughost._engine.model.request import Request
from plughost._engine.schema.results import encode_untyped, limited
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import ErrorCode, PluginError, error_for


class Native(NamedTuple):
    """A result as the plugin's own object, for a caller that asked for that."""

    value: Any


class Declared(NamedTuple):
    """A failure that the handler returned as its answer."""

    error: PluginError


Outcome = bytes | Native | Declared
"""Bytes are a result, as JSON."""

WAITING = Envelope(False, None, ErrorInfo(ErrorCode.NEEDS_CONFIRMATION, "The user is being asked."))
"""The outcome of a call that will come again with the user's answer, and so is not recorded."""


def outcome_of(
    returned: Any, request: Request, function: object, encode: Callable[[Any], bytes]
) -> Outcome:
    """From what `function` returned. The `meta` of an envelope is never read."""
    if type(returned) is Envelope:
        if returned.error:
            return _declared(request.name, returned.error, returned.data, function)
        returned = returned.data
    if request.options.native:
        return Native(returned)
    return limited(encode(returned), request.output_bytes)


def for_caller(
    name: str, failure: PluginError, secrets: Secrets, most_bytes: int
) -> tuple[PluginError, bytes]:
    """A failure that is fit to show, and its data as JSON if it has any."""
    try:
        output = b"" if failure.data is None else limited(encode_untyped(failure.data), most_bytes)
    except Exception as unfit:
        failure, output = as_failure(name, unfit), b""
    return shown(failure, secrets), output


def _declared(name: str, info: ErrorInfo, data: Any, function: object) -> Declared:
    error = error_for(info.code or ErrorCode.PLUGIN_ERROR, info.message, info.hint, data=data)
    code = getattr(function, "__code__", None)
    if code and is_literal(info.message, [code]):
        return Declared(recorded_as(error, info.message))
    return Declared(recorded_as(error, f"{name!r} answered with the failure {error.code!r}."))
