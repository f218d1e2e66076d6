"""What the header of an IFC file says."""

import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from company_ifc_checks.step import StepError, Value, header_entities

MOST_HEADER_CHARACTERS = 1_000_000


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    schemas: list[str]
    view_definitions: list[str]
    description: list[str]
    name: str
    time_stamp: str
    authors: list[str]
    organizations: list[str]
    preprocessor_version: str
    originating_system: str
    authorization: str


def read_header(path: Path) -> Header:
    # A stray byte is an error only if it lies in the header, so it is carried along until then.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        entities = header_entities(file.read(MOST_HEADER_CHARACTERS))

    def fields(entity: str, count: int) -> list[Value]:
        if entity not in entities:
            raise StepError(f"{entity} is missing")
        if len(entities[entity]) != count:
            raise StepError(f"{entity} has {len(entities[entity])} fields, not {count}")
        return entities[entity]

    description = _texts(fields("FILE_DESCRIPTION", 2)[0])
    name, time, authors, organizations, preprocessor, system, authorization = fields("FILE_NAME", 7)
    return Header(
        schemas=_texts(fields("FILE_SCHEMA", 1)),
        view_definitions=_view_definitions(description),
        description=description,
        name=_text(name),
        time_stamp=_text(time),
        authors=_texts(authors),
        organizations=_texts(organizations),
        preprocessor_version=_text(preprocessor),
        originating_system=_text(system),
        authorization=_text(authorization),
    )


def _view_definitions(description: list[str]) -> list[str]:
    lists = re.findall(r"ViewDefinition\s*\[([^][]*)\]", " ".join(description))
    return [view.strip() for view in ",".join(lists).split(",") if view.strip()]


def _texts(value: Value) -> list[str]:
    """Exporters leave a field blank in several ways: `$`, `''`, `()` and `('')`."""
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if value and value.strip() else []


def _text(value: Value) -> str:
    return ", ".join(_texts(value))
