import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plughost import PluginError

BOM = "\ufeff"
LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Document:
    """A file's text as plugins get it, and how to save it the way it was saved."""

    path: Path
    text: str
    bom: str
    line_end: str

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            raw = path.read_bytes().decode("utf-8")
        except OSError as error:
            raise PluginError(f"It cannot be read: {error.strerror}.", code="bad_file") from None
        except UnicodeDecodeError:
            raw = None
        # UTF-16 with no byte order mark can pass for UTF-8, but is full of NULs.
        if raw is None or "\0" in raw:
            raise PluginError("It is not UTF-8 text.", "Save it as UTF-8.", code="bad_file")
        text, first_end = LINE_END.sub("\n", raw.removeprefix(BOM)), LINE_END.search(raw)
        return cls(path, text, BOM * raw.startswith(BOM), first_end[0] if first_end else "\n")

    def save(self, text: str) -> None:
        try:
            self.path.write_bytes((self.bom + LINE_END.sub(self.line_end, text)).encode("utf-8"))
        except OSError as error:
            raise PluginError(f"It cannot be saved: {error.strerror}.", code="bad_file") from None
