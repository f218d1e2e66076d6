"""Imports of a pinned distribution, from verified bytes only.

A check at the gate is not enough: a planted `.pyc` beats the source that was checked, and a
plugin may import a submodule long after.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, all_suffixes
from types import CodeType, ModuleType


class VerifiedFinder:
    def __init__(self, root: str, hashes: Mapping[str, str]) -> None:
        self._hashes = {os.path.realpath(os.path.join(root, f)): sha for f, sha in hashes.items()}
        files = [file for file in hashes if file.endswith(tuple(all_suffixes()))]
        modules = {file.partition(".")[0].replace("/", ".") for file in files}
        self._packages = tuple(
            m.removesuffix("__init__") for m in modules if m.endswith(".__init__")
        )
        self.modules = {module.removesuffix(".__init__") for module in modules}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.modules and not name.startswith(self._packages):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return spec
        self.verified_bytes(spec.origin)
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _VerifiedLoader(name, spec.origin, self)
        return spec

    def verified_bytes(self, path: str) -> bytes:
        with open(path, "rb") as file:
            content = file.read()
        if hashlib.sha256(content).hexdigest() != self._hashes.get(os.path.realpath(path)):
            raise ImportError(f"{path} is not what was pinned, so it was not imported")
        return content


class _VerifiedLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, finder: VerifiedFinder) -> None:
        super().__init__(name, path)
        self._finder = finder

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self._finder.verified_bytes(self.path), self.path, "exec", dont_inherit=True)
