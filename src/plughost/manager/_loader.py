from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from plughost._engine.base.deadlines import within
from plughost._engine.base.explaining import explain
from plughost._engine.base.failures import is_interrupt
from plughost._engine.base.files import file_stamp
from plughost._engine.base.main_thread import signals_allowed
from plughost._engine.base.threads import in_thread
from plughost.classes._base import BasePlugin, instantiate
from plughost.classes._config import PluginConfig
from plughost.classes._handler import class_operation
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.manager._plugin_files import files_in, located, plugin_classes
from plughost.manager._registry import PluginRegistry
from plughost.manager._roster import Roster, name_taken

# No file has this stamp, so one whose loading was cancelled still counts as changed.
_UNREAD = (-1,)


class PluginLoader:
    """Loads plugin classes from files. `errors` says why a file or a directory failed."""

    def __init__(
        self,
        registry: PluginRegistry,
        plugin_dirs: Sequence[str | Path] | None = None,
        default_config: PluginConfig | None = None,
        module_prefix: str = "rag_plugins",
    ) -> None:
        if isinstance(plugin_dirs, str | Path):
            raise TypeError(f"plugin_dirs is a list: pass [{str(plugin_dirs)!r}].")
        self.registry = registry
        self.plugin_dirs = [Path(directory) for directory in plugin_dirs or ()]
        self.default_config = default_config
        self.module_prefix = module_prefix
        self.errors: dict[Path, str] = {}
        self._roster = Roster(registry)
        self._directories: set[Path] = set()
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._plugins: dict[Path, list[BasePlugin]] = {}
        self._lazy: dict[str, Path] = {}
        self._blocked: set[Path] = set()
        """Files that were imported but not swapped in, which a change to another may mend."""

    async def discover_all(self) -> list[str]:
        """Register the plugins of every configured directory, and return their names."""
        return await self._discover(self.plugin_dirs)

    async def discover_directory(self, directory: str | Path) -> list[str]:
        return await self._discover([Path(directory)])

    def register_lazy(self, name: str, file_path: str | Path) -> None:
        """Note where a plugin is, without importing it."""
        self._lazy[name] = located(file_path)

    def load_lazy(self, name: str) -> BasePlugin | None:
        """Import and register it. `await manager.register(plugin)` then initialises it."""
        if (path := self._lazy.get(name)) and not self.registry.exists(name):
            with self._reporting(path):
                self._stamps[path] = file_stamp(path)
                for kind in plugin_classes(path, self.module_prefix):
                    if hasattr(kind, "METADATA") and name == kind.METADATA.name:
                        self._add(path, self._created(kind))
        return self.registry.get(name) if path else None

    def get_changed_files(self) -> list[Path]:
        """The files that were edited or deleted since they were loaded, and new ones."""
        present = (path for directory in self._directories for path in files_in(directory))
        known = {*self._stamps, *(path for path in present if path not in self._lazy.values())}
        return sorted(path for path in known if file_stamp(path) != self._stamps.get(path))

    async def reload_file(self, file_path: str | Path) -> list[str]:
        """Swap in all of the file's plugins, and return their names; or keep all the old ones."""
        path = located(file_path)
        with self._reporting(path):
            self._blocked.discard(path)
            old = self._registered_from(path)
            if not path.exists():
                new = []
                self._stamps.pop(path, None)
            else:
                new = [self._created(kind) for kind in await self._classes(path)]
                if old and not new:
                    raise PluginError(
                        "it no longer defines a plugin.", "To remove it, delete the file."
                    )
            self._blocked.add(path)
            self._check_replacement(old, new)
            # Both, for the swap may be cancelled at any point.
            self._plugins[path] = [*old, *new]
            await self._roster.replace(old, new)
            self._plugins[path] = new
            self._blocked.discard(path)
            return [plugin.name for plugin in new]
        return []

    async def _reload_together(self, paths: Sequence[Path]) -> None:
        """A file may need another's plugin, or a name that another gives up, in any order."""
        while paths:
            for path in paths:
                await self.reload_file(path)
            if all(path in self.errors for path in paths):
                return
            paths = sorted(self._blocked)

    async def _discover(self, directories: Sequence[Path]) -> list[str]:
        created: list[tuple[Path, BasePlugin]] = []
        for directory in dict.fromkeys(expand_home(one).resolve() for one in directories):
            self._directories.add(directory)
            if not directory.is_dir():
                self._report(directory, "it is not a directory.")
            for path in files_in(directory):
                if path in self._lazy.values() or self._registered_from(path):
                    continue
                with self._reporting(path):
                    for kind in await self._classes(path):
                        with self._reporting(path, clear=False):
                            created.append((path, self._created(kind)))
        # Listed only now, so that no call can reach one before the roster has it.
        found = []
        for path, plugin in created:
            with self._reporting(path, clear=False):
                found.append(self._add(path, plugin))
        await self._roster.welcome(found)
        return [plugin.name for plugin in found]

    async def _classes(self, path: Path) -> list[type[BasePlugin]]:
        # Before reading, so that an edit made meanwhile counts as a further change.
        self._stamps[path] = file_stamp(path)
        seconds = self.registry._host.options.loading.step_seconds
        with signals_allowed():
            classes: list[type[BasePlugin]] = await within(
                seconds, in_thread(plugin_classes, path, self.module_prefix)
            )
        return classes

    def _registered_from(self, path: Path) -> list[BasePlugin]:
        return [one for one in self._plugins.get(path, ()) if self.registry.get(one.name) is one]

    def _created(self, kind: type[BasePlugin]) -> BasePlugin:
        # A copy each, or disabling one plugin would disable them all.
        shared = self.default_config
        return instantiate(kind, shared and replace(shared, custom=dict(shared.custom)))

    def _add(self, path: Path, plugin: BasePlugin) -> BasePlugin:
        if self.registry._is_taken(plugin.name):
            raise name_taken(plugin.name)
        self.registry.register(plugin)
        self._plugins[path] = [*self._registered_from(path), plugin]
        return plugin

    def _check_replacement(self, old: list[BasePlugin], new: list[BasePlugin]) -> None:
        before = {plugin.name: plugin for plugin in old}
        if len({class_operation(plugin).name for plugin in new}) < len(new):
            raise PluginError("two of its plugins have the same name.", "Rename one.")
        for plugin in new:
            if plugin.name in before:
                plugin.config.enabled &= before[plugin.name].config.enabled
            elif self.registry._is_taken(plugin.name):
                raise name_taken(plugin.name)

    @contextmanager
    def _reporting(self, path: Path, *, clear: bool = True) -> Iterator[None]:
        if clear:
            self.errors.pop(path, None)
        try:
            yield
        except BaseException as error:
            if is_interrupt(error):
                self._stamps[path] = _UNREAD
                raise
            self._report(path, str(error) if isinstance(error, PluginError) else explain(error))

    def _report(self, path: Path, cause: str) -> None:
        failure = PluginError(f"Cannot load {path}: {cause}")
        self.errors[path] = self.registry._host.report("load", path.stem, failure).message
