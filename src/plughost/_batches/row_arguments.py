"""Turns a row of a file into a call's arguments, and applies `--keep` and `--set`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from plughost._batches.named_files import as_path
from plughost._batches.tables import SURPLUS, Columns
from plughost._engine.base.failures import as_failure, host_error, shown
from plughost._engine.base.faults import Fault, in_words, unknown_key
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.json_schema import (
    alternatives,
    member_schema,
    unknown_keys,
    with_files_as,
)
from plughost._engine.base.secrets import config_values
from plughost._engine.base.text_values import TextReader
from plughost._engine.host import Host
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import PLAIN, Request
from plughost._engine.model.transfer import pack_arguments
from plughost.contract._errors import ErrorCode, PluginError

# Masking shorter text would hide the ordinary words and numbers of a message.
_SHORTEST_SECRET = 4


class RowArguments:
    def __init__(
        self,
        operation: Operation,
        pairs: Mapping[str, str],
        keep: Sequence[str],
        open_field: str | None,
        most_bytes: int,
    ) -> None:
        self.keep, self._operation = keep, operation
        self._schema = schema = operation.input_schema
        self._open_field, self._most_bytes = open_field, most_bytes
        self._readers: dict[str, TextReader] = {}
        self._has_files = operation.takes_files
        self._parameters = list(schema.get("properties", ()))
        self.fixed = {key: self._reader(key).typed(text) for key, text in pairs.items()}
        """What `--set` gives every row."""
        self._required = [key for key in schema.get("required", ()) if key not in pairs]
        if unknown := [key for key in unknown_keys(self.fixed, schema) if key != open_field]:
            raise _invalid_set([unknown_key((key,), self._parameters) for key in unknown])
        pack_arguments(operation.name, self.fixed)
        for key in keep:
            if key in self._required and key != open_field:
                raise PluginError(
                    f"{operation.name!r} needs {key!r}, and --keep would hold it back.",
                    "Leave that --keep out. To see the value in the output, keep a copy of it "
                    "under another name.",
                )

    @property
    def columns(self) -> Columns:
        document = [self._open_field] if self._open_field else []
        required = dict.fromkeys([*self._required, *document])
        return Columns(
            known=list(dict.fromkeys([*self._parameters, *document, *self.keep])),
            required=[key for key in required if key not in self.fixed],
            kept=self.keep,
            takes_any=not unknown_keys({SURPLUS: None}, self._schema),
        )

    @property
    def secrets(self) -> list[str]:
        """The text in `--set` that errors must not show. A schema's own choices are no secret."""
        fixed = self.fixed
        if self._has_files:  # a message may well name a file, or its type
            fixed = with_files_as(_unless_file, fixed, self._schema, self._schema)
        return [
            text
            for key, value in fixed.items()
            for text in config_values([value])
            if isinstance(text, str) and len(text) >= _SHORTEST_SECRET
            if not any(
                text in option.get("enum", [option.get("const")])
                for option in alternatives(member_schema(self._schema, key), self._schema)
            )
        ]

    async def check_fixed(self, host: Host) -> None:
        """Raise if a value of `--set` is not valid, and so would fail every row."""
        operation, limits = self._operation, host.settings.limits
        request = Request(
            operation.name, PLAIN, host.session, limits.timeout, limits.output_bytes, False, None
        )
        given = {key: value for key, value in self.fixed.items() if not self._is_path(key)}
        try:
            await operation.handler.preflight(operation.handler.validate(given, request), request)
        except Exception as error:  # other faults are expected, as the rows' keys are absent
            # Only the schema's own rules count, as a plugin's check may need the rest of a row.
            faults = [
                Fault((field,), problem)
                for field, problem in as_failure(operation.name, error).fields.items()
                if field.split(".")[0] in given and problem.startswith("must")
            ]
            if faults:
                raise shown(_invalid_set(faults), host.secrets) from None

    def split(
        self, content: bytes, delimiter: str | None
    ) -> tuple[bytes | PluginError, dict[str, Any]]:
        """Return the arguments or an error, and the kept keys. Only a table has a `delimiter`."""
        row: dict[str, Any] = {}
        arguments: bytes | PluginError
        try:
            row = read_arguments(content, self._most_bytes)
            given = {
                key: value
                for key, value in row.items()
                if key not in self.fixed and (key not in self.keep or key == self._open_field)
            }
            arguments = to_json(
                (self._values(given, delimiter) if delimiter else given) | self.fixed
            )
        except PluginError as error:
            arguments = error
            with suppress(PluginError):  # a row that is too large may still have keys to keep
                row = row or read_arguments(content, sys.maxsize)
        return arguments, {key: row.get(key, "") for key in self.keep if delimiter or key in row}

    def _values(self, cells: dict[str, str], delimiter: str) -> dict[str, Any]:
        if SURPLUS in cells:
            raise host_error(
                ErrorCode.INVALID_ARGUMENTS,
                "The row has more cells than the header has names.",
                f"Put a cell that holds {delimiter!r} in quotes, or name the last column.",
            )
        # A parameter with no default can still be left empty if it takes None.
        values: dict[str, Any] = {
            key: None for key in self._required if self._reader(key).takes_null
        }
        # Spreadsheets write semicolons where the comma is the decimal mark.
        decimal_comma = delimiter == ";"
        for key, text in cells.items():
            member = self._has_files and member_schema(self._schema, key)
            # People type a space after the comma, which is not part of the path.
            if member and (path := as_path(text.strip(), member, self._schema)):
                values[key] = path
            else:
                values[key] = self._reader(key).cell(text, decimal_comma=decimal_comma)
        return values

    def _reader(self, key: str) -> TextReader:
        if (reader := self._readers.get(key)) is None:
            as_text = {"properties": {key: {"type": "string"}}}
            schema = as_text if self._is_path(key) else self._schema
            reader = self._readers[key] = TextReader.for_parameter(key, schema, self._most_bytes)
        return reader

    def _is_path(self, key: str) -> bool:
        """Return whether the key only names the row's document, and is not a parameter."""
        return key == self._open_field and key not in self._parameters


def _unless_file(value: Any, options: object) -> Any:
    return None if isinstance(value, dict) else value


def _invalid_set(faults: list[Fault]) -> PluginError:
    return host_error(
        ErrorCode.INVALID_ARGUMENTS,
        f"Invalid --set: {in_words(faults, 'it')}.",
        faults[0].advice or "Correct it to fit the operation's input schema.",
    )
