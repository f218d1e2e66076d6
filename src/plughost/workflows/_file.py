"""Reads a workflow file, and checks its keys and their types."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from plughost._engine.base.faults import unknown_key
from plughost._engine.base.toml_keys import why_not_toml
from plughost._engine.base.wording import clipped, sentences
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

FORMAT_VERSION = 1
MOST_BYTES = 1024 * 1024
MOST_STEPS = 1000
_MOST_PROBLEMS_SHOWN = 20
_STEP_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")

Source = str | os.PathLike[str] | Mapping[str, Any]
"""A TOML file's path, or a mapping with the same keys."""


class WorkflowError(PluginError):
    """This error means that a workflow cannot run. Its code is `invalid_workflow`."""

    code = "invalid_workflow"

    @property
    def problems(self) -> list[str]:
        """This lists every problem that was found, even if the message shows only some."""
        return list(self.data or ())


def refusal(origin: str, problems: Sequence[str]) -> WorkflowError:
    lines = [f"  {problem}" for problem in problems[:_MOST_PROBLEMS_SHOWN]]
    if len(problems) > len(lines):
        lines.append(f"  … and {len(problems) - len(lines)} more.")
    return WorkflowError("\n".join([f"Cannot run {origin}:", *lines]), data=list(problems))


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Expectation(_Table):
    that: str
    message: str = ""


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _as_table(value: Any) -> Any:
    return {"that": value} if isinstance(value, str) else value


class Step(_Table):
    call: str
    description: str = ""
    args: dict[str, Any] = {}
    args_from: dict[str, str] = {}
    needs: Annotated[list[str], BeforeValidator(_as_list)] = []
    expect: Annotated[
        list[Annotated[Expectation, BeforeValidator(_as_table)]], BeforeValidator(_as_list)
    ] = []
    show: str | None = None
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False)


class _Document(_Table):
    version: int
    name: str = ""
    concurrency: int = Field(16, ge=1)
    steps: dict[str, Step]


@dataclass(frozen=True)
class Workflow:
    origin: str
    """The name for it in messages, which is its path if it has one."""
    name: str
    concurrency: int
    steps: dict[str, Step]


def read_workflow(source: Source) -> Workflow:
    if isinstance(source, Mapping):
        origin, name, table = "the workflow", "workflow", dict(source)
    else:
        path = expand_home(source)
        origin, name, table = str(path), path.stem, _read_table(path)
    if problem := _version_problem(table.get("version")) or _steps_problem(table.get("steps")):
        raise refusal(origin, [problem])
    problems = [
        f"The step name {clipped(step, 80)!r} must match {_STEP_NAME.pattern}."
        for step in map(str, table.get("steps", ()))
        if not _STEP_NAME.fullmatch(step)
    ]
    try:
        document = _Document.model_validate(table)
    except ValidationError as error:
        problems += map(_problem, error.errors(include_input=False, include_url=False))
    if problems:
        raise refusal(origin, problems)
    return Workflow(origin, document.name or name, document.concurrency, document.steps)


def _read_table(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) <= MOST_BYTES:
            return tomllib.loads(content.decode("utf-8-sig"))
        problem = f"It is larger than {MOST_BYTES} bytes. Split it into several workflows."
    except OSError as error:
        problem = f"It cannot be read: {error.strerror}. Check the path."
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"It is not UTF-8 (line {line}). Save it as UTF-8."
    except RecursionError:
        problem = "Its values are nested too deeply. Flatten them."
    except ValueError as error:
        problem = f"It is {why_not_toml(error)}"
    raise refusal(str(path), [problem])


def _version_problem(version: object) -> str | None:
    if type(version) is not int or version < 1:
        return f"It must say which format it is in. Begin it with: version = {FORMAT_VERSION}"
    if version > FORMAT_VERSION:
        return f"It has version = {version}, and this release reads {FORMAT_VERSION}. Upgrade."
    return None


def _steps_problem(steps: object) -> str | None:
    if steps is None:
        return None  # validation reports this, along with any misspelt key
    if not isinstance(steps, dict) or not steps:
        return "It needs at least one step, and each is a table of its own: [steps.NAME]."
    if len(steps) > MOST_STEPS:
        return f"It has {len(steps)} steps, and the limit is {MOST_STEPS}. Split it."
    return None


def _problem(detail: ErrorDetails) -> str:
    path, kind = detail["loc"], detail["type"]
    key = clipped("".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path)[1:], 200)
    if kind == "extra_forbidden":
        table = _Document if len(path) == 1 else Step if len(path) == 3 else Expectation
        advice = unknown_key(path, list(table.model_fields)).advice
        return sentences(f"{key} is not a known key.", advice)
    if kind == "missing":
        return f"{key} is missing."
    if kind in ("model_type", "dict_type"):
        return f"{key} must be a table."
    return f"{key} {detail['msg'].replace('Input should', 'must', 1)}."
