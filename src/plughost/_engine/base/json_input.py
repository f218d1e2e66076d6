"""Arguments that travel as JSON."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from plughost._engine.base.failures import host_error
from plughost._engine.base.faults import MAX_NESTING, TooDeep, too_large
from plughost.contract._errors import ErrorCode

Arguments = Mapping[str, Any] | str | bytes | None
"""A mapping, or the JSON text of one."""


def read_arguments(arguments: Arguments, most_bytes: int) -> dict[str, Any]:
    value: Any = arguments
    if isinstance(arguments, str | bytes):
        is_blank = len(arguments) <= most_bytes and not arguments.strip()
        value = {} if is_blank else parse_json(arguments, most_bytes)
        if type(value) is dict:
            return value
    if arguments is None or isinstance(value, Mapping):
        return dict(value or {})
    raise host_error(
        ErrorCode.INVALID_ARGUMENTS,
        f"The arguments must be a JSON object, not {type(value).__name__}.",
        'Name each one, as in {"name": "value"}.',
    )


def parse_json(text: str | bytes, most_bytes: float) -> Any:
    """Parse a caller's JSON within the limits on size and nesting."""
    try:
        content = text.encode() if isinstance(text, str) else text
        if len(content) > most_bytes:
            raise too_large(
                f"The input is larger than the limit of {most_bytes} bytes.",
                "Send less, or raise limits.input_bytes in the settings.",
            )
        return from_untrusted_json(content.removeprefix(BOM_UTF8))
    except TooDeep as error:
        raise too_large(f"The input is {error}.") from None
    except ValueError as error:
        hint = "Send one JSON object, encoded as UTF-8."
        if has_huge_number(error):
            hint = "Send so large a number as text."
        elif text[:2] in (BOM_UTF16_LE, BOM_UTF16_BE):
            hint = "It is UTF-16, which `>` writes in Windows PowerShell 5. Save it as UTF-8."
        message = f"The input {why_unreadable(error)}."
        raise host_error(ErrorCode.INVALID_ARGUMENTS, message, hint) from None


def from_untrusted_json(content: bytes) -> Any:
    """Raises `ValueError` for what is not JSON, NaN included, and for what is nested too deep."""
    try:
        value = from_json(content, allow_inf_nan=False)
    except ValueError as error:
        raise (TooDeep() if "recursion limit" in str(error) else error) from None
    brackets = len(content) > 2 * MAX_NESTING and content.count(b"[") + content.count(b"{")
    if brackets > MAX_NESTING and depth_of(value) > MAX_NESTING:
        raise TooDeep
    return value


def has_huge_number(error: ValueError) -> bool:
    return "number out of range" in str(error)


def why_unreadable(error: ValueError) -> str:
    if isinstance(error, TooDeep):
        return f"is {error}"
    if has_huge_number(error):
        return "holds a number of more than 4300 digits, which JSON parsers refuse"
    return f"is not valid JSON: {error.reason if isinstance(error, UnicodeEncodeError) else error}"


def depth_of(value: Any) -> int:
    """How deep JSON data is nested. The count stops just past the limit."""
    level = [value]
    for depth in range(MAX_NESTING + 1):
        containers = [one for one in level if isinstance(one, dict | list)]
        if not containers:
            return depth
        level = [x for one in containers for x in (one.values() if isinstance(one, dict) else one)]
    return MAX_NESTING + 1
