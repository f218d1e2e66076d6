import math
import time
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from time import perf_counter
from typing import Any, ClassVar

from plughost._engine.base.cache import ResultCache
from plughost._engine.base.deadlines import DeadlineExpired
from plughost._engine.base.explaining import outline
from plughost._engine.base.failures import (
    as_failure,
    host_error,
    is_interrupt,
    record_text,
    shown,
    unavailable,
)
from plughost._engine.base.faults import Fault, invalid_arguments
from plughost._engine.base.secrets import Secrets, typed_secrets
from plughost._engine.base.signatures import read_signature
from plughost._engine.host import Policy, execute
from plughost._engine.model.request import Request
from plughost._engine.model.stats import CALLERS_FAULTS, error_record
from plughost.classes._adapter import Adapter
from plughost.classes._config import PluginConfig
from plughost.classes._enums import PluginStatus
from plughost.classes._metadata import PluginMetadata
from plughost.classes._state import InstanceState, host_request
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import (
    ErrorCode,
    PluginError,
    PluginPermissionError,
    PluginValidationError,
)

_ERROR = PluginStatus.ERROR


class BasePlugin(ABC):
    """A class-style plugin provides one operation, through `METADATA` and `execute`.

    Subclass one of the four plugin types, or this class if none of them fits. You may also override
    `initialize`, `cleanup`, `validate` and `health_check`. A constructor of your own must call
    `super().__init__(config)`.

    A plugin that has failed more than 10 times, and in over half of its calls, gets the status
    `ERROR`. It then refuses calls for 5 seconds, except for the rows of a batch. The next
    successful call clears the status. Invalid input and refused calls do not count as failures.

    Args:
        config: The settings of this instance. The default is `PluginConfig()`.

    Attributes:
        METADATA: The plugin's description of itself. Every plugin must set it.
        PLUGIN_TYPE: The name of the plugin's type, which `PluginManager.select` can filter on.
        IDEMPOTENT: Whether running a call twice has the same effect as running it once.
        metadata: The same object as `METADATA`.
        name: The name from the metadata, which is also the name of the operation.
        config: The settings of this instance. A change applies from the next call.
        status: Where the plugin is in its life cycle.
        error_msg: Why the plugin did not start, or why a call last failed. It never quotes a call's
            arguments.
        initialized_at: When a host started the plugin, in UTC.
        last_error_at: When the plugin last failed, in UTC.

    Raises:
        TypeError: The class has no `METADATA`.
    """

    METADATA: ClassVar[PluginMetadata]
    PLUGIN_TYPE: ClassVar[str] = "unknown"
    IDEMPOTENT: ClassVar[bool] = False

    def __init__(self, config: PluginConfig | None = None) -> None:
        metadata = getattr(self, "METADATA", None)
        if not isinstance(metadata, PluginMetadata):
            raise TypeError(f"{type(self).__name__} needs METADATA = PluginMetadata(...).")
        self.metadata = metadata
        self.name = metadata.name
        self.config = config or PluginConfig()
        self.status = PluginStatus.DISABLED
        self.error_msg: str | None = None
        self.initialized_at: datetime | None = None
        self.last_error_at: datetime | None = None
        self._base_state = InstanceState()

    @property
    def last_executed_at(self) -> datetime | None:
        """This is when the last call ended, in UTC, or `None` before the first call."""
        seconds = self._base_state.last_executed
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    async def initialize(self) -> bool:
        """Acquire the resources that `execute` needs.

        The host calls this once, before the first call. If it returns `False` or raises, the plugin
        does not start.
        """
        return True

    @abstractmethod
    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        """Do the plugin's work, and return the result.

        Calls overlap on the event loop, so protect any state that you use across an `await`. Move
        blocking code to `asyncio.to_thread`, because a timeout cannot interrupt it.
        """

    async def cleanup(self) -> None:  # noqa: B027  # optional on purpose
        """Release the resources that `initialize` acquired. The host calls this once."""

    async def validate(self, input_data: dict[str, Any]) -> dict[str, Any]:
        """Check the input, and return the input that `execute` should get.

        The default checks that the required fields are present. To refuse the input in an override,
        raise `PluginValidationError` or `ValueError`.
        """
        for field in self.metadata.input_schema:
            if field.name not in input_data and field.required:
                raise invalid_arguments(
                    self.name, [Fault((field.name,), "is required")], [field.name]
                )
        return input_data

    async def health_check(self) -> bool:
        """Return whether the plugin can work. By default, it can if its status is `ENABLED`.

        The command `plughost plugins doctor` calls this method.
        """
        return self.status == PluginStatus.ENABLED

    async def safe_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        """Validate the input, then return a cached result or run `execute` under its timeout.

        A host checks permissions, sanitises the input and asks for confirmation before it calls
        this method, so an override applies however the plugin is called. Calling this method
        yourself needs no manager, and skips those three steps.

        Raises:
            PluginError: The call failed for any reason. Other exceptions are wrapped in this one.
        """
        state, config = self._base_state, self.config
        addressee, request = host_request.get()
        if addressee is not state:
            request = None
        if not config.enabled or self.status is _ERROR:
            self._require_usable(request)
        timeout = request.timeout if request else config.timeout
        should_record = not (request and state.shares_stats)
        started = perf_counter()
        validated = None
        try:
            validated = await self.validate(input_data)
            policy = None
            if config.cache_results and (version := _document_version(request)) is not None:
                key = (context.user_id if context else "", version, validated)
                policy = Policy(self.name, cache=self._result_cache(), key=key)
            result = await execute(self.execute, validated, context, timeout, policy)
        except BaseException as error:
            elapsed = perf_counter() - started
            if is_interrupt(error):
                # On a busy loop, the host's deadline can cancel the call before this one expires.
                if elapsed >= timeout:
                    late = as_failure(self.name, DeadlineExpired(timeout))
                    self._note_failure(late, elapsed, should_record)
                raise
            failure = as_failure(self.name, error)
            if validated is not None:
                self._note_failure(failure, elapsed, should_record)
            elif isinstance(error, ValueError):  # an override of `validate` refused the input
                invalid = f"Invalid input for {self.name!r}:"
                code, record = ErrorCode.INVALID_ARGUMENTS, f"{invalid} {outline(error)}"
                raise host_error(code, f"{invalid} {error}", record=record) from error
            raise failure  # noqa: B904  # as_failure sets the cause
        if should_record:
            state.stats.current.record(perf_counter() - started)
        state.last_executed = time.time()
        state.runs_since_recovery += 1
        if state.backoff.failures:
            self._recover()
        return result

    async def safe_execute_with_retry(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> Any:
        """Run `safe_execute`, and retry a failure up to `config.max_retries` times.

        The waits between attempts are 1, 2, 4… seconds, and each attempt gets a fresh copy of the
        input. Validation and permission errors are not retried. An action is retried only if it is
        `IDEMPOTENT`.

        Raises:
            PluginError: The last attempt failed.
        """
        retries = self.config.max_retries if self.IDEMPOTENT or not self._is_action else 0
        # No deadline is needed here, because `safe_execute` sets one for each attempt.
        return await execute(
            self.safe_execute, input_data, context, math.inf, Policy(self.name, retries)
        )

    def get_stats(self) -> dict[str, Any]:
        """Return the counts and timings of this instance's calls.

        Refused calls are not counted. In a host, a call counts once however often it was retried.
        The keys are:

        - `name`, `version`, `status` and `current_error`
        - `execution`, with `total`, `success`, `failure` and `success_rate`
        - `timing`, with `total_s`, `avg_s`, `min_s`, `max_s` and `last_s`
        - `timestamps`, with `initialized`, `last_executed` and `last_error`
        - `error_journal_size`, the number of recent errors that are kept, which is at most 50
        """
        tally = self._base_state.stats.current
        timing = {
            "total_s": tally.seconds,
            "avg_s": tally.mean,
            "min_s": tally.least,
            "max_s": tally.slowest,
            "last_s": tally.recent[-1] if tally.recent else 0.0,
        }
        times = {
            "initialized": self.initialized_at,
            "last_executed": self.last_executed_at,
            "last_error": self.last_error_at,
        }
        return {
            "name": self.name,
            "version": self.metadata.version,
            "status": str(self.status),
            "execution": {
                "total": tally.runs,
                "success": tally.runs - tally.failed_runs,
                "failure": tally.failed_runs,
                "success_rate": f"{tally.success_percent(of=tally.runs):.1f}%",
            },
            "timing": {name: round(seconds, 6) for name, seconds in timing.items()},
            "timestamps": {
                name: when.isoformat() if when else None for name, when in times.items()
            },
            "error_journal_size": len(tally.errors),
            "current_error": self.error_msg,
        }

    def get_health(self) -> dict[str, Any]:
        """Rate the plugin by its success rate, as `label`, `score`, `status` and `enabled`.

        | Success rate | `label` | `score` |
        |---|---|---|
        | 95% or more | `excellent` | 100 |
        | 80% or more | `good` | 80 |
        | 60% or more | `degraded` | 60 |
        | Below 60% | `critical` | 30 |
        | No calls yet | `untested` | 0 |
        """
        label, score = self._base_state.stats.current.health()
        return {
            "label": label,
            "score": score,
            "status": str(self.status),
            "enabled": self.config.enabled,
        }

    def reset_stats(self) -> None:
        """Reset this instance's counters and errors.

        This also clears an `ERROR` status that failed calls caused. A manager's totals are kept.
        """
        self._base_state.stats.reset()
        self._recover()
        if self.status != _ERROR:  # keep the reason why a plugin did not start
            self.error_msg = self.last_error_at = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} {self.metadata.version} {self.status}>"

    @staticmethod
    def _engine_adapter(target: Any, config: dict[str, Any], secrets: Secrets) -> Adapter:
        """Adapt a class or an instance. The user's `config` becomes `PluginConfig.custom`."""
        given = PluginConfig(custom=dict(config)) if config else None
        plugin = checked(target) if isinstance(target, BasePlugin) else instantiate(target, given)
        plugin.config.custom.update(config)
        secrets.add(typed_secrets(plugin.config.custom))
        plugin._base_state.secrets = secrets
        return Adapter(plugin)

    @property
    def _is_action(self) -> bool:
        return self.PLUGIN_TYPE == "action"

    @property
    def _is_usable(self) -> bool:
        backoff = self._base_state.backoff
        may_run = self.status != _ERROR or (backoff.active and not backoff.pause_left)
        return self.config.enabled and may_run

    def _require_usable(self, request: Request | None) -> None:
        if not self.config.enabled:
            raise unavailable(f"{self.name!r} is disabled.", "Set its config.enabled to use it.")
        paused = self._base_state.backoff.active
        if not self._is_usable and not (paused and request and request.options.skip_backoff):
            raise unavailable(
                f"{self.name!r} is in the error state: {self.error_msg}",
                "It will be tried again in a few seconds." if paused else "Fix it and reload it.",
            )

    def _note_failure(self, failure: PluginError, seconds: float, record: bool) -> None:
        state = self._base_state
        state.secrets.add(typed_secrets(self.config.custom))
        self.error_msg = record_text(shown(failure, state.secrets))
        self.last_error_at = datetime.now(UTC)
        state.last_executed = time.time()
        refused = failure.code in CALLERS_FAULTS or isinstance(
            failure, PluginValidationError | PluginPermissionError
        )
        if record:
            error = error_record(self.name, self.error_msg)
            state.stats.current.record_failure(seconds, error, refused=refused)
        if not refused and state.count_failure():
            self.status = _ERROR

    def _recover(self) -> None:
        if self._base_state.backoff.active:
            self.status, self.error_msg = PluginStatus.ENABLED, None
        self._base_state.reset_backoff()

    def _result_cache(self) -> ResultCache | None:
        state, seconds = self._base_state, self.config.cache_ttl_sec
        if self._is_action:
            return None
        if state.cache is None or state.cache.seconds != seconds:
            state.cache = ResultCache(seconds)
        return state.cache


def instantiate(kind: type[BasePlugin], config: PluginConfig | None) -> BasePlugin:
    """Create a plugin, and pass it `config` only if its constructor takes one."""
    parameters = read_signature(kind).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    wanted = parameters.get("config")
    if (wanted and wanted.default is wanted.empty) or (config and (wanted or takes_any)):
        return checked(kind(config=config or PluginConfig()))
    return checked(kind())


def checked(plugin: BasePlugin) -> BasePlugin:
    if not isinstance(plugin, BasePlugin):
        raise TypeError(f"Expected an instance of a BasePlugin subclass, not {plugin!r}.")
    if not hasattr(plugin, "_base_state"):
        raise TypeError(f"{type(plugin).__name__}.__init__ must call super().__init__(config).")
    return plugin


def _document_version(request: Request | None) -> str | None:
    return request.document_version if request else ""
