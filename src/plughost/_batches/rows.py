"""One row of a batch, and the call that is made for it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from plughost._engine.base.explaining import outline
from plughost._engine.base.failures import host_error
from plughost._engine.base.json_input import Arguments, read_arguments
from plughost._engine.base.secrets import settings_path
from plughost._engine.base.threads import in_thread
from plughost._engine.base.toml_keys import dotted
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._paths import expand_home

Row = tuple[int, Arguments | PluginError]
"""A row's line number, from 1, and its arguments or the error that reading it gave."""


@dataclass(frozen=True)
class Job:
    """What is done with every row."""

    operation: str
    options: CallOptions
    concurrency: int
    open_field: str | None
    folder: str
    """Where a relative path in `open_field` starts, even if a plugin changes the working folder."""
    resumable: bool
    """If the plugin cannot run, a resumable batch stops. Any other fails its remaining rows."""


class RowCaller:
    def __init__(self, host: Host, job: Job, open_session: Callable[[str], Any]) -> None:
        self.host = host
        self.job = job
        self._options = replace(job.options, tell_start=True)
        self.options_without_backoff = replace(self._options, skip_backoff=True)
        self.gave_up = False
        self._has_given_up = lambda: self.gave_up
        self._open_session = open_session

    async def call(
        self, line: int, arguments: Arguments | PluginError, *, skip_backoff: bool
    ) -> Envelope:
        """Call the operation for one row. Await this only in a task that does nothing else."""
        if isinstance(arguments, PluginError):
            return self.refuse(line, arguments)
        job = self.job
        options = self.options_without_backoff if skip_backoff else self._options
        if job.open_field is not None:
            try:
                arguments, session = await self._with_document(arguments, job.open_field)
            except PluginError as error:
                return self.refuse(line, error)
            options = replace(options, session=session)
        envelope = await self.host.call(job.operation, arguments, options, self._has_given_up)
        return _numbered(envelope, line)

    def refuse(self, line: int, error: PluginError, *, started: bool = False) -> Envelope:
        envelope = self.host.refuse(self.job.operation, error)
        envelope.meta["started"] = started
        return _numbered(envelope, line)

    async def _with_document(self, row: Arguments, field: str) -> tuple[dict[str, Any], Any]:
        arguments = read_arguments(row, self.host.settings.limits.input_bytes)
        operation = self.host.registry.get(self.job.operation)
        is_parameter = operation and field in operation.input_schema.get("properties", ())
        path = arguments.get(field) if is_parameter else arguments.pop(field, None)
        if not path or not isinstance(path, str | Path):
            raise host_error(
                ErrorCode.INVALID_ARGUMENTS,
                f"The row has no path in {field!r}.",
                "Give each row the path of its document.",
            )
        path = os.path.join(self.job.folder, expand_home(path))
        try:
            if operation:
                self._require_readable(operation.plugin, path)
            return arguments, await in_thread(self._open_session, path)
        except (OSError, ValueError) as error:
            record = f"The row's document cannot be opened: {outline(error)}"
            raise host_error(ErrorCode.INVALID_ARGUMENTS, str(error), record=record) from None

    def _require_readable(self, plugin: str, path: str) -> None:
        """Explain a path outside the sandbox, which the kernel would refuse anyway."""
        settings, home = self.host.settings.plugin(plugin), self.host.home
        if settings.isolation != "sandbox" or home is None:
            return
        document = Path(os.path.realpath(path))
        readable = (
            os.path.realpath(settings_path(one, home.folders.config)) for one in settings.read
        )
        if not any(document.is_relative_to(folder) for folder in readable):
            outside = f"lies outside the paths that the sandboxed plugin {plugin!r} may read."
            setting, folder = dotted(("plugin", plugin, "read")), str(document.parent)
            allow = self.host.identity.command("plugins", "allow", plugin, "--read", folder)
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"{document} {outside}",
                f"It needs file_read, and the folder in {setting}: {allow}",
                record=f"The row's document {outside}",
            )


def renumber(envelope: Envelope, number: int, unit: str) -> Envelope:
    """Change the line or item number in a row's envelope."""
    envelope.meta["line"] = number
    if error := envelope.error:
        message = re.sub(r"^At \w+ \d+", f"At {unit} {number}", error.message)
        envelope.error = replace(error, message=message)
    return envelope


def _numbered(envelope: Envelope, line: int) -> Envelope:
    envelope.meta["line"] = line
    if error := envelope.error:
        envelope.error = replace(error, message=f"At line {line}: {error.message}")
    return envelope
