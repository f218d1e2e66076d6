"""`run WORKFLOW.toml STEP.KEY=VALUE`: arguments that the user gives a workflow's steps."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from plughost._batches.named_files import NamedFiles
from plughost._engine.base.wording import clipped, did_you_mean, listed, sentences
from plughost.cli._call_arguments import typed_value
from plughost.contract._errors import PluginValidationError
from plughost.sdk._workbench import Workbench
from plughost.workflows._file import Workflow


def with_arguments(
    workflow: Workflow, pairs: Mapping[str, str], workbench: Workbench, folder: Path
) -> Workflow:
    """Return the workflow with these arguments in place of those that its file gives."""
    host, steps = workbench._host, dict(workflow.steps)
    most_bytes = host.settings.limits.input_bytes
    for target, text in pairs.items():
        name, _, key = target.partition(".")
        if name not in steps or not key:
            raise PluginValidationError(
                f"{clipped(target, 80)!r} does not name a step and one of its parameters.",
                sentences(
                    "Write STEP.KEY=VALUE.",
                    (key and did_you_mean(name, steps)) or f"The steps are {listed(steps)}.",
                ),
            )
        step = steps[name]
        operation = workbench._loop.run(host.find(step.call))
        schema = operation.input_schema if operation else {}
        value = typed_value(key, text, schema, NamedFiles(folder, most_bytes), most_bytes)
        args_from = {other: one for other, one in step.args_from.items() if other != key}
        changes = {"args": step.args | {key: value}, "args_from": args_from}
        steps[name] = step.model_copy(update=changes)
    return replace(workflow, steps=steps)
