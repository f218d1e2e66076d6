"""`--save`: the folder that gets the files of results."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from plughost._engine.base.files import cure_for, working_folder
from plughost._engine.base.wording import encodable
from plughost._engine.model.files import described, files_in, without_contents
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError
from plughost.contract._file import File
from plughost.contract._file_names import names_on_disk
from plughost.contract._paths import expand_home


class SaveFolder:
    def __init__(self, name: Path) -> None:
        """Create and test the folder now, so that no call's result is lost later."""
        self.name = name
        self._path = working_folder() / expand_home(name)  # a plugin may change the working folder
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            File(b"", name="write-test").save(self._path).unlink()
        except OSError as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise PluginError(
                f"Cannot save files in {name}: {reason}.",
                "Give --save a folder that you can write to. Nothing was run.",
                code="os_error",
            ) from None

    def save(self, envelope: Envelope, subfolder: str | None = None) -> None:
        """Write all of its files or none, and list their paths in `meta["saved"]`."""
        if not (files := files_in(envelope)):
            return
        paths: list[Path] = []
        try:
            folder = self._new_folder(subfolder) if subfolder else self._path
            for file in files:
                paths.append(file.save(folder))
        except OSError as error:
            for path in paths:
                with suppress(OSError):
                    path.unlink()
            raise PluginError(
                f"Cannot save files in {self.name}: {error.strerror}.",
                f"{cure_for(error, 'Make room there')}, or give --save another folder.",
                code="os_error",
            ) from None
        envelope.meta["saved"] = [encodable(str(path)) for path in paths]

    def _new_folder(self, name: str) -> Path:
        """Never reuse a folder, which may hold another run's files or be a link to elsewhere."""
        names = names_on_disk(name, "")
        while True:
            with suppress(FileExistsError):
                (folder := self._path / next(names)).mkdir()
                return folder


def summarized(envelope: Envelope) -> Envelope:
    """Return the envelope with each file as its name, type, size and, if it was saved, path."""
    if "files" not in envelope.meta:
        return envelope
    paths = iter(envelope.meta.get("saved", ()))

    def form(file: dict[str, str]) -> dict[str, Any]:
        return described(file) | ({"path": path} if (path := next(paths, None)) else {})

    return Envelope(envelope.ok, without_contents(envelope, form), envelope.error, envelope.meta)
