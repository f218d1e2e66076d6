"""Printing the result of a call, and saving the files in it."""

import json
from dataclasses import dataclass
from pathlib import Path

from plughost._batches.save_folder import SaveFolder, summarized
from plughost.cli._common import Output, note, note_failure
from plughost.cli._windows import is_terminal
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import PluginError


@dataclass
class Answers:
    """Prints a call's one envelope, or each of a stream's."""

    output: Output
    as_json: bool
    as_lines: bool
    """Whether to print one envelope per line."""
    how_to_save: str
    failure: ErrorInfo | None = None
    """The error of the last envelope that was printed."""
    _folder: SaveFolder | None = None
    _has_advised: bool = False

    def save_in(self, folder: Path | None) -> None:
        self._folder = SaveFolder(folder) if folder else None

    def print(self, envelope: Envelope) -> None:
        """Save the files and print the envelope. If saving fails, print it and then raise."""
        self.failure = envelope.error
        on_terminal = "files" in envelope.meta and is_terminal(self.output.stream)
        try:
            if self._folder:
                self._folder.save(envelope)
        except PluginError:
            # The call may not be repeatable, so print the files unless a terminal would lose them.
            self._print(envelope, whole=self.as_json or not on_terminal)
            raise
        self._print(envelope, whole=self.as_json or (self.as_lines and not on_terminal))

    def _print(self, envelope: Envelope, whole: bool) -> None:
        leaves_out = "files" in envelope.meta and not whole
        if leaves_out:
            envelope = summarized(envelope)
        indent = None if self.as_lines or "item" in envelope.meta else 2
        if whole or self.as_lines:
            self.output.json(envelope.to_dict(), indent)
        else:
            self._print_for_people(envelope, indent)
        if leaves_out and not (self._folder or self._has_advised):
            self._has_advised = True
            note(f"No file was saved. To save them, {self.how_to_save}")

    def _print_for_people(self, envelope: Envelope, indent: int | None) -> None:
        if isinstance(envelope.data, str):
            self.output.line(envelope.data)
        elif envelope.data is not None or "item" in envelope.meta:
            self.output.line(json.dumps(envelope.data, indent=indent, ensure_ascii=False))
        for warning in envelope.meta["warnings"]:
            note(f"Warning: {warning}")
        if error := envelope.error:
            note_failure(f"Error ({error.code}): {error.message}", error.hint)
