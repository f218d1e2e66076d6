"""A batch whose rows may name files. Only the command line opens paths, so the SDK has none."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic_core import to_json

from plughost._batches.formats import Record
from plughost._batches.named_files import NamedFiles, RowFiles
from plughost._batches.rows import Row
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.json_schema import has_files, member_schema
from plughost.cli._call_arguments import typed_value
from plughost.contract._errors import PluginError
from plughost.sdk._file_batch import FileBatch
from plughost.sdk._workbench import Workbench


class MapBatch(FileBatch):
    def _rows(self, records: Iterator[Record]) -> Iterator[Row]:
        rows = super()._rows(records)
        return map(self._with_files, rows) if has_files(self.operation.input_schema) else rows

    def _with_files(self, row: Row) -> Row:
        (line, given), schema = row, self.operation.input_schema
        if isinstance(given, PluginError):
            return row
        most_bytes = self._host.settings.limits.input_bytes
        files = RowFiles(self._source.folder, most_bytes)
        try:
            arguments = read_arguments(given, most_bytes)
            for key, value in arguments.items():
                arguments[key] = files.fill(key, value, member_schema(schema, key), schema)
        except PluginError as error:
            return line, error
        return line, to_json(arguments)


def with_files_read(
    pairs: Mapping[str, str], workbench: Workbench, name: str, folder: Path
) -> dict[str, str]:
    """The pairs of `--set`, with files as JSON. A resume thus notices one that has changed."""
    host, read = workbench._host, dict(pairs)
    operation = workbench._loop.run(host.find(name)) if pairs else None
    if operation and has_files(schema := operation.input_schema):
        most_bytes = host.settings.limits.input_bytes
        files = NamedFiles(folder, most_bytes)
        for key, text in pairs.items():
            value = typed_value(key, text, schema, files, most_bytes)
            if isinstance(value, dict | list):
                read[key] = to_json(value).decode()
    return read
