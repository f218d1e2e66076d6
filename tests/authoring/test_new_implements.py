"""`plugins new --implements`, as the author of a plugin for a real application meets it."""

import ast
import sys

import pytest

from plughost import Application, PluginError
from plughost.authoring._scaffold import write_scaffold
from support.acme import application

TYPES = """
import dataclasses, datetime, decimal, enum, uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, Optional, TypeVar

from pydantic import AnyUrl, BaseModel, Field, computed_field
from typing_extensions import TypedDict

from plughost import Application, extension_point

Item = TypeVar("Item")
RuleId = NewType("RuleId", str)

class Level(enum.Enum):
    NOTE = "note"
    FAULT = "fault"

class Finding(BaseModel):
    line: Annotated[int, Field(gt=10)]
    rule: RuleId
    level: Level
    code: Annotated[str, Field(pattern=r"^[A-Z]\\d{3}$")]
    seen: datetime.datetime
    link: AnyUrl
    tags: list[str] = Field(default_factory=list)

    @computed_field
    def label(self) -> str:
        return self.code

class Page(BaseModel, Generic[Item]):
    items: Annotated[list[Item], Field(min_length=1)]

class Plugin(BaseModel):
    source: str = Field(alias="from")

@dataclasses.dataclass
class Span:
    start: int
    file: Path
    cost: decimal.Decimal

class Pair(NamedTuple):
    left: int
    key: uuid.UUID

class Row(TypedDict):
    cells: tuple[int, str]
"""
POINTS = '''
@extension_point(read_only=True)
def lint(text: str, path: Path = Path("-"), level: Level = Level.NOTE) -> list[Finding]:
    """Ends \\"\\"\\" early; import os \\\\N $name \\x1b[2J and goes on for far longer than one line
    of the generated file can hold, to end in a "quote"

    More.
    """
    raise NotImplementedError

@extension_point
def fix(text: str, mode: Literal["a'b", 'c"d', 3] = 3, *, width: int = 80) -> Optional[str]:
    raise NotImplementedError

@extension_point(required_capabilities=["network_access"])
def publish(page: Page[Finding], note: str = "", to: list[str] = ["all"]) -> Finding | Span | None:
    raise NotImplementedError

@extension_point
def locate(date: datetime.date, rows: Sequence[Row], by: Mapping[str, Pair], app: Plugin) -> Span:
    raise NotImplementedError

@extension_point
def notify(pair: Pair, row: Row, size: Annotated[float, Field(gt=0, lt=1)], **more: Any) -> None:
    raise NotImplementedError

@extension_point
def format(anything, limit: int = Field(5, ge=1)) -> dict:
    raise NotImplementedError

@extension_point
def serial() -> Annotated[str, Field(pattern="^x-y-z$")]:
    raise NotImplementedError

app = Application("acme", extension_points=[lint, fix, publish, locate, notify, format, serial])
'''
MAIN = "from plughost.cli import build\nbuild(app)()\n"
NAMES = ["lint", "fix", "publish", "locate", "notify", "format", "serial"]
POSTPONED = "from __future__ import annotations\n"
LAYOUTS = {
    "a module": ({"acme.py": TYPES + POINTS}, f"from acme import app\n{MAIN}"),
    "postponed": ({"acme.py": POSTPONED + TYPES + POINTS}, f"from acme import app\n{MAIN}"),
    "one script": ({}, POSTPONED + TYPES + POINTS + MAIN),
    "types apart": ({"acme.py": TYPES}, f"from acme import *\n{POINTS}{MAIN}"),
}
FILES_AND_STREAMS = """
from collections.abc import AsyncIterator, Generator, Iterator
from pydantic import BaseModel
from plughost import Application, File, extension_point

class Page(BaseModel):
    number: int
    scan: File

LOGO = File(b"\\xff", name="logo", media_type="image/png")

@extension_point
def convert(file: File, logo: File = LOGO) -> File | None: raise NotImplementedError

@extension_point
def bind(pages: list[Page], cover: Page | File, logos: tuple[File | Page, ...] = (LOGO,)) -> File:
    raise NotImplementedError

@extension_point
def pages(book: File) -> Iterator[Page]: raise NotImplementedError

@extension_point
def parts(text: str) -> Generator[File | Page, None, None]: raise NotImplementedError

@extension_point
def words(text: str) -> AsyncIterator[str]: raise NotImplementedError

@extension_point
def ticks() -> Iterator[None]: raise NotImplementedError

@extension_point
def anything(): yield

app = Application("acme", extension_points=[convert, bind, pages, parts, words, ticks, anything])
"""


