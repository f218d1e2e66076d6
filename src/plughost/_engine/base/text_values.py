"""What a piece of text means for a parameter: a `KEY=VALUE`, a form's field or a table's cell."""

from typing import Any, Self

from plughost._engine.base.failures import host_error
from plughost._engine.base.json_input import parse_json
from plughost._engine.base.json_schema import Schema, alternatives, member_schema, types_of
from plughost._engine.base.patterns import lazy_pattern
from plughost._engine.base.wording import clipped
from plughost.contract._errors import ErrorCode, PluginError, PluginValidationError

_SCHEMA_TYPES: dict[type, set[str]] = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
}
_TRUTHS = {"true": True, "false": False}
_UNSPACED = {"date", "date-time", "time", "duration", "uuid"}
"""The formats of text in which a space at either end means nothing."""

_ISO_DATE = lazy_pattern(r"\d{4}-\d\d-\d\d")
_NUMBER = lazy_pattern(r"[+-]?\d+([.,]\d+)?")
# A year, a spreadsheet's day number, or a date and time with nothing between its parts.
_DATE_IN_DIGITS = lazy_pattern(r"\d{4,6}(\.\d+)?|\d{8}|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})")
_DAY_AND_MONTH = lazy_pattern(r"\d\d?[/.-]\d\d?[/.-]\d\d")
_TWO_PART_DURATION = lazy_pattern(r"\d+:\d\d")
_WHOLE = lazy_pattern(r"([+-]?\d{1,100})\.0+")
_THOUSANDS_OR_DECIMALS = lazy_pattern(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = lazy_pattern(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_WITH_SEPARATORS = lazy_pattern(r"[+-]?\d+([.,'’\s]\d+)+")
_ROUNDED = lazy_pattern(r"[+-]?\d([.,]\d+[eE]\+?|E\+)\d+")

_AS_ISO = "Write it as YYYY-MM-DD, or with a time as YYYY-MM-DDTHH:MM:SS."
_AS_PLAIN = "Write it with no thousands separator and with a decimal point, as in 1234 or 1234.5."
_UNIX_TIME = "is a bare number, which would be read as seconds since 1970"


class TextReader:
    """Reads text for `key`, which takes any of `options`. Validation comes later, and decides.

    A method raises `PluginValidationError` where the text has no one meaning.
    """

    def __init__(self, key: str, options: list[Schema], most_bytes: int) -> None:
        self._key, self._most_bytes = key, most_bytes
        self._kinds = kinds = types_of(options)
        self._formats = {one.get("format") for one in options if one.get("type") == "string"}
        self._takes_numbers = bool(kinds & {"integer", "number", None})
        self._is_date = bool(self._formats) and self._formats <= {"date", "date-time"}
        has_choices = any("enum" in one or "const" in one for one in options)
        self._keeps_spaces = not has_choices and (None in kinds or bool(self._formats - _UNSPACED))
        self.takes_null = "null" in kinds

    @classmethod
    def for_parameter(cls, key: str, schema: Schema, most_bytes: int) -> Self:
        return cls(key, alternatives(member_schema(schema, key), schema), most_bytes)

    def typed(self, text: str) -> Any:
        """What a person typed. No error quotes it, since it may be a secret."""
        if self._is_date and not self._takes_numbers and _DATE_IN_DIGITS.fullmatch(text):
            raise self._unclear(None, _UNIX_TIME, _AS_ISO)
        if (kinds := self._kinds) == {"string"}:
            return text
        try:
            value = parse_json(text, self._most_bytes)
        except PluginValidationError as error:
            if not kinds or not kinds <= {"array", "object", "null"}:
                return text  # validation says so if text will not do
            raise PluginValidationError(
                f"The argument {self._key!r} takes JSON. {error.message}",
                'Write a list as ["a", "b"]. In a shell, quote it, as in items=\'["a", "b"]\'.',
                code=error.code,
                fields={self._key: "must be JSON"},
            ) from None
        if "string" not in kinds:
            return value
        # Where text would also do, a number counts only if nothing is lost: a Decimal keeps "1.10".
        lossless = not isinstance(value, float) or repr(value) == text
        return value if lossless and kinds & _SCHEMA_TYPES.get(type(value), set()) else text

    def field(self, text: str) -> Any:
        """As `typed`, but in a form, where a stray space is not seen and JSON needs no quoting."""
        bare = text.strip()
        is_json = self._kinds <= {"array", "object", "null"} or (
            "string" not in self._kinds and bare.startswith(("[", "{", '"'))
        )
        if is_json:
            try:
                return parse_json(bare, self._most_bytes)
            except PluginValidationError as error:
                cure = f'{error.message} Write a list as ["a"], and an object as {{"a": 1}}.'
                raise self._unclear(None, "is not valid JSON", cure) from None
        return self.typed(text if self._keeps_spaces else bare)

    def number(self, text: str) -> Any:
        """A number in JSON. A Decimal, which also takes text, keeps the digits as written."""
        return self.typed(text) if {"number", "string"} <= self._kinds else float(text)

    def refuse_number_as_date(self, text: str) -> None:
        """Refuse a bare number for a date, in input where nobody means a Unix time."""
        if self._is_date and not self._takes_numbers and _NUMBER.fullmatch(text.strip()):
            raise self._unclear(None, _UNIX_TIME, _AS_ISO)

    def cell(self, text: str, *, decimal_comma: bool) -> Any:
        """As `typed`, but a spreadsheet has written it, in its user's language and formats.

        `decimal_comma` says that the table may come from where 1,5 is one and a half.
        """
        kinds, bare = self._kinds, text.strip()
        if kinds & {"boolean", None} and bare.lower() in _TRUTHS:
            return _TRUTHS[bare.lower()]
        if self._is_date:
            self._check_date(bare)
        elif self._formats == {"duration"} and _TWO_PART_DURATION.fullmatch(bare):
            problem = "may be hours and minutes, or minutes and seconds"
            raise self._unclear(bare, problem, "Write it as HH:MM:SS.")
        elif self._takes_numbers and not bare.isdigit():
            text = self._plain_number(bare, decimal_comma) or text
        return self.typed(text if self._keeps_spaces else text.strip())

    def _check_date(self, text: str) -> None:
        if _ISO_DATE.match(text) or not any(map(str.isdigit, text)):
            return
        if _NUMBER.fullmatch(text):
            if not self._takes_numbers:
                raise self._unclear(text, _UNIX_TIME, _AS_ISO)
        elif _DAY_AND_MONTH.match(text):
            problem = "is of an ambiguous form: the day or the month may come first"
            raise self._unclear(text, problem, _AS_ISO)
        else:
            raise self._unclear(text, "is not an ISO date", _AS_ISO)

    def _plain_number(self, text: str, decimal_comma: bool) -> str | None:
        """`text` as JSON would write it, if it is a number that is written another way."""
        kinds = self._kinds
        is_whole = not kinds & {"number", "string", None}
        is_numeric = is_whole or "number" in kinds
        if _THOUSANDS_OR_DECIMALS.fullmatch(text):
            is_doubtful = is_whole or (decimal_comma and bool(kinds & {"number", None}))
            if is_numeric if "," in text else is_doubtful:
                thousands, decimals = text[:-4] + text[-3:], f"{text[:-4]}.{text[-3:]}0"
                raise self._unclear(
                    text,
                    f"is ambiguous: {text[-4]!r} may set off thousands or decimals",
                    f"Write {thousands}, or else {decimals}.",
                )
        if is_whole and _ROUNDED.fullmatch(text):
            cure = "Write out every digit. In a spreadsheet, format the column as text or number."
            raise self._unclear(text, "is in scientific notation, and may have lost digits", cure)
        if not is_numeric:
            return None
        if decimal_comma and _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        elif (
            _WITH_SEPARATORS.fullmatch(text) and not text.lstrip("+-").replace(".", "", 1).isdigit()
        ):
            raise self._unclear(text, "has a thousands separator or a decimal comma", _AS_PLAIN)
        # pandas writes 12.0 in a column with gaps, and a float would lose a long number's end.
        return whole[1] if is_whole and (whole := _WHOLE.fullmatch(text)) else text

    def _unclear(self, text: str | None, problem: str, cure: str) -> PluginError:
        value = "The value" if text is None else f"The value {clipped(text, 60)!r}"
        return host_error(
            ErrorCode.INVALID_ARGUMENTS,
            f"{value} of {self._key!r} {problem}.",
            cure,
            record=f"An argument {problem}.",
            fields={self._key: problem},
        )
