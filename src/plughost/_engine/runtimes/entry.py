"""Importing what an entry point names."""

import importlib
import os
import site
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from plughost._engine.base.identity import PACKAGE
from plughost._engine.base.packages import load_target

if TYPE_CHECKING:
    from plughost._engine.runtimes.verified import VerifiedFinder


class _Import(NamedTuple):
    fingerprint: str | None
    verified: bool
    applications_own: frozenset[str]
    """Modules that were in memory before the plugin, and so must outlive it."""


# Like sys.modules, whose content it describes, this belongs to the process and not to a host.
_imports: dict[str, _Import] = {}


@dataclass
class Entry:
    """An entry point that the gate has admitted. It can be sent to a worker as JSON."""

    target: str
    package: str
    fingerprint: str | None
    """None for a live object, whose modules are in use, and so are not replaced after an edit."""
    source_roots: Sequence[str] = ()
    mapped_modules: Mapping[str, str] = field(default_factory=dict)
    pth_files: Sequence[str] = ()
    pinned_root: str | None = None
    pinned_hashes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._module = self.target.partition(":")[0].strip()
        self._finder: VerifiedFinder | None = None
        self._replaced: tuple[_Import, dict[str, ModuleType]] | None = None

    def load(self) -> object:
        """Import the code that is on disk now, even if an older version is in memory."""
        if self.pinned_root is not None:
            from plughost._engine.runtimes.verified import VerifiedFinder

            self._finder = VerifiedFinder(self.pinned_root, self.pinned_hashes)
            sys.meta_path.insert(0, self._finder)
        verified = self._finder is not None
        previous = _imports.get(self.package)
        if previous is None:
            present = (name for name in self._own_modules() if not _is_under(name, self._module))
            _imports[self.package] = _Import(self.fingerprint, verified, frozenset(present))
        elif self._differs_from(previous) or verified > previous.verified:
            self._replaced = previous, self._take_modules(previous)
            _imports[self.package] = previous._replace(
                fingerprint=self.fingerprint, verified=verified
            )
            importlib.invalidate_caches()
        elif self.fingerprint:
            _imports[self.package] = previous._replace(fingerprint=self.fingerprint)
        if self._finder and (imported := sys.modules.get(self._module)):
            self._finder.verified_bytes(str(imported.__file__))
        self._join_path()
        return load_target(self.target)

    def undo(self) -> None:
        """Put back the version that `load` replaced, since it goes on running."""
        if self._replaced is not None:
            previous, modules = self._replaced
            self._take_modules(previous)
            sys.modules.update(modules)
            _imports[self.package] = previous

    def release(self) -> None:
        if self._finder in sys.meta_path:
            sys.meta_path.remove(self._finder)

    def _differs_from(self, previous: _Import) -> bool:
        if self.fingerprint is None or previous.fingerprint is None:
            return False
        return self.fingerprint != previous.fingerprint

    def _join_path(self) -> None:
        """An editable install made after Python started has not had its .pth file read."""
        for pth in self.pth_files:
            site.addpackage(*os.path.split(pth), None)

    def _take_modules(self, previous: _Import) -> dict[str, ModuleType]:
        names = [name for name in self._own_modules() if name not in previous.applications_own]
        taken = {name: sys.modules.pop(name) for name in names}
        for name, module in taken.items():
            # `from parent import child` would go on finding it in a parent that stays.
            parent, _, child = name.rpartition(".")
            if (names_in := getattr(sys.modules.get(parent), "__dict__", {})).get(child) is module:
                del names_in[child]
        return taken

    def _own_modules(self) -> list[str]:
        modules = list(sys.modules.items())
        if not (self._finder or self.source_roots or self.mapped_modules):
            modules = [pair for pair in modules if pair[0].startswith(self.package)]
        return [name for name, module in modules if self._owns(name, module)]

    def _owns(self, name: str, module: object) -> bool:
        if _is_under(name, PACKAGE):
            return False
        if _is_under(name, self.package) or (self._finder and name in self._finder.modules):
            return True
        # A sibling of the entry point's package, in an editable install.
        top = name.partition(".")[0]
        places = [os.path.join(root, top) for root in self.source_roots]
        places += [place for known, place in self.mapped_modules.items() if _is_under(name, known)]
        file = str(getattr(module, "__dict__", {}).get("__file__")) if places else ""
        return any(file in (one, f"{one}.py") or file.startswith(one + os.sep) for one in places)


def _is_under(module: str, package: str) -> bool:
    return module.startswith(package) and module[len(package) : len(package) + 1] in ("", ".")
