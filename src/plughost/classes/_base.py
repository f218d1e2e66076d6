import time
from abc import ABC, abstractmethod
from contextvars import ContextVar
from datetime import UTC, datetime
from time import perf_counter
from typing import Any, ClassVar

from plughost._engine.base.cache import MISS, ResultCache
from plughost._engine.base.deadlines import DeadlineExpired, within
from plughost._engine.base.failures import (
    as_failure,
    is_interrupt,
    shown,
    unavailable,
    without_arguments,
)
from plughost._engine.base.faults import Fault, invalid_arguments
from plughost._engine.base.secrets import Secrets, typed_secrets
from plughost._engine.calling.retry import retrying
from plughost._engine.model.stats import Stats, error_record
from plughost.classes._breaker import Breaker
from plughost.classes._config import PluginConfig
from plughost.classes._enums import PluginStatus
from plughost.classes._metadata import PluginMetadata
from plughost.classes._reports import health_of, stats_of
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import PluginError, PluginPermissionError, PluginValidationError

hosts_timeout: ContextVar[tuple["BasePlugin | None", float]] = ContextVar(
    "timeout", default=(None, 0)
)
"""Set by the host when the call or the settings overrule a plugin's `config.timeout`."""


class _State:
    """All in one attribute, so that no `self._cache` of a subclass can collide with it."""

    def __init__(self) -> None:
        self.stats = Stats()
        self.breaker = Breaker()
        self.secrets = Secrets()
        self.cache: ResultCache | None = None
        self.last_executed: float | None = None


class BasePlugin(ABC):
    """A plugin with one operation. Give it `METADATA` and `execute`.

    `initialize`, `cleanup`, `validate` and `health_check` are there to override.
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
        self._base_state = _State()

    @property
    def last_executed_at(self) -> datetime | None:
        seconds = self._base_state.last_executed
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    async def initialize(self) -> bool:
        """Acquire what `execute` needs. Return False, or raise, if that fails."""
        return True

    @abstractmethod
    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        """Do the work. Calls may run side by side."""

    async def cleanup(self) -> None:  # noqa: B027  # optional on purpose
        """Release what `initialize` acquired."""

    async def validate(self, input_data: dict[str, Any]) -> dict[str, Any]:
        """Return the input for `execute`, or raise `PluginValidationError`."""
        for field in self.metadata.input_schema:
            if field.name not in input_data and field.required:
                raise invalid_arguments(self.name, [Fault((field.name,), "is required")])
        return input_data

    async def health_check(self) -> bool:
        return self.status == PluginStatus.ENABLED

    async def safe_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        """`validate`, the cache, and `execute` under its deadline. Raises only `PluginError`."""
        state, config = self._base_state, self.config
        if not config.enabled or self.status is _ERROR:
            self._refuse_unless_rested()
        overruled, seconds = hosts_timeout.get()
        timeout = seconds if overruled is self else config.timeout
        started = perf_counter()
        validated = None
        try:
            validated = await self.validate(input_data)
            cache = self._result_cache() if config.cache_results else None
            key = cache and cache.key(validated, context.user_id if context else "")
            result = cache.get(key) if cache else MISS
            if result is MISS:
                result = await within(timeout, self.execute(validated, context))
                if cache:
                    cache.put(key, result)
        except BaseException as error:
            elapsed = perf_counter() - started
            if is_interrupt(error):
                # On a busy loop the host's own deadline strikes together with this one.
                if elapsed >= timeout:
                    self._record_failure(as_failure(self.name, DeadlineExpired(timeout)), elapsed)
                raise
            failure = as_failure(self.name, error)
            if validated is not None:
                self._record_failure(failure, elapsed, input_data, validated)
            elif isinstance(error, ValueError):  # the usual way for an override to say no
                raise PluginValidationError(f"Invalid input for {self.name!r}: {error}") from error
            raise failure  # noqa: B904  # as_failure sets the cause
        state.stats.record(perf_counter() - started)
        state.last_executed = time.time()
        state.breaker.calls += 1
        if state.breaker.tripped_at is not None:
            self._recover()
        return result

    async def safe_execute_with_retry(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> Any:
        """`safe_execute`, tried again up to `config.max_retries` times, 1, 2, 4… seconds apart."""
        retries = self.config.max_retries if self.IDEMPOTENT or not self._is_action else 0
        # A copy each time, since an attempt that failed may have taken keys out of its input.
        return await retrying(
            self.name, retries, lambda: self.safe_execute(dict(input_data), context)
        )

    def get_stats(self) -> dict[str, Any]:
        return stats_of(self, self._base_state.stats)

    def get_health(self) -> dict[str, Any]:
        return health_of(self, self._base_state.stats)

    def reset_stats(self) -> None:
        """Forget all calls and errors, and with them an ERROR status that they caused."""
        self._base_state.stats = Stats()
        self._recover()
        if self.status != _ERROR:  # why a plugin did not start is no statistic
            self.error_msg = self.last_error_at = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} {self.metadata.version} {self.status}>"

    @staticmethod
    def _engine_adapter(target: Any, config: dict[str, Any], secrets: Secrets) -> object:
        from plughost.classes._adapter import adapt

        return adapt(target, config, secrets)

    @property
    def _is_action(self) -> bool:
        return self.PLUGIN_TYPE == "action"

    @property
    def _is_usable(self) -> bool:
        return self.config.enabled and (self.status != _ERROR or self._base_state.breaker.rested)

    def _refuse_unless_rested(self) -> None:
        if not self.config.enabled:
            raise unavailable(f"{self.name!r} is disabled.", "Set its config.enabled to use it.")
        if not self._is_usable:
            resting = self._base_state.breaker.tripped_at is not None
            raise unavailable(
                f"{self.name!r} is in the error state: {self.error_msg}",
                "It will be tried again in a few seconds." if resting else "Mend it and reload it.",
            )

    def _result_cache(self) -> ResultCache | None:
        state, seconds = self._base_state, self.config.cache_ttl_sec
        if self._is_action:
            return None
        if state.cache is None or state.cache.seconds != seconds:
            state.cache = ResultCache(seconds)
        return state.cache

    def _record_failure(self, failure: PluginError, seconds: float, *arguments: Any) -> None:
        state = self._base_state
        state.secrets.add(typed_secrets(self.config.custom))
        self.error_msg = without_arguments(shown(failure, state.secrets).message, [*arguments])
        self.last_error_at = datetime.now(UTC)
        state.last_executed = time.time()
        state.stats.record_failure(seconds, error_record(self.name, self.error_msg))
        callers_fault = isinstance(failure, PluginValidationError | PluginPermissionError)
        if not callers_fault and state.breaker.record_failure():
            self.status = _ERROR

    def _recover(self) -> None:
        if self._base_state.breaker.tripped_at is not None:
            self.status, self.error_msg = PluginStatus.ENABLED, None
        self._base_state.breaker = Breaker()


_ERROR = PluginStatus.ERROR
