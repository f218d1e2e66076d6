from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from plughost._engine.base.cache import ResultCache
from plughost._engine.model.operation import Operation
from plughost.contract._manifest import PluginManifest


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
    """Where one copy of a plugin's code runs: in this process, or in a worker.

    The steps run in the order below, and each raises `PluginError` when the plugin fails.
    """

    async def open(self) -> ManifestData:
        """Import the plugin and check its config."""
        raise NotImplementedError

    async def register(self) -> list[Operation]:
        raise NotImplementedError

    async def start(self) -> None:
        raise NotImplementedError

    async def check_health(self) -> None:
        raise NotImplementedError

    async def is_alive(self) -> bool:
        return True

    async def stop(self) -> None:
        """Clean up after however many steps ran. Only the first call does anything."""
        raise NotImplementedError


class Plugin:
    """One version of one plugin, as the registry and the call path see it."""

    def __init__(self, name: str, manifest: ManifestData | None = None) -> None:
        self.name = name
        self.manifest = manifest
        self.operations: list[Operation] = []
        self.runtime: Runtime | None = None
        self.timeout: float | None = None
        """From the user's `[plugin.NAME]`."""
        self.ready = False
        """False sends a call to the loader first: not imported yet, crashed, or being swapped."""
        self.stopped = False
        self.in_flight = 0
        self.caches: dict[str, ResultCache] = {}

    @property
    def requires(self) -> tuple[str, ...]:
        return self.manifest.requires if self.manifest else ()
