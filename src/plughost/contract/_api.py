from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from plughost.contract._declaration import OperationRegistry
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._manifest import API_VERSION, PluginManifest


class Core(Protocol):
    """`api.core` gives a plugin the application's state."""

    @property
    def session(self) -> Any:
        """The current call's document: a `Session`, or what the application uses in its place.

        Read it inside the handler, because each call may have a different document.
        """


class HostAccess(Protocol):
    """The host's side of `PluginAPI`. A worker has an implementation of its own."""

    def call(self, name: str, arguments: dict[str, Any]) -> Envelope: ...

    async def acall(self, name: str, arguments: dict[str, Any]) -> Envelope: ...

    def folder(self, kind: str) -> Path: ...


@dataclass(frozen=True)
class PluginAPI:
    """The host passes this object to a plugin's `register`, `startup` and `shutdown`."""

    registry: OperationRegistry
    """Has the decorators `tool` and `implements`."""
    core: Core
    """Has `session`, the current call's document."""
    config: Any = field(repr=False)
    """The user's `config` table for this plugin.

    It is an instance of the manifest's `config_model`, or a read-only mapping if the manifest has
    no model.
    """
    api_version: str = API_VERSION
    """The version of the plugin API, which is `"1"`."""
    _access: HostAccess | None = field(default=None, repr=False, compare=False, kw_only=True)

    def call(self, name: str, /, **arguments: Any) -> Envelope:
        """Call one of the application's services, or another plugin's operation.

        Use it while a sync handler runs. It blocks, so an `inline` handler cannot use it. To call
        a service, this plugin needs the capabilities that the service requires. To call the
        plugin `NAME`, it needs `NAME` in its manifest's `requires`, and the grant `call:NAME`.

        Returns:
            The result or the failure. A call that is not allowed has the code `not_permitted`.
        """
        return self._host.call(name, arguments)

    async def acall(self, name: str, /, **arguments: Any) -> Envelope:
        """Call a service or another plugin's operation from an async handler, as `call` does."""
        return await self._host.acall(name, arguments)

    @property
    def data_dir(self) -> Path:
        """The plugin's own folder for data that it must keep.

        The folder needs no grant, is the same in every isolation mode, and survives upgrades.
        """
        return self._host.folder("data")

    @property
    def cache_dir(self) -> Path:
        """The plugin's own folder for data that it can make again.

        Like `data_dir`, it needs no grant, is the same in every mode, and survives upgrades.
        """
        return self._host.folder("cache")

    @property
    def _host(self) -> HostAccess:
        if self._access is None:
            raise RuntimeError("No host made this PluginAPI. In a test, use plughost.testing.")
        return self._access

    @staticmethod
    def success(data: Any = None) -> Envelope:
        """Make a successful envelope for a handler to return. Returning `data` does the same."""
        return Envelope(True, data)

    @staticmethod
    def failure(code: str, message: str, hint: str = "", *, data: Any = None) -> Envelope:
        """Make a failed envelope for a handler to return. Such a failure is never retried.

        Args:
            code: An `ErrorCode`, or a string of your own. It goes into the audit log, so it
                should not contain an argument.
            message: What went wrong.
            hint: What the caller can do next.
            data: Details for the caller, such as a partial result.
        """
        return Envelope(False, data, ErrorInfo(code, message, hint))


@runtime_checkable
class OperationPlugin(Protocol):
    """A plugin is a module, a class or an instance that has `manifest` and `register`.

    An entry point in the group `plughost.plugins` names the plugin. This protocol is for type
    checkers, and a plugin need not inherit from it.

    A plugin may also have these functions, each of which can be sync or async:

    - `startup(api)` runs after `register`. Slow set-up belongs here.
    - `shutdown(api)` runs when the plugin is unloaded.
    - `health_check()` is run by `plugins doctor`, which fails the plugin if it returns `False`.
    """

    @property
    def manifest(self) -> PluginManifest:
        """The plugin's name, version and requirements."""

    def register(self, api: PluginAPI, /) -> None:
        """Declare the plugin's operations with `api.registry`.

        If this raises, the plugin fails to load and none of its operations are registered.
        """
