from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class PluginAPI:
    """All that the host hands a plugin."""

    registry: OperationRegistry
    core: Core
    config: Any = field(repr=False)
    api_version: str = API_VERSION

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
