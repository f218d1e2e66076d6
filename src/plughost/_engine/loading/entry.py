"""Importing what an entry point names."""

import importlib.util
import os
import pkgutil
import site
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType

from plughost._engine.identity import PACKAGE
from plughost._engine.loading.verified import VerifiedFinder

# Like sys.modules, whose content it describes, this belongs to the process and not to a host.
_imported_versions: dict[str, tuple[str, bool]] = {}


@dataclass
class Entry:
    """An entry point that the gate has admitted. It can be sent to a worker as JSON."""

    target: str
    fingerprint: str
    source_roots: Sequence[str] = ()
    pth_files: Sequence[str] = ()
    pinned_root: str | None = None
    pinned_hashes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._package = self.target.partition(":")[0].strip().partition(".")[0]
        self._finder: VerifiedFinder | None = None
        self._replaced: dict[str, ModuleType] = {}
        self._replaced_version: tuple[str, bool] | None = None

    def load(self) -> object:
        """Import the code that is on disk now, even if an older version is in memory."""
        version = (self.fingerprint, self.pinned_root is not None)
        previous = _imported_versions.get(self._package)
        if self.pinned_root is not None:
            self._finder = VerifiedFinder(self.pinned_root, self.pinned_hashes)
            sys.meta_path.insert(0, self._finder)
        if previous != version and (previous or self._finder) and self._package != PACKAGE:
            self._replaced, self._replaced_version = self._take_modules(), previous
            importlib.invalidate_caches()
        _imported_versions[self._package] = version
        self._join_path()
        return pkgutil.resolve_name("".join(self.target.partition("[")[0].split()))

    def _join_path(self) -> None:
        """An editable install made after Python started has not had its .pth file read."""
        if self._package not in sys.modules and importlib.util.find_spec(self._package) is None:
            for pth in self.pth_files:
                site.addpackage(*os.path.split(pth), None)

    def undo(self) -> None:
        """Put back the version that `load` replaced, since it goes on running."""
        if self._replaced_version is not None:
            self._take_modules()
            sys.modules.update(self._replaced)
            _imported_versions[self._package] = self._replaced_version

    def release(self) -> None:
        if self._finder in sys.meta_path:
            sys.meta_path.remove(self._finder)

    def _take_modules(self) -> dict[str, ModuleType]:
        own = [name for name, module in list(sys.modules.items()) if self._owns(name, module)]
        return {name: sys.modules.pop(name) for name in own}

    def _owns(self, name: str, module: object) -> bool:
        package = name.partition(".")[0]
        if package == self._package or (self._finder and name in self._finder.modules):
            return True
        # A sibling of the entry point's package, in an editable install's source folder.
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        stems = [os.path.join(root, package) for root in self.source_roots]
        inside = any(file == f"{stem}.py" or file.startswith(stem + os.sep) for stem in stems)
        return inside and package not in (PACKAGE, "__main__")
