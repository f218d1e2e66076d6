import asyncio
from dataclasses import dataclass, field

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.cache import ResultCache
from plughost._engine.model.call import Call
from plughost._engine.model.narrowing import narrowed
from plughost._engine.model.operation import Operation
from plughost._engine.model.runtime import ManifestData, Runtime, State
from plughost._engine.model.settings import PluginSettings
from plughost.contract._errors import PluginError

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0
_CRASHES_TOLERATED = 2


@dataclass(eq=False)
class Version:
    """One load of a plugin. During a reload, two of them exist."""

    name: str
    runtime: Runtime | None
    """None if it is known only from the catalog."""
    manifest: ManifestData | None = None
    declared: list[Operation] = field(default_factory=list)
    """The operations as the plugin has registered them."""
    operations: list[Operation] = field(default_factory=list)
    """Those that the user's settings leave, on the user's terms."""
    calls: set[Call] = field(default_factory=set)
    """Those in flight."""
    closing: set[asyncio.Task[None]] = field(default_factory=set)
    """The tasks of its generators, which may outlast their calls while they clean up."""
    cleaning_up: asyncio.Lock = field(default_factory=asyncio.Lock)
    caches: dict[str, ResultCache] = field(default_factory=dict)

    def narrow(self, settings: PluginSettings) -> None:
        """Apply the user's `operations` and `confirm`. Call this before it is committed."""
        self.operations = narrowed(self.name, self.declared, settings)

    @property
    def offered(self) -> list[Operation]:
        return [operation for operation in self.operations if operation.is_offered]

    @property
    def requires(self) -> tuple[str, ...]:
        return self.manifest.requires if self.manifest else ()


class Plugin:
    """One plugin, across its versions and its workers. This kind is the application's own code."""

    installed = False
    """Whether it came through the gate."""
    isolation = "none"

    def __init__(self, name: str) -> None:
        self.name = name
        self.state = State.UNLOADED
        self.next_state: asyncio.Future[PluginError | None] | None = None
        """What waiting calls await. Its result is the failure that they share, if any."""
        self.version = Version(name, None)
        """The one that calls go to. Outside the registry, it is empty."""
        self.timeout: float | None = None
        """From the user's `[plugin.NAME]`."""
        self.failure: PluginError | None = None
        """Why its last load failed. An older version may still run."""
        self.failure_was_told = False
        """Whether a caller has had that failure. Only then is a server tried afresh."""
        self.restarts = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE, _CRASHES_TOLERATED)
