from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

from plughost._engine.base.failures import record_text, shown
from plughost._engine.base.wording import encodable
from plughost._engine.model import events
from plughost._engine.model.call import Call
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Version
from plughost._engine.model.runtime import Crash, HostContext
from plughost._engine.model.stats import CALLERS_FAULTS, Metrics, error_record
from plughost._engine.telemetry.audit import AuditLog
from plughost._engine.telemetry.hooks import Events
from plughost.contract._errors import ErrorCode, PluginError

# An operation is unknown while the gate keeps its plugin out, which is no failure of its code.
_TURNED_AWAY = (*CALLERS_FAULTS, ErrorCode.UNKNOWN_OPERATION)
_AUDITED_REFUSALS = (ErrorCode.NOT_PERMITTED, ErrorCode.NEEDS_CONFIRMATION)


class Recorder:
    """Decides what of each happening goes to the statistics, the logs and the hooks."""

    def __init__(
        self, context: HostContext, audit_file: Path | None, present: Callable[[Operation], Any]
    ) -> None:
        """`present` gives an operation as hooks see it, in their `plugin` argument."""
        self.audits_reads = False
        """Whether read-only calls go to the audit log too."""
        self._log = context.identity.log
        self._secrets = context.secrets
        self._present = present
        self._audit = AuditLog(audit_file, self._log)
        self.metrics = Metrics()
        self.events = Events(self._log, self._secrets)

    def close(self) -> None:
        self._audit.close()

    def succeeded(self, call: Call, operation: Operation) -> None:
        call.duration = perf_counter() - call.started
        self.metrics.plugins[operation.plugin].current.record(call.duration)
        self.metrics.events[events.EXECUTED] += 1
        if (self.audits_reads or not operation.read_only) and self._audit.path:
            if call.options.reader and call.options.reader.has_left:
                self._audit_call("call", call, ErrorCode.OUTCOME_UNKNOWN, "The reader closed it.")
            else:
                self._audit_call("call", call, None, None)

    def failed(self, call: Call, error: PluginError) -> None:
        call.duration = perf_counter() - call.started
        operation, code, text = call.operation, error.code, record_text(error)
        record = error_record(
            call.plugin, text, operation=call.name, code=code, correlation_id=call.correlation_id
        )
        is_off = operation is not None and not operation.handler.available
        refused = code in _TURNED_AWAY or (is_off and code == ErrorCode.PLUGIN_UNAVAILABLE)
        self.metrics.record_failure(call.duration, record, refused=refused)
        if operation is None:
            if call.options.parent:
                self._audit_call("refusal", call, code, text)
            return
        self.metrics.events[events.FAILED] += 1
        if code in _AUDITED_REFUSALS:
            self._audit_call("refusal", call, code, text)
        elif self.audits_reads or not operation.read_only:
            self._audit_call("call", call, code, text)

    def interrupted(self, call: Call) -> None:
        operation = call.operation if call.in_flight is not None else None
        if operation and (self.audits_reads or not operation.read_only):
            call.duration = perf_counter() - call.started
            self._audit_call("call", call, ErrorCode.OUTCOME_UNKNOWN, "The caller cancelled it.")

    def loaded(self, version: Version) -> None:
        number = version.manifest.version if version.manifest else None
        self._audit.write("load", version.name, {"ok": True, "version": number})

    def crashed(self, plugin: str, crash: Crash) -> None:
        stats = self.metrics.plugins[plugin]
        stats.crashes += 1
        stats.last_crash = cause = self._secrets.mask(crash.cause)
        if crash.while_idle:
            message = f"The worker of {plugin!r} died between calls: {cause}."
            self.report("crash", plugin, PluginError(message, "The next call gets a fresh one."))
            self.metrics.errors.append(
                error_record(plugin, message, code=ErrorCode.PLUGIN_UNAVAILABLE.value)
            )

    def refused_host(self, plugin: str, host: str, message: str) -> None:
        host, message = self._secrets.mask(host), self._secrets.mask(message)
        self._log.warning("%r: %s", plugin, message)
        self._audit.write("refusal", plugin, {"ok": False, "host": host, "error": message})

    def report(self, event: str, plugin: str, error: PluginError) -> PluginError:
        """Log and audit a failure that is no call's, and return it fit to show."""
        error = shown(error, self._secrets)
        self._log.warning("%s", error, extra={"failed_plugin": plugin})
        self._audit.write(event, plugin, {"ok": False, "error": error.message})
        return error

    async def announce_call(self, call: Call, result: Any) -> None:
        await self.events.emit(events.CALL_FINISHED, call=call)
        event = events.FAILED if call.error else events.EXECUTED
        if call.operation and event in self.events.hooks:
            outcome = {"error": call.error.message} if call.error else {"result": result}
            await self.events.emit(event, plugin=self._present(call.operation), **outcome)

    async def announce_added(self, version: Version) -> None:
        for operation in version.offered:
            await self.announce(events.REGISTERED, plugin=self._present(operation))

    async def announce_removed(self, version: Version) -> None:
        for operation in version.offered:
            await self.announce(events.UNREGISTERED, plugin_name=operation.name)

    async def announce(self, event: str, /, **details: Any) -> None:
        self.metrics.events[event] += 1
        await self.events.emit(event, **details)

    def _audit_call(self, event: str, call: Call, code: str | None, text: str | None) -> None:
        context = call.options.context
        details = {
            "operation": call.name,
            "ok": code is None,
            "code": code,
            "error": text,
            "correlation_id": call.correlation_id,
            "duration_ms": call.duration_ms,
            "user": encodable(str(context.user_id)) if context and context.user_id else None,
        }
        if parent := call.options.parent:
            details |= {"caller": parent.plugin, "parent": parent.correlation_id}
        self._audit.write(event, call.plugin, details)
