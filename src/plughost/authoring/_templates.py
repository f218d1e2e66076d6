"""Filling in the files in templates/."""

from collections.abc import Mapping
from importlib.resources import files
from string import Template


def render(template: str, values: Mapping[str, str]) -> str:
    file = files(__package__) / "templates" / f"{template}.in"
    return Template(file.read_text(encoding="utf-8")).substitute(values)
