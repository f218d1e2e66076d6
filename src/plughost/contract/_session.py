from pathlib import Path
from typing import TYPE_CHECKING

from plughost.contract._errors import PluginValidationError
from plughost.contract._paths import expand_home


class Session:
    """A session represents the document that a call works on.

    A handler receives it through a parameter of this type, or from `api.core.session`. An
    application can subclass it to hold its own model of the document.

    The host never returns a cached result from before an edit. Each of these counts as an edit:

    - setting `dirty`;
    - a change to the document's file, but not to a file inside a document that is a folder;
    - a call that requires `document_write`, until its handler ends, even after a timeout.

    Attributes:
        path: The document's absolute path, or `None` if no document is open.
        dirty: Whether the document has unsaved changes. The cache is not used while it has.
    """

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
        """The document's file name, or `None` if no document is open."""
        return self.path.name if self.path else None

    @property
    def loaded(self) -> bool:
        """Whether a document is open."""
        return self.path is not None

    def require_loaded(self) -> None:
        """Fail the call unless a document is open.

        Raises:
            PluginValidationError: No document is open. The hint says how to open one.
        """
        if not self.loaded:
            raise PluginValidationError(
                "This operation works on a document, and none is open.",
                "Pass --open PATH on the command line, or a path to Workbench.open().",
            )
