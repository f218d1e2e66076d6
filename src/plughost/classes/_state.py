"""What the host keeps for one instance of a class-style plugin."""

from contextvars import ContextVar
from datetime import datetime
from typing import Any, ClassVar, Protocol

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.cache import ResultCache
from plughost._engine.base.secrets import Secrets
from plughost._engine.model.request import Request
from plughost._engine.model.stats import Stats
from plughost.classes._config import PluginConfig
from plughost.classes._enums import PluginStatus
from plughost.classes._metadata import PluginMetadata
from plughost.contract._context import ExecutionContext

FAILURES_TOLERATED = 10
PAUSE_SECONDS = 5.0


class InstanceState:
    """This is kept in one attribute, so that a subclass's own attributes cannot collide with it."""

    def __init__(self) -> None:
        self.stats = Stats()
        self.shares_stats = False
        """Whether `stats` belongs to a host, which then records its own calls there."""
        self.secrets = Secrets()
        self.cache: ResultCache | None = None
        self.last_executed: float | None = None
        self.started_by_host = False
        self.backoff = Backoff(PAUSE_SECONDS, PAUSE_SECONDS)
        self.runs_since_recovery = self.failures_since_recovery = 0

    def count_failure(self) -> bool:
        """Count a failure that is the plugin's fault, and return whether it must now back off."""
        self.runs_since_recovery += 1
        self.failures_since_recovery = failures = self.failures_since_recovery + 1
        if failures > FAILURES_TOLERATED and failures > self.runs_since_recovery / 2:
            self.backoff.fail()
        return self.backoff.active

    def reset_backoff(self) -> None:
        self.backoff.reset()
        self.runs_since_recovery = self.failures_since_recovery = 0


host_request: ContextVar[tuple[InstanceState | None, Request | None]] = ContextVar(
    "request", default=(None, None)
)
"""Carries a host's request past any override of `safe_execute`, with the instance it is for."""


class ClassPlugin(Protocol):
    """The part of `BasePlugin` that the host uses. Importing the class would make a cycle."""

    name: str
    metadata: PluginMetadata
    config: PluginConfig
    status: PluginStatus
    error_msg: str | None
    initialized_at: datetime | None
    _base_state: InstanceState
    PLUGIN_TYPE: ClassVar[str]
    IDEMPOTENT: ClassVar[bool]

    @property
    def _is_action(self) -> bool: ...

    @property
    def _is_usable(self) -> bool: ...

    async def initialize(self) -> bool: ...

    async def cleanup(self) -> None: ...

    async def health_check(self) -> bool: ...

    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any: ...

    async def safe_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any: ...

    async def safe_execute_with_retry(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> Any: ...
