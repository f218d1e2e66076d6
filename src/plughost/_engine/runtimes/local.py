"""A plugin whose code runs in this process. A worker runs its plugin through this too."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from plughost._engine.base.explaining import explain
from plughost._engine.base.failures import is_interrupt
from plughost._engine.base.identity import OwnFolders
from plughost._engine.base.main_thread import signals_allowed
from plughost._engine.base.remedies import AUTHORS_FAULT, advice_on_loading, needs_main_thread
from plughost._engine.base.secrets import typed_secrets
from plughost._engine.base.threads import in_thread, sync_or_async
from plughost._engine.model.function import Staging
from plughost._engine.model.operation import Operation
from plughost._engine.model.runtime import HostContext, ManifestData, Runtime, State
from plughost._engine.runtimes.access import Access
from plughost._engine.runtimes.config import checked_config
from plughost._engine.runtimes.entry import Entry
from plughost.contract._api import PluginAPI
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PluginManifest


class LocalRuntime(Runtime):
    """The import and sync hooks run on a thread, since they may be slow. `register` runs on the
    event loop, so that what it makes belongs to the thread of the async handlers.

    A worker has nothing else to do meanwhile, and gives `on_main_thread` for the import.
    """

    def __init__(
        self,
        name: str,
        source: Entry | object,
        config: dict[str, Any],
        context: HostContext,
        folders: OwnFolders | None = None,
        on_main_thread: Callable[[Callable[[], object]], Awaitable[object]] | None = None,
    ) -> None:
        self._access = Access(name, folders)
        self._on_main_thread = on_main_thread
        self._name = name
        self._source = source
        self._config = config
        self._context = context
        self._staging = Staging(name)
        self._plugin: Any = None
        self._api: PluginAPI
        self._started = False

    async def load(self) -> object:
        if not isinstance(self._source, Entry):
            return self._source
        with self._running("could not be imported"):
            return await (self._on_main_thread or in_thread)(self._source.load)

    async def open(self) -> ManifestData:
        target = await self.load()
        with self._running("could not be created"):
            self._plugin = self._instantiated(target)
            manifest = self._manifest()
        with self._running("could not check its config"):
            config = checked_config(manifest, self._config, self._context.identity)
        self._context.secrets.add(typed_secrets(config))
        self._api = PluginAPI(self._staging, self._context.documents, config, _access=self._access)
        return ManifestData.of(manifest)

    async def register(self) -> list[Operation]:
        with self._running("failed to register"):
            outcome = self._plugin.register(self._api)
        if inspect.iscoroutine(outcome):
            outcome.close()
            raise PluginError(
                f"The plugin {self._name!r} has an async register(api).",
                "It must be a plain function. Async set-up belongs in startup(api).",
            )
        return self._staging._seal()

    async def start(self) -> None:
        with self._running("failed to start"):
            await self._optional("startup", self._api)
        self._started = True

    async def check_health(self) -> None:
        with self._running("failed its health check"):
            healthy = await self._optional("health_check")
        if healthy is False:
            raise PluginError(
                f"The plugin {self._name!r} reports that it is unhealthy.",
                "Check its config and the services that it depends on.",
            )

    async def stop(self) -> None:
        started, self._started, self.state = self._started, False, State.EXITED
        try:
            if started:
                with self._running("failed to clean up"):
                    await self._optional("shutdown", self._api)
        finally:
            if isinstance(self._source, Entry):
                self._source.release()

    def roll_back(self) -> None:
        if isinstance(self._source, Entry):
            self._source.undo()

    def _instantiated(self, target: Any) -> Any:
        # A class-style plugin brings its own adapter to the one protocol that the engine knows.
        if adapt := getattr(target, "_engine_adapter", None):
            return adapt(target, self._config, self._context.secrets)
        return target() if isinstance(target, type) else target

    def _manifest(self) -> PluginManifest:
        manifest = getattr(self._plugin, "manifest", None)
        if manifest is None and (folder := _bare_folder(self._plugin)):
            raise PluginError(
                f"The plugin {self._name!r} was imported from {folder}, a folder with no "
                "__init__.py, and so has no manifest.",
                "If that folder hides the installed module, rename it or run from another folder.",
            )
        if not isinstance(manifest, PluginManifest):
            fault = "has no `manifest` that is a PluginManifest"
        elif not callable(getattr(self._plugin, "register", None)):
            fault = "has no register(api)"
        elif manifest.name != self._name:
            fault = f"calls itself {manifest.name!r}, which must equal its entry point's name"
        else:
            return manifest
        raise PluginError(f"The plugin {self._name!r} {fault}.", AUTHORS_FAULT)

    async def _optional(self, method: str, *arguments: Any) -> Any:
        function = getattr(self._plugin, method, None)
        return await sync_or_async(function, *arguments) if function else None

    @contextmanager
    def _running(self, failed: str) -> Iterator[None]:
        """Around any of the plugin's code. `failed` says what went wrong if it raises."""
        folder = _working_folder()
        try:
            with signals_allowed():
                yield
        except BaseException as error:
            if is_interrupt(error) or (isinstance(error, PluginError) and vars(error).get("hint")):
                raise
            raise PluginError(
                f"The plugin {self._name!r} {failed}: {explain(error)}", self._hint_for(error)
            ) from error
        if self._can_be_isolated and (moved := _working_folder()) != folder:
            self._context.identity.log.warning(
                "The plugin %r has changed this program's working folder to %s, which moves the "
                "relative paths in every plugin's arguments. %s",
                self._name,
                moved,
                self._how_to_isolate,
            )

    def _hint_for(self, error: BaseException) -> str:
        if self._can_be_isolated and needs_main_thread(error):
            return f"It needs a main thread of its own. {self._how_to_isolate}"
        return advice_on_loading(error)

    @property
    def _can_be_isolated(self) -> bool:
        return isinstance(self._source, Entry) and self._on_main_thread is None

    @property
    def _how_to_isolate(self) -> str:
        words = ("plugins", "allow", self._name, "--isolation", "process")
        return f"To give it a process of its own, run: {self._context.identity.command(*words)}"


def _bare_folder(target: object) -> str | None:
    """Python takes a project's folder for an empty package, ahead of its editable install."""
    names = vars(target) if inspect.ismodule(target) else {}
    return None if names.get("__file__") else next(iter(names.get("__path__", ())), None)


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None
