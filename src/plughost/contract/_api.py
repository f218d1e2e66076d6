from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from plughost.contract._declaration import OperationRegistry
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._manifest import API_VERSION, PluginManifest


class Core(Protocol):
    @property
    def session(self) -> Any:
        """The current call's document: a `Session`, or the application's own kind.

        Read it inside the handler, since each call may bring its own.
        """


class HostAccess(Protocol):
    def call(self, name: str, arguments: dict[str, Any]) -> Envelope: ...

    async def acall(self, name: str, arguments: dict[str, Any]) -> Envelope: ...

    def folder(self, kind: str) -> Path: ...


@dataclass(frozen=True)
class PluginAPI:
    """All that the host hands a plugin."""

    registry: OperationRegistry
    core: Core
    config: Any = field(repr=False)
    api_version: str = API_VERSION
    _access: HostAccess | None = field(default=None, repr=False, compare=False, kw_only=True)

    def call(self, name: str, /, **arguments: Any) -> Envelope:
        """From a sync handler, call a service, or an operation of a plugin that this one requires.

        A failure comes back in the envelope; it is not raised.
        """
        return self._host.call(name, arguments)

    async def acall(self, name: str, /, **arguments: Any) -> Envelope:
        """`call`, for an async handler."""
        return await self._host.acall(name, arguments)

    @property
    def data_dir(self) -> Path:
        """The plugin's own folder for what it keeps. It needs no grant, and outlives upgrades."""
        return self._host.folder("data")

    @property
    def cache_dir(self) -> Path:
        """As `data_dir`, for what the plugin can make again."""
        return self._host.folder("cache")

    @property
    def _host(self) -> HostAccess:
        if self._access is None:
            raise RuntimeError("No host made this PluginAPI. In a test, use plughost.testing.")
        return self._access

    @staticmethod
    def success(data: Any = None) -> Envelope:
        return Envelope(True, data)

    @staticmethod
    def failure(code: str, message: str, hint: str = "", *, data: Any = None) -> Envelope:
        return Envelope(False, data, ErrorInfo(code, message, hint))


@runtime_checkable
class OperationPlugin(Protocol):
    """What an entry point names, for static checking.

    `startup(api)` and `shutdown(api)` are optional, and may be async.
    """

    @property
    def manifest(self) -> PluginManifest: ...

    def register(self, api: PluginAPI, /) -> None: ...
