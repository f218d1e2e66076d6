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
    """All in one attribute, so that no `self._cache` of a subclass can collide with it."""

    def __init__(self) -> None:
        self.stats = Stats()
        self.shares_stats = False
        """Whether `stats` is a host's, whose call path then records the calls that it makes."""
        self.secrets = Secrets()
        self.cache: ResultCache | None = None
        self.last_executed: float | None = None
        self.started_by_host = False
        self.rest = Backoff(PAUSE_SECONDS, PAUSE_SECONDS)
        self.runs_since_rest = self.failures_since_rest = 0

    def count_failure(self) -> bool:
        """Count one that is the plugin's own fault, and say whether it now needs a rest."""
        self.runs_since_rest += 1
        self.failures_since_rest = failures = self.failures_since_rest + 1
        if failures > FAILURES_TOLERATED and failures > self.runs_since_rest / 2:
            self.rest.fail()
        return self.rest.active

    def end_rest(self) -> None:
        self.rest.reset()
        self.runs_since_rest = self.failures_since_rest = 0


hosts_request: ContextVar[tuple[InstanceState | None, Request | None]] = ContextVar(
    "request", default=(None, None)
)
"""How a host's terms reach `safe_execute` through any override, and whom they are for."""


class ClassPlugin(Protocol):
    """What the host needs of a `BasePlugin`, which in turn needs the host's adapter."""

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
