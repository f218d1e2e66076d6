from pathlib import Path
from typing import TYPE_CHECKING

from plughost.contract._errors import PluginValidationError
from plughost.contract._paths import expand_home


class Session:
    """The document that a call works on. An application subclasses it to hold its own model."""

    _times_dirtied = 0

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = None if path is None else expand_home(path).absolute()
        self.dirty = False

    if not TYPE_CHECKING:  # a visible __setattr__ would hide misspelt names from type checkers

        def __setattr__(self, name: str, value: object) -> None:
            # A cached result must not outlive an edit, even one that is saved before the next call.
            if name == "dirty" and value:
                self._times_dirtied += 1
            super().__setattr__(name, value)

    @property
    def name(self) -> str | None:
        return self.path.name if self.path else None

    @property
    def loaded(self) -> bool:
        return self.path is not None

    def require_loaded(self) -> None:
        """Fail the call, with a hint for the caller, unless a document is open."""
        if not self.loaded:
            raise PluginValidationError(
                "This operation works on a document, and none is open.",
                "Pass --open PATH on the command line, or a path to Workbench.open().",
            )
