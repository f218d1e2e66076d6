"""The check of the public surface fails on each kind of break, and on nothing else."""

import importlib.util
from itertools import count
from typing import Annotated

import pytest
import typer

from support.public_documents import keys_of
from support.public_interfaces import command_surface
from support.public_names import python_surface
from support.public_surface import breaking_changes, read_surface, write_surface

RELEASED = """
import abc, enum

class Heat(enum.Enum):
    LOW = "low"

class _Gauge:
    def reset(self) -> "_Gauge": ...

class Kiln(Exception):
    def __init__(self):
        self.door = "shut"

    def fire(self, bricks, heat=1): ...

    def gauge(self) -> _Gauge: ...
"""


@pytest.fixture
def changes(tmp_path):
    """What breaks between two surfaces, the first of which goes by way of its file."""

    def changes(released, current):
        write_surface(tmp_path / "surface.txt", released)
        return breaking_changes(read_surface(tmp_path / "surface.txt"), current)

    return changes


@pytest.fixture
def surface_of(tmp_path):
    numbers = count()

    def surface_of(source):
        (file := tmp_path / f"kiln{next(numbers)}.py").write_text(source)
        spec = importlib.util.spec_from_file_location("kiln", file)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        classes = {name: value for name, value in vars(module).items() if name[0].isupper()}
        return python_surface(classes, package="kiln")

    return surface_of


@pytest.mark.parametrize(
    ("old", "new", "reported"),
    [
        ("class Kiln", "class Oven", "Kiln was removed"),
        ("def fire", "def _fire", "Kiln > fire was removed"),
        ("self.door", "self._door", "Kiln > door was removed"),
        ("(Exception)", "", "Kiln is no longer: a BaseException, a Exception"),
        ('"low"', '"cool"', "Heat > LOW is no longer: equal to 'low'"),
        ("def fire", "async def fire", "Kiln > fire is no longer: callable"),
        ("def fire", "@abc.abstractmethod\n    def fire", "Kiln > fire is now required"),
        (", heat=1", "", "Kiln > fire > (heat) was removed"),
        ("heat=1", "heat", "Kiln > fire > (heat) is now required"),
        ("heat=1", "heat=1, *, fuel", "Kiln > fire > (fuel) is now required"),
        ("heat=1", "*, heat=1", "Kiln > fire > (heat) is no longer: at position 1"),
        ("heat=1", "fuel=0, heat=1", "Kiln > fire > (heat) is no longer: at position 1"),
        ("bricks,", "bricks, /,", "Kiln > fire > (bricks) is no longer: by keyword"),
        ("__init__(self", "__init__(self, size", "Kiln > (size) is now required"),
        ("def reset", "def zero", "Kiln > gauge > its result > reset was removed"),
        ("_Gauge", "_Dial", None),
        ("heat=1", "heat=1, fuel=0", None),
        ("bricks,", "bricks=0,", None),
        ("def fire", "def cool(self, hours): ...\n    def fire", None),
        ("class Heat", "class Brick:\n    def __init__(self, clay): ...\nclass Heat", None),
    ],
)
def test_a_change_to_python_code(changes, surface_of, old, new, reported):
    assert old in RELEASED

    found = changes(surface_of(RELEASED), surface_of(RELEASED.replace(old, new)))

    assert found == ([reported] if reported else [])


def test_a_change_to_a_command(changes):
    def released(yes: Annotated[bool, typer.Option("--yes", "-y")] = False, fuel: str = ""): ...

    def wider(
        yes: Annotated[bool, typer.Option("--yes", "-y")] = False, fuel: str = "", heat: int = 1
    ): ...

    def narrower(kiln: str, yes: Annotated[bool, typer.Option("--yes")] = False): ...

    def surface(function):
        program = typer.Typer(add_completion=False)
        program.command()(function)
        return command_surface(program)

    assert changes(surface(released), surface(wider)) == []
    assert changes(surface(released), surface(narrower)) == [
        "command > --fuel was removed",
        "command > --yes is no longer: spelt -y",
        "command > argument 1 is now required",
    ]


def test_a_change_to_a_json_document(changes):
    def surface(**kiln):
        return keys_of([("list", {"kilns": [kiln]})])

    released = surface(name="old", heat=900)

    assert changes(released, surface(name="new", heat=0.5, fuel="gas")) == []
    assert changes(released, surface(title="old", heat="900")) == [
        "json list > kilns > [] > heat is no longer: a number",
        "json list > kilns > [] > name was removed",
    ]
