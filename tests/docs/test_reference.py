"""The API reference lists every public name, and has a description to show for each member."""

import pkgutil
import re

import griffe
import pytest

from support.public_names import exported, python_surface
from support.public_surface import STEP
from support.world import REPOSITORY

PAGES = sorted((REPOSITORY / "docs/reference/api").glob("*.md"))
LISTED = [
    name
    for page in PAGES
    for name in re.findall(r"^::: (\S+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
]
PUBLIC = sorted(exported().keys() - {"plughost.__version__"})


@pytest.fixture(scope="module")
def package():
    """The source as mkdocstrings reads it. At run time, an attribute has no docstring."""
    return griffe.load("plughost", search_paths=[REPOSITORY / "src"], docstring_parser="google")


def described_in_sections(cls):
    """The names under `Attributes:` or `Args:` in the docstrings of a class and its bases."""
    owners = [one for base in (cls, *cls.mro()) for one in (base, base.members.get("__init__"))]
    return {
        entry.name
        for owner in owners
        if owner is not None and owner.docstring
        for section in owner.docstring.parse(warnings=False)
        if section.kind.value in ("attributes", "parameters")
        for entry in section.value
    }


def is_described(cls, member):
    """An override may rely on the docstring of the member that it overrides."""
    versions = (base.members.get(member) for base in (cls, *cls.mro()))
    has_docstring = any(one is not None and one.has_docstring for one in versions)
    return has_docstring or member in described_in_sections(cls)


def test_each_public_name_is_listed_once():
    assert [name for name in PUBLIC if LISTED.count(name) != 1] == []


def test_each_listed_name_and_each_of_its_members_is_described(package):
    # The pages also list classes that have no public name, such as that of `api.registry`.
    values = {name: pkgutil.resolve_name(name) for name in LISTED}
    lacking = set()
    for subject in python_surface(values):
        name, *steps = subject.split(STEP)
        found = package[name.removeprefix("plughost.")]
        if not steps and not found.has_docstring:
            lacking.add(name)
        is_member = found.is_class and len(steps) == 1 and not steps[0].startswith(("(", "_"))
        if is_member and not is_described(found, steps[0]):
            lacking.add(f"{name}.{steps[0]}")
    assert not lacking, f"These need a docstring: {', '.join(sorted(lacking))}"
