"""Checks a whole workflow against the registry, before any of it runs."""

import json
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic_core import to_json

from plughost._batches.named_files import holds_path
from plughost._engine.base.faults import unknown_key
from plughost._engine.base.json_input import parse_json
from plughost._engine.base.json_schema import Schema, member_schema, unknown_keys
from plughost._engine.base.wording import clipped, did_you_mean, listed, sentences
from plughost._engine.host import Host
from plughost._engine.model.files import file_as_json
from plughost.contract._errors import ErrorCode, PluginError
from plughost.workflows._expressions import LITERALS, Expression, ExpressionError, Path
from plughost.workflows._file import Step, Workflow, refusal
from plughost.workflows._outputs import missing_key


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    args: dict[str, Any]
    args_from: dict[str, Expression]
    expect: list[tuple[Expression, str]]
    """Each expectation, with its message."""
    show: Expression | None
    needs: list[str]
    """The steps that it names in `needs`, or reads from."""


def plan(workflow: Workflow, host: Host) -> dict[str, PlannedStep]:
    """Return the steps ready to run, or raise a `WorkflowError` that lists every problem."""
    problems: list[str] = []
    steps = {name: _StepPlanner(name, workflow, host, problems).plan() for name in workflow.steps}
    try:
        TopologicalSorter({name: step.needs for name, step in steps.items()}).prepare()
    except CycleError as error:
        circle = clipped(" -> ".join(reversed(error.args[1])), 500)
        problems.append(f"These steps wait for each other, so none can start: {circle}.")
    if problems:
        raise refusal(workflow.origin, [host.secrets.mask(one) for one in dict.fromkeys(problems)])
    return steps


class _StepPlanner:
    def __init__(self, name: str, workflow: Workflow, host: Host, problems: list[str]) -> None:
        self._name = name
        self._step = workflow.steps[name]
        self._steps = workflow.steps
        self._host = host
        self._problems = problems
        self._needs: dict[str, None] = {}

    def plan(self) -> PlannedStep:
        step = self._step
        self._check_operation()
        for name in step.needs:
            self._need("needs", name)
        args_from = {
            name: expression
            for name, text in step.args_from.items()
            if (expression := self._compile(f"args_from.{name}", text, has_data=False))
        }
        expect = [
            (expression, expectation.message)
            for index, expectation in enumerate(step.expect)
            if (expression := self._compile(f"expect[{index}]", expectation.that))
        ]
        show = None if step.show is None else self._compile("show", step.show)
        return PlannedStep(step, self._literals(), args_from, expect, show, list(self._needs))

    def _report(self, key: str, *problem: str) -> None:
        self._problems.append(sentences(f"steps.{self._name}.{clipped(key, 100)}:", *problem))

    def _check_operation(self) -> None:
        try:
            operation = self._host.operation(self._step.call)
        except PluginError as error:
            self._report("call", error.message, error.hint)
            return
        if not operation.read_only:
            is_mcp_tool = self._host.settings.plugin(operation.plugin).mcp
            declaration = "readOnlyHint" if is_mcp_tool else "read_only=True"
            self._report(
                "call",
                f"{operation.name!r} is not read-only, and a workflow may have no side effects.",
                f"If it has none, its author can declare {declaration}.",
            )
        self._check_argument_names(operation.input_schema)

    def _check_argument_names(self, schema: Schema) -> None:
        step, known = self._step, list(schema.get("properties", ()))
        for table, names in (("args", step.args), ("args_from", step.args_from)):
            for name in unknown_keys(names, schema):
                advice = unknown_key((name,), known).advice
                self._report(f"{table}.{name}", f"{step.call!r} has no such argument.", advice)
        for name in step.args_from:
            if name in step.args:
                self._report(f"args_from.{name}", "It is in args too. Keep one of them.")
        given = step.args.keys() | step.args_from.keys()
        if lacking := [name for name in schema.get("required", ()) if name not in given]:
            files = [key for key in lacking if holds_path("", member_schema(schema, key), schema)]
            advice = self._how_to_give(files[0]) if files else ""
            self._report("args", f"{step.call!r} requires {listed(map(repr, lacking))}.", advice)

    def _check_files(self, args: dict[str, Any]) -> None:
        operation = self._host.registry.get(self._step.call)
        if operation is None or not operation.takes_files:
            return
        schema = operation.input_schema
        for name, value in args.items():
            if holds_path(value, member_schema(schema, name), schema):
                problem = "It takes a file, and no path in a workflow is opened."
                self._report(f"args.{name}", problem, self._how_to_give(name))

    def _how_to_give(self, name: str) -> str:
        return f"Take it from a step with args_from, or pass {self._name}.{name}=@PATH to run."

    def _literals(self) -> dict[str, Any]:
        """Return the literal arguments as JSON data, with TOML's dates and times as text."""
        try:
            text = to_json(self._step.args, fallback=file_as_json)
            args: dict[str, Any] = parse_json(text, self._host.settings.limits.input_bytes)
        except (PluginError, ValueError) as error:
            unfit = "They must be JSON data within the limits on nesting, with no nan or inf."
            too_large = isinstance(error, PluginError) and error.code == ErrorCode.INPUT_TOO_LARGE
            self._report("args", str(error) if too_large else unfit)
            return {}
        self._check_files(args)
        return args

    def _need(self, key: str, name: str) -> bool:
        if name == self._name:
            self._report(key, "A step cannot wait for itself. Its own result is called data.")
        elif name not in self._steps:
            advice = did_you_mean(name, self._steps) or f"The steps are {listed(self._steps)}."
            self._report(key, f"There is no step named {clipped(name, 80)!r}.", advice)
        else:
            self._needs[name] = None
        return name in self._needs

    def _compile(self, key: str, text: str, *, has_data: bool = True) -> Expression | None:
        try:
            expression = Expression(text)
        except ExpressionError as error:
            hyphenated = [name for name in self._steps if "-" in name and f".{name}" in text]
            advice = [f"Quote a name with a hyphen: steps.{json.dumps(n)}." for n in hyphenated[:1]]
            self._report(key, str(error), *advice)
            return None
        for path in expression.reads:
            self._check_read(key, path, has_data)
        return expression

    def _check_read(self, key: str, path: Path, has_data: bool) -> None:
        match path:
            case ("data", *_) if has_data:
                self._check_keys(key, self._step, path, 1, has_data)
            case ("steps", str(name), *_):
                if self._need(key, name):
                    self._check_keys(key, self._steps[name], path, 2, has_data)
            case _:
                roots = "data or steps.NAME" if has_data else "steps.NAME"
                found = clipped(path[0], 80) if path and path[0] else "@"
                self._report(key, f"A value begins with {roots}, not with just {found}.", LITERALS)

    def _check_keys(self, key: str, source: Step, path: Path, start: int, has_sizes: bool) -> None:
        operation = self._host.registry.get(source.call)
        schema = operation.output_schema if operation else None
        if schema and (problem := missing_key(schema, path, start, has_sizes)):
            self._report(key, problem)
