from pathlib import Path
from typing import TYPE_CHECKING

from plughost import Session

if TYPE_CHECKING:
    import ifcopenshell


class ModelSession(Session):
    """An IFC file, parsed once for every operation."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(path)
        self._model = None
        if path is not None:
            import ifcopenshell  # slow to import, and most commands open no model

            self._model = ifcopenshell.open(path)

    @property
    def model(self) -> "ifcopenshell.file":
        self.require_loaded()
        assert self._model is not None
        return self._model
