from collections.abc import Callable
from typing import Any

from plughost._engine.base.failures import without_arguments
from plughost._engine.base.wording import encodable
from plughost._engine.model.call import Call
from plughost._engine.model.operation import Operation
from plughost._engine.model.stats import Metrics, error_record
from plughost._engine.telemetry import events
from plughost._engine.telemetry.audit import AuditLog
from plughost.contract._errors import ErrorCode, PluginError

_REFUSALS = (ErrorCode.NOT_PERMITTED, ErrorCode.NEEDS_CONFIRMATION)


class Recorder:
    """Decides what of each happening goes to the metrics, the audit log and the hooks."""

    def __init__(self, metrics: Metrics, audit: AuditLog, bus: events.Events) -> None:
        self.metrics = metrics
        self.audit = audit
        self.bus = bus
        self.present: Callable[[Operation], Any] = lambda operation: operation
        """How an operation is shown to hooks, as their `plugin` argument."""

    def succeeded(self, call: Call, operation: Operation) -> None:
        self.metrics.plugins[operation.plugin].record(call.duration)
        self.metrics.events[events.EXECUTED] += 1
        if not operation.read_only:
            self._audit("call", call, None, None)

    def failed(self, call: Call, error: PluginError, arguments: Any) -> None:
        message = error.message if error.fields else without_arguments(error.message, arguments)
        details = {
            "operation": call.name,
            "code": error.code,
            "correlation_id": call.correlation_id,
        }
        self.metrics.record_failure(call.duration, error_record(call.plugin, message, **details))
        if call.operation is None:
            return
        self.metrics.events[events.FAILED] += 1
        if error.code in _REFUSALS:
            self._audit("refusal", call, error.code, message)
        elif not call.operation.read_only:
            self._audit("call", call, error.code, message)

    def interrupted(self, call: Call) -> None:
        if call.operation and not call.operation.read_only:
            self._audit("call", call, ErrorCode.OUTCOME_UNKNOWN, "The caller cancelled it.")

    async def announce_call(self, call: Call, result: Any) -> None:
        await self.bus.emit(events.CALL_FINISHED, call=call)
        event = events.FAILED if call.error else events.EXECUTED
        if call.operation and event in self.bus.hooks:
            outcome = {"error": call.error.message} if call.error else {"result": result}
            await self.bus.emit(event, plugin=self.present(call.operation), **outcome)

    async def announce(self, event: str, /, **details: Any) -> None:
        self.metrics.events[event] += 1
        await self.bus.emit(event, **details)

    def _audit(self, event: str, call: Call, code: str | None, message: str | None) -> None:
        context = call.options.context
        details = {
            "operation": call.name,
            "ok": code is None,
            "code": code,
            "error": message,
            "correlation_id": call.correlation_id,
            "duration_ms": call.duration_ms,
            "user": encodable(str(context.user_id)) if context and context.user_id else None,
        }
        self.audit.write(event, call.plugin, details)