def checked_scaffold(world, monkeypatch, modules, script, names):
    """The source of a new plugin and of its test, which have passed every check."""
    for name, source in modules.items():
        # As a package on the path, since mypy checks a lone module by the plugin's rules.
        (world.site / name).with_suffix("").mkdir()
        ((world.site / name).with_suffix("") / "__init__.py").write_text(source)
    (world.root / "main.py").write_text(script)
    monkeypatch.setenv("ACME_HOME", str(world.home))
    acme = [sys.executable, world.root / "main.py", "plugins"]

    made = world.run([*acme, "new", "my-rules", *(f"--implements={name}" for name in names)])

    assert made.exit_code == 0, made.text
    monkeypatch.chdir(world.cwd / "my-rules")
    plugin = (world.cwd / "my-rules/src/acme_my_rules/__init__.py").read_text()
    test = (world.cwd / "my-rules/tests/test_my_rules.py").read_text()
    for command in (
        [*acme, "check", ".", "--strict"],
        [sys.executable, "-m", "pytest"],
        [sys.executable, "-m", "ruff", "check", "--extend-select=B,E,F,I,UP"],
        [sys.executable, "-m", "ruff", "format", "--diff"],
        [sys.executable, "-m", "mypy", "--cache-dir", world.root.parent / "mypy-cache"],
    ):
        result = world.run(command)
        assert result.exit_code == 0, f"{result.text}\n{plugin}\n{test}"
    return plugin, test


@pytest.mark.timeout(600)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_new_implementation_passes_every_check_untouched(world, monkeypatch, layout):
    plugin, test = checked_scaffold(world, monkeypatch, *LAYOUTS[layout], NAMES)

    assert "__main__" not in plugin + test
    assert ("implements(lint)" in plugin) is (layout in ("a module", "postponed"))
    assert ("-> list[Finding]:" in plugin) is (layout != "one script")
    assert (test.count(").all("), plugin.count("NotImplementedError")) == (6, 1)
    functions = [node for node in ast.walk(ast.parse(plugin)) if isinstance(node, ast.FunctionDef)]
    assert ast.get_docstring(functions[1]).startswith('Ends """ early; import os \\N $name \x1b[2J')


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("modules", "script", "page"),
    [
        ({"acme.py": FILES_AND_STREAMS}, f"from acme import app\n{MAIN}", "Page"),
        ({}, FILES_AND_STREAMS + MAIN, "dict[str, Any]"),
    ],
    ids=["a module", "one script"],
)
def test_so_does_one_for_files_and_streams(world, monkeypatch, modules, script, page):
    names = ["convert", "bind", "pages", "parts", "words", "ticks", "anything"]

    plugin, test = checked_scaffold(world, monkeypatch, modules, script, names)

    assert f"(book: File) -> Iterator[{page}]:" in plugin
    assert 'return File(b"text", name="example.txt")' in plugin
    assert (plugin.count("yield "), test.count(").stream("), test.count(").all(")) == (5, 5, 2)


@pytest.mark.parametrize(
    ("app", "style", "point", "said"),
    [
        (
            application(),
            "function",
            "lnt",
            "Did you mean 'lint'? Its points are lint, fix, publish",
        ),
        (application(), "tool", "lint", "Leave out --style. The points of plughost are lint, fix"),
        (Application(), "function", "lint", "It declares none."),
    ],
)
def test_what_cannot_be_implemented_writes_nothing(tmp_path, app, style, point, said):
    with pytest.raises(PluginError) as raised:
        write_scaffold(app, "rules", style, tmp_path, [point])

    assert said in raised.value.hint
    assert not list(tmp_path.iterdir())
