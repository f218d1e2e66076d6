"""Whatever a plugin raises, turned into a failure with its cause and its place.

A failure has two texts. Its message is for the caller, and may quote the call's arguments. Its
record text is for the audit log and the error journal, and is built only from what cannot: the
host's own words, the exception's type and place, and literals in the plugin's source code.
"""

import asyncio
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from types import CodeType
from typing import Any

from pydantic_core import ValidationError

from plughost._engine.base.cancellation import CancelledFromWithin
from plughost._engine.base.deadlines import DeadlineExpired, StrayCancellation
from plughost._engine.base.identity import PACKAGE
from plughost._engine.base.remedies import remedy_for
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.threads import is_main_thread
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import clipped, encodable
from plughost.contract._errors import ErrorCode, PluginError, error_for

INVALID_CONFIG = "invalid_config"
"""The code of a failure to load that is the fault of the plugin's config."""

_MOST_CHARACTERS = 16_000
_MOST_FIELDS = 100
_MOST_ERRORS_TO_LIST = 10_000
_HOSTS_CODES = tuple(ErrorCode)


def host_error(
    code: str,
    message: str,
    hint: str = "",
    *,
    record: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> PluginError:
    """A failure in the host's own words. Give `record` if the message may quote an argument."""
    return recorded_as(error_for(code, message, hint, fields=fields), record or message)


def unavailable(message: str, hint: str = "") -> PluginError:
    return host_error(ErrorCode.PLUGIN_UNAVAILABLE, message, hint)


def recorded_as(error: PluginError, text: str) -> PluginError:
    vars(error)["_record_text"] = text
    return error


def record_text(error: PluginError) -> str:
    return vars(error).get("_record_text") or outline(error)


def is_interrupt(error: BaseException) -> bool:
    """Whether this is the caller's cancellation or Ctrl-C, which must never become a value."""
    if isinstance(error, KeyboardInterrupt):
        return is_main_thread()
    return isinstance(error, asyncio.CancelledError | GeneratorExit)


def explain(error: BaseException) -> str:
    """The exception, and the file and line of the plugin's code that led to it."""
    # A parser such as lxml has a SyntaxError of its own, whose place is in the data.
    if isinstance(error, SyntaxError) and error.filename and type(error).__module__ == "builtins":
        return f"{type(error).__name__}: {error.msg} ({error.filename}:{error.lineno})"
    return _with_place(error, _with_text, only_modules=False)


def outline(error: BaseException) -> str:
    """`explain`, without any text that was put together at run time."""
    return _with_place(error, _with_literal, only_modules=True)


def is_literal(text: object, code: Iterable[CodeType]) -> bool:
    """Whether `text` is the very string that is written in the source of this code."""
    return isinstance(text, str) and any(text is one for part in code for one in part.co_consts)


def as_failure(name: str, error: BaseException, plugin: str | None = None) -> PluginError:
    """The failure of the operation `name`. A `PluginError` already is one.

    `plugin` is its plugin, where that has another name.
    """
    # A subclass may have skipped __init__, or have another use for the name `fields`.
    if isinstance(error, PluginError) and isinstance(getattr(error, "fields", None), dict):
        return error
    code, report = ErrorCode.PLUGIN_ERROR, "report this to the plugin's author."
    if isinstance(error, DeadlineExpired):
        setting = dotted(("plugin", plugin or name, "timeout"))
        failure = host_error(
            ErrorCode.TIMEOUT,
            f"{name!r} {error}.",
            f"It may have done part of its work. If it needs longer, raise {setting}.",
        )
    elif isinstance(error, CancelledFromWithin):
        failure = host_error(code, f"{name!r} cancelled its own task.", report.capitalize())
    else:
        failure = host_error(
            code,
            f"{name!r} failed: {explain(error)}",
            remedy_for(error) or f"If the input was right, {report}",
            record=f"{name!r} failed: {outline(error)}",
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
    """A masked copy, of bounded size, that holds on to no frames."""
    return _rewritten(error, lambda text: encodable(clipped(secrets.mask(text), _MOST_CHARACTERS)))


def listed_errors(error: ValidationError) -> list[Any]:
    """pydantic's findings. It lists all or none, at 1 kB of memory each. Never show `input`."""
    if (count := error.error_count()) > _MOST_ERRORS_TO_LIST:
        return [{"type": "too_many", "loc": (), "msg": f"it has {count} faults"}]
    return error.errors(include_context=False, include_url=False)


def _rewritten(error: PluginError, rewrite: Callable[[str], str]) -> PluginError:
    fields = islice(error.fields.items(), _MOST_FIELDS)
    copy = error_for(
        str(error.code) if error.code in _HOSTS_CODES else rewrite(str(error.code)),
        rewrite(str(error.message) or type(error).__name__),
        rewrite(str(error.hint or "")),
        data=error.data,
        fields={rewrite(str(key)): rewrite(str(text)) for key, text in fields},
    )
    return recorded_as(copy, rewrite(record_text(error)))


def _with_place(
    error: BaseException, describe: Callable[[BaseException], str], *, only_modules: bool
) -> str:
    if isinstance(error, StrayCancellation) and error.__cause__:
        error = error.__cause__
    text = describe(error)
    return f"{text} ({place})" if (place := _place(error, only_modules)) else text


def _with_text(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}), which raised SystemExit"
    if isinstance(error, ValidationError):  # its own text quotes the values, in part
        found = listed_errors(error)[:5]
        faults = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in found)
        return f"ValidationError for {error.title}: {'; '.join(faults)}"
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_with_text, error.exceptions[:3]))
    if isinstance(error, SyntaxError):  # traceback would draw it on several lines
        return f"{type(error).__name__}: {error.msg}"
    # traceback copes with an exception whose __str__ raises.
    return "".join(traceback.format_exception_only(error)).strip()


def _with_literal(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_with_literal, error.exceptions[:3]))
    kind = type(error).__name__
    if isinstance(error, OSError) and isinstance(error.errno, int) and 0 < error.errno < 256:
        return f"{kind}: {os.strerror(error.errno)}"
    code = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    return f"{kind}: {error.args[0]}" if error.args and is_literal(error.args[0], code) else kind


def _place(error: BaseException, only_modules: bool) -> str | None:
    """The last line run in the first package that is neither the host nor Python itself.

    `only_modules` passes over code that it compiled, whose file name may be an argument.
    """
    culprit = first_file = place = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        package = module.partition(".")[0]
        if culprit is None and package != PACKAGE and package not in sys.stdlib_module_names:
            culprit, first_file = package, file
        if package == culprit:
            module_file = getattr(sys.modules.get(module), "__file__", None)
            if not only_modules or file in (first_file, module_file):
                place = f"{file}:{line}"
    return place
