"""Python source, laid out as ruff would. Text from elsewhere only ever becomes a string."""

import sys
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from keyword import iskeyword, kwlist
from typing import Any

WIDTH = 100


class Unwritable(Exception):
    """A type or a value cannot be written as source code in another package."""


@dataclass(frozen=True)
class Brackets:
    opening: str
    items: Sequence["Code"]
    closing: str
    is_tuple: bool = False

    def __str__(self) -> str:
        comma = "," * (self.is_tuple and len(self.items) == 1)
        return f"{self.opening}{', '.join(map(str, self.items))}{comma}{self.closing}"


Code = str | Brackets


def around(before: str, code: Code, after: str = "") -> Code:
    if isinstance(code, str):
        return before + code + after
    return replace(code, opening=before + code.opening, closing=code.closing + after)


def laid_out(code: Code, depth: int = 0) -> str:
    """Return `code` on one line if it fits, or else with a line for each item."""
    indent = "    " * depth
    if isinstance(code, str) or not code.items or len(f"{indent}{code}") <= WIDTH:
        return f"{indent}{code}"
    items = [laid_out(around("", item, ","), depth + 1) for item in code.items]
    return "\n".join([indent + code.opening, *items, indent + code.closing])


def is_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not iskeyword(name)


def quoted(text: str) -> str:
    written = repr(str(text))
    return written if '"' in text else f'"{written[1:-1]}"'


def docstring(text: str, depth: int, *, reflow: bool = False) -> str:
    """Return `text` as an indented docstring. With `reflow`, it becomes one wrapped paragraph."""
    indent = "    " * depth
    text = " ".join(text.split()) if reflow else text.strip()
    body = "".join({'"': '\\"', "\n": "\n"}.get(c, repr(c)[1:-1]) for c in text)
    if reflow:
        # A break inside a word could fall inside an escape.
        body = textwrap.fill(body, WIDTH - len(indent) - 6, break_long_words=False)
    closing = '\n"""' if "\n" in body else '"""'
    return textwrap.indent(f'"""{body}{closing}', indent)


def _is_main(module: str) -> bool:
    """Importing a program's main module would run it again, or find another program."""
    return not {"__main__", "__mp_main__"}.isdisjoint(module.split("."))


def module_of(thing: object, module: str, name: str) -> str:
    """Return the module to import `thing` from: a package that exports it, or else its own."""
    parts = module.split(".")
    for candidate in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
        loaded = sys.modules.get(candidate)
        exports = candidate == module or name in getattr(loaded, "__all__", ())
        if exports and not _is_main(candidate) and getattr(loaded, name, None) is thing:
            return candidate
    raise Unwritable


class Names:
    """The identifiers of one scope. None starts with an underscore, and none is given twice."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.taken = {*reserved, *kwlist}

    def claim(self, wanted: str) -> str:
        letters = unicodedata.normalize("NFKC", wanted)  # as Python itself reads a name
        name = "".join(c if f"a{c}".isidentifier() else "_" for c in letters).lstrip("_")
        name = name if name.isidentifier() else f"n_{name}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def claim_all(self, wanted: Iterable[str]) -> dict[str, str]:
        """Claim the valid names first, so that a cleaned name never displaces one."""
        order = sorted(wanted, key=lambda name: not name.isidentifier() or name.startswith("_"))
        return {name: self.claim(name) for name in order}


class Imports:
    """The imports of one file. `reserved` are its other names, which no import may take."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.names = Names(reserved)
        self._local: dict[tuple[str, str], str] = {}

    def add(self, module: str, name: str) -> str:
        if (module, name) not in self._local:
            self._local[module, name] = self.names.claim(name)
        return self._local[module, name]

    def of(self, thing: Any) -> str:
        """Import a class, a `NewType` or a type alias, and return its name in the file."""
        path = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", "")
        outer, dot, inner = path.partition(".")
        module = str(getattr(thing, "__module__", ""))
        found = top = getattr(sys.modules.get(module), outer, None)
        for part in inner.split(".") if dot else ():
            found = getattr(found, part, None)
        if found is not thing:
            raise Unwritable
        if module == "builtins":
            return str(path)
        return self.add(module_of(top, module, outer), outer) + dot + inner

    def used_in(self, words: set[str]) -> list[tuple[str, str, str]]:
        """Return the module, name and local name of each import that is among `words`."""
        return [(*source, local) for source, local in self._local.items() if local in words]


def import_lines(imports: Iterable[tuple[str, str, str]]) -> str:
    """Return the import statements in isort's order, with the standard library first."""
    statements: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for module, name, local in sorted(imports, key=_import_order):
        alias = "" if local == name else f" as {local}"
        statements[module, alias].append(name + alias)
    standard: list[str] = []
    others: list[str] = []
    for (module, _), names in statements.items():
        line = f"from {module} import {', '.join(names)}"
        if len(line) > WIDTH:
            line = f"from {module} import (\n" + "".join(f"    {one},\n" for one in names) + ")"
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        (standard if is_standard else others).append(line)
    return "\n\n".join("\n".join(section) for section in (standard, others) if section)


def _import_order(imported: tuple[str, str, str]) -> tuple[str, int, str]:
    module, name, _ = imported
    kind = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    return module.lower(), kind, name.lower()
