"""Whatever a plugin raises, turned into a failure with its cause and its place."""

import asyncio
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from pydantic_core import ValidationError

from plughost._engine.base.deadlines import DeadlineExpired, StrayCancellation
from plughost._engine.base.identity import PACKAGE
from plughost._engine.base.secrets import Secrets, config_values
from plughost._engine.base.wording import clipped, encodable
from plughost.contract._errors import ErrorCode, PluginError, PluginTimeoutError, error_for

_MOST_CHARACTERS = 4000
_SHORTEST_ARGUMENT = 4
_HOSTS_CODES = tuple(ErrorCode)


def is_interrupt(error: BaseException) -> bool:
    """Whether this is the caller's cancellation or Ctrl-C, which must never become a value."""
    if isinstance(error, KeyboardInterrupt):
        return threading.current_thread() is threading.main_thread()
    return isinstance(error, asyncio.CancelledError | GeneratorExit)


def explain(error: BaseException) -> str:
    """The exception, and the file and line of the plugin's code that led to it."""
    if isinstance(error, StrayCancellation) and error.__cause__:
        error = error.__cause__
    if isinstance(error, SyntaxError) and error.filename:
        return f"{type(error).__name__}: {error.msg} ({error.filename}:{error.lineno})"
    summary = _summary(error)
    return f"{summary} ({place})" if (place := _place(error)) else summary


def as_failure(name: str, error: BaseException) -> PluginError:
    """The failure of the operation `name`. A `PluginError` already is one."""
    # A subclass may have skipped __init__, or have another use for the name `fields`.
    if isinstance(error, PluginError) and isinstance(getattr(error, "fields", None), dict):
        return error
    failure: PluginError
    if isinstance(error, DeadlineExpired):
        failure = PluginTimeoutError(
            f"{name!r} {error}.",
            "It may have done part of its work. If it needs longer, raise plugin.NAME.timeout.",
        )
    else:
        failure = PluginError(
            f"{name!r} failed: {explain(error)}",
            "If the input was right, report this to the plugin's author.",
        )
    failure.__cause__ = error
    return failure


def without_secrets(error: PluginError, secrets: Secrets) -> PluginError:
    """`error` itself if it is fit to show, or else a masked copy with no chain of causes."""
    text = "".join(traceback.format_exception(error)) if secrets.values else ""
    if secrets.mask(text) == text:
        return error
    return _rewritten(error, secrets.mask)


def shown(error: PluginError, secrets: Secrets) -> PluginError:
    """A masked copy, of bounded length, that holds on to no frames."""
    return _rewritten(error, lambda text: encodable(clipped(secrets.mask(text), _MOST_CHARACTERS)))


def without_arguments(message: str, arguments: Any) -> str:
    """For records that outlive the call: an exception often quotes what it was given."""
    quoted = Secrets()
    try:
        texts = (str(v) for v in config_values(arguments) if isinstance(v, str | int | float))
        quoted.add(
            text for text in texts if len(text) >= _SHORTEST_ARGUMENT and _quotes(message, text)
        )
    except (RecursionError, ValueError):
        return "(withheld, since it may quote the arguments)"
    return quoted.mask(message)


def _quotes(message: str, text: str) -> bool:
    return len(text) <= len(message) and (text in message or not text.isalnum())


def _rewritten(error: PluginError, rewrite: Callable[[str], str]) -> PluginError:
    return error_for(
        str(error.code) if error.code in _HOSTS_CODES else rewrite(str(error.code)),
        rewrite(str(error.message) or type(error).__name__),
        rewrite(str(error.hint or "")),
        data=error.data,
        fields={rewrite(str(key)): rewrite(str(text)) for key, text in error.fields.items()},
    )


def _summary(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}), which raised SystemExit"
    if isinstance(error, ValidationError):  # its own text quotes the values, in part
        found = error.errors(include_input=False, include_context=False, include_url=False)
        faults = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in found[:5])
        return f"ValidationError for {error.title}: {'; '.join(faults)}"
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_summary, error.exceptions[:3]))
    # traceback copes with an exception whose __str__ raises.
    return "".join(traceback.format_exception_only(error)).strip()


def _place(error: BaseException) -> str | None:
    """The last line run in the first package that is neither the host nor Python itself."""
    culprit = place = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if culprit is None and package != PACKAGE and package not in sys.stdlib_module_names:
            culprit = package
        if package == culprit:
            place = f"{frame.f_code.co_filename}:{line}"
    return place


def unavailable(message: str, hint: str = "") -> PluginError:
    return PluginError(message, hint, code=ErrorCode.PLUGIN_UNAVAILABLE)
