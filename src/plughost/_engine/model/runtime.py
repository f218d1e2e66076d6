"""Where a plugin's code runs, and the states that a plugin can be in."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from plughost._engine.base.identity import Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.model.document import Documents
from plughost._engine.model.operation import Operation
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._manifest import PluginManifest


class State(Enum):
    """A plugin's state. `loading/lifecycle.py` makes every move from one to another."""

    UNLOADED = auto()
    """It has no operations: it is new, or the application has removed it."""
    LOADING = auto()
    """A start-up or a reload is loading it. Calls wait."""
    LISTED = auto()
    """Its operations come from the catalog, and the first call loads it."""
    WAKING = auto()
    """A call has found it listed or exited, and it is being loaded. Calls wait."""
    RUNNING = auto()
    """The only state in which a call starts."""
    STALLED = auto()
    """Its worker may be about to end. Calls wait, or they would be lost with it."""
    EXITED = auto()
    """It ran and has ended. It keeps its operations, and the next call loads it again."""
    FAILED = auto()
    """It could not be loaded, and has no operations until a reload mends that."""
    REFUSED = auto()
    """The gate no longer admits it."""
    CLOSED = auto()
    """The host has been shut down."""


class Crash(NamedTuple):
    cause: str
    while_idle: bool
    """Then no caller is told of it."""


class NotStarted(PluginError):
    """The call was waiting for a worker, and none is left. It can go to the plugin's next load."""

    def __init__(self) -> None:
        message = "The plugin was stopped before the call could start."
        super().__init__(message, "Call it again.", code=ErrorCode.PLUGIN_UNAVAILABLE)


OnChange = Callable[[Crash | None], None]
"""How a runtime says that its `state` has changed."""


@dataclass(frozen=True)
class HostContext:
    """The parts of the host that a running plugin uses."""

    identity: Identity
    documents: Documents
    secrets: Secrets


@dataclass(frozen=True)
class ManifestData:
    """A manifest without its config model, so that it can be cached and cross processes."""

    api_version: str
    name: str
    version: str
    description: str
    homepage: str | None
    requires: tuple[str, ...]
    eager: bool

    @classmethod
    def of(cls, manifest: PluginManifest) -> Self:
        return cls(**{name: getattr(manifest, name) for name in cls.__dataclass_fields__})

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls.of(PluginManifest(**data))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"requires": list(self.requires)}


class Runtime:
    """Where one copy of a plugin's code runs. This one is the application, which needs no start.

    The steps run in the order below, and each raises `PluginError` when the plugin fails.
    """

    state = State.RUNNING
    """RUNNING, STALLED or EXITED."""

    workers = ended_workers = 0
    """How many workers it has, and how many it has had beside those."""

    opening = "importing"
    """What `open` does, for the message if it takes too long."""

    warnings: Sequence[str] = ()
    """What it has left out of the last `register`, and why."""

    async def open(self) -> ManifestData:
        """Import the plugin and check its config."""
        raise NotImplementedError

    async def register(self) -> list[Operation]:
        raise NotImplementedError

    async def start(self) -> None:
        raise NotImplementedError

    async def check_health(self) -> None:
        raise NotImplementedError

    async def stop(self) -> None:
        """Clean up after however many steps ran. Only the first call does anything."""

    def give_up(self) -> None:
        """It is no longer wanted. Cut its steps short, if that is safe and they have not ended."""

    def timed_out(self, message: str) -> PluginError:
        """The failure of a step that took too long."""
        hint = "It may be waiting for input or for the network. Report it to its author."
        return PluginError(message, hint)

    def roll_back(self) -> None:
        """It has failed, and the version before it runs on. Put back what `open` replaced."""


Relist = Callable[[Runtime], Awaitable[None]]
"""How a server asks for `register` to be called again."""
