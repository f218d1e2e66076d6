"""What a plugin's registration may depend on beside its code and its config.

This is a guess from its source, so that the catalog is seldom stale. A wrong guess costs an import,
and what it misses is found at the first call.
"""

import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from plughost._engine.base.files import file_stamp
from plughost._engine.discovery.sources import source_files, source_roots
from plughost._engine.model.candidate import Candidate

_VARIABLE = re.compile(rb"""["']([A-Z][A-Z0-9_]+)["'{]""")
_OPTIONAL_IMPORT = re.compile(rb"ImportError|ModuleNotFoundError|find_spec")


class Conditions(NamedTuple):
    variables: Sequence[str]
    """Of the environment. One that ends in an underscore is a prefix."""
    on_packages: bool
    """Whether it looks for packages that may not be installed."""

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        variables = {re.sub(r"\W", "_", candidate.name).upper() + "_"}
        on_packages = False
        for file in source_files(source_roots(candidate), (".py",)):
            with suppress(OSError):
                source = Path(file).read_bytes()
                variables.update(name.decode() for name in _VARIABLE.findall(source))
                variables.update(["PATH"] if b"which(" in source else ())
                on_packages = on_packages or bool(_OPTIONAL_IMPORT.search(source))
        return cls(sorted(variables), on_packages)

    def state(self, candidate: Candidate, environment: Mapping[str, str]) -> str:
        """Differs once one of them has changed."""
        names, prefixes = set(self.variables), tuple(v for v in self.variables if v.endswith("_"))
        values = sorted(
            v for v in environment.items() if v[0] in names or v[0].startswith(prefixes)
        )
        return ascii((short_checksum(values), self.on_packages and file_stamp(candidate.root)))


def short_checksum(secrets: object) -> int:
    """Enough to notice a change, and too little to test a guess against once it is on disk."""
    return zlib.crc32(ascii(secrets).encode()) & 0xFFFF
