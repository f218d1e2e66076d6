"""An exception in one line, with its place in the plugin's code."""

import os
import sys
import traceback
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

from plughost._engine.base.identity import PACKAGE

_MOST_ERRORS_TO_LIST = 10_000


class StrayCancellation(Exception):
    """The code raised `CancelledError` or `GeneratorExit` (the cause of this) all by itself."""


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


def listed_errors(error: Any) -> list[Any]:
    """pydantic's findings. It lists all or none, at 1 kB of memory each. Never show `input`."""
    if (count := error.error_count()) > _MOST_ERRORS_TO_LIST:
        return [{"type": "too_many", "loc": (), "msg": f"it has {count} faults"}]
    return list(error.errors(include_context=False, include_url=False))


def _with_place(
    error: BaseException, describe: Callable[[BaseException], str], *, only_modules: bool
) -> str:
    if isinstance(error, StrayCancellation) and error.__cause__:
        error = error.__cause__
    text = describe(error)
    return f"{text} ({place})" if (place := _place(error, only_modules)) else text


def _with_text(error: Any) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}), which raised SystemExit"
    if _is_of_pydantic(error):  # its own text quotes the values, in part
        found = listed_errors(error)[:5]
        faults = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in found)
        return f"ValidationError for {error.title}: {'; '.join(faults)}"
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_with_text, error.exceptions[:3]))
    if isinstance(error, SyntaxError):  # traceback would draw it on several lines
        return f"{type(error).__name__}: {error.msg}"
    # traceback copes with an exception whose __str__ raises.
    return "".join(traceback.format_exception_only(error)).strip()


def _is_of_pydantic(error: BaseException) -> bool:
    # Not imported, since an application that only loads objects has no use for it.
    return isinstance(error, getattr(sys.modules.get("pydantic_core"), "ValidationError", ()))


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
