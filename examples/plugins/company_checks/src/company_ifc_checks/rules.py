"""The rules that a file must meet before it is submitted."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import PureWindowsPath

from pydantic import BaseModel, ConfigDict

from company_ifc_checks.header import Header


class Check(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    rule: str
    passed: bool
    expected: str
    found: str


class Report(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    passed: bool
    failed: list[str]
    checks: list[Check]


def check_header(header: Header, file_name: str, schemas: Sequence[str]) -> Report:
    accepted = {schema.upper() for schema in schemas}
    checks = [
        Check(
            rule="schema",
            passed=bool(header.schemas) and accepted.issuperset(map(str.upper, header.schemas)),
            expected=" or ".join(schemas),
            found=", ".join(header.schemas),
        ),
        _filled("view_definition", "a model view", ", ".join(header.view_definitions)),
        Check(
            rule="file_name",
            # Many exporters write the whole path, and this class splits at both kinds of slash.
            passed=PureWindowsPath(header.name).name.casefold() == file_name.casefold(),
            expected=file_name,
            found=header.name,
        ),
        Check(
            rule="time_stamp",
            passed=_is_time_stamp(header.time_stamp),
            expected="an ISO 8601 date and time",
            found=header.time_stamp,
        ),
        _filled("organization", "who is submitting it", ", ".join(header.organizations)),
        _filled("originating_system", "the authoring tool", header.originating_system),
    ]
    failed = [check.rule for check in checks if not check.passed]
    return Report(passed=not failed, failed=failed, checks=checks)


def _filled(rule: str, expected: str, found: str) -> Check:
    return Check(rule=rule, passed=bool(found), expected=expected, found=found)


def _is_time_stamp(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return "T" in text
