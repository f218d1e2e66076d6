import asyncio
from dataclasses import replace
from time import perf_counter
from typing import Any

from plughost._engine.base.wording import clipped, listed, sentences
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost.contract._context import ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode
from plughost.workflows._contents import FileRedactor
from plughost.workflows._expressions import Expression, ExpressionError
from plughost.workflows._file import Workflow
from plughost.workflows._plan import PlannedStep, plan
from plughost.workflows._report import WorkflowReport
from plughost.workflows._step_result import StepResult, StepStatus, as_json

_MOST_VALUE_CHARACTERS = 200
_MOST_PROBLEM_CHARACTERS = 2000
_CANNOT_ASK = (
    "A workflow has nobody to ask. Call it by itself, or, if the plugin's setting confirm lists "
    "it, take it out of that list."
)


class Run:
    """One run of a workflow. Each step starts as soon as those that it needs have passed."""

    def __init__(self, workflow: Workflow, host: Host, context: ExecutionContext | None) -> None:
        self._name = workflow.name
        self._steps = plan(workflow, host)
        self._host = host
        self._context = context
        self._slots = asyncio.Semaphore(workflow.concurrency)
        self._results: dict[str, asyncio.Future[StepResult]] = {}
        self._redactor = FileRedactor()
        self._readable: dict[str, Any] = {}
        """Each step's data, as `expect` and `show` see it."""

    async def report(self) -> WorkflowReport:
        started = perf_counter()
        loop = asyncio.get_running_loop()
        self._results = {name: loop.create_future() for name in self._steps}
        async with asyncio.TaskGroup() as group:
            for name in self._steps:
                group.create_task(self._run_step(name))
        steps = {name: result.result() for name, result in self._results.items()}
        return WorkflowReport(self._name, steps, round((perf_counter() - started) * 1000, 3))

    async def _run_step(self, name: str) -> None:
        result = await self._perform(name, self._steps[name])
        masked = map(self._host.secrets.mask, map(self._redactor.redact, result.problems))
        problems = tuple(clipped(one, _MOST_PROBLEM_CHARACTERS) for one in masked)
        self._results[name].set_result(replace(result, problems=problems))

    async def _perform(self, name: str, planned: PlannedStep) -> StepResult:
        result = StepResult(name, planned.step.call, planned.step.description, "passed")
        earlier = [await self._results[need] for need in planned.needs]
        if unmet := [step.name for step in earlier if not step.ok]:
            reason = f"It needs {listed(unmet)}, which did not pass."
            return replace(result, status="skipped", problems=(reason,))

        scope: dict[str, Any] = {"steps": {step.name: step.data for step in earlier}}
        try:
            computed = {key: one.evaluate(scope) for key, one in planned.args_from.items()}
        except ExpressionError as error:
            return replace(result, status="error", problems=(str(error),))

        envelope = await self._call(planned, planned.args | computed)
        result = replace(result, envelope=envelope)
        if failure := envelope.error:
            is_unasked = failure.code == ErrorCode.NEEDS_CONFIRMATION
            hint = _CANNOT_ASK if is_unasked and not self._host.options.confirm else failure.hint
            problem = sentences(f"{failure.code}:", failure.message, hint)
            return replace(result, status="error", problems=(problem,))
        data = self._readable[name] = self._redactor.readable(envelope)
        steps = {need: self._readable[need] for need in planned.needs}
        return self._evaluate(result, planned, {"steps": steps, "data": data})

    async def _call(self, planned: PlannedStep, arguments: dict[str, Any]) -> Envelope:
        step = planned.step
        # Check read-only again: the plan used the catalog, and the loaded plugin may differ.
        options = CallOptions(context=self._context, timeout=step.timeout, read_only=True)
        async with self._slots:
            return await self._host.call_in_task(step.call, as_json(arguments), options)

    def _evaluate(
        self, result: StepResult, planned: PlannedStep, scope: dict[str, Any]
    ) -> StepResult:
        problems = []
        for expression, message in planned.expect:
            try:
                if (value := expression.evaluate(scope)) is not True:
                    problems.append(sentences(message, self._unmet(expression, value, scope)))
            except ExpressionError as error:
                problems.append(sentences(message, str(error)))
        try:
            shown = self._redactor.redact(planned.show.evaluate(scope)) if planned.show else None
        except ExpressionError as error:
            return replace(result, status="error", problems=(*problems, str(error)))
        status: StepStatus = "failed" if problems else "passed"
        return replace(result, status=status, problems=tuple(problems), shown=shown)

    def _unmet(self, expression: Expression, value: Any, scope: dict[str, Any]) -> str:
        found = [f"{name} is {self._brief(read)}" for name, read in expression.inputs(scope)]
        if value is not False:
            found.insert(0, f"it gave {self._brief(value)} instead of true or false")
        return f"Expected {expression.text}, but {'; '.join(found) or 'it is false'}."

    def _brief(self, value: Any) -> str:
        # Mask before clipping, because half of a secret would not be recognised.
        text = as_json(self._redactor.redact(value))
        return clipped(self._host.secrets.mask(text), _MOST_VALUE_CHARACTERS)
