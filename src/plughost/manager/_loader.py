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
from plughost.manager._plugin_files import absolute_path, files_in, plugin_classes
from plughost.manager._registrar import Registrar, name_taken
from plughost.manager._registry import PluginRegistry

# No real file has this stamp, so a file whose loading was cancelled still counts as changed.
_UNREAD = (-1,)


class PluginLoader:
    """A loader finds plugin classes in Python files, and adds their instances to a registry.

    It reads each `.py` file directly in a directory, unless the name starts with `_` or a dot. It
    registers only the classes that the file itself defines. A file that fails or exits does not
    stop the others.

    A manager's loader also starts the plugins. A loader that you build only lists them.

    Args:
        registry: The registry that gets the plugins.
        plugin_dirs: The directories that `discover_all` reads.
        default_config: The config of which each plugin gets a copy.
        module_prefix: The start of the names under which the files appear in `sys.modules`.

    Attributes:
        errors: Why each file or directory failed when it was last read, by path.
    """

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
        self._registrar = Registrar(registry)
        self._directories: set[Path] = set()
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._plugins: dict[Path, list[BasePlugin]] = {}
        self._lazy: dict[str, Path] = {}
        self._blocked: set[Path] = set()
        """Files that were imported but not swapped in. A change to another file may free them."""

    async def discover_all(self) -> list[str]:
        """Load the plugins in `plugin_dirs`, and return the names that were added."""
        return await self._discover(self.plugin_dirs)

    async def discover_directory(self, directory: str | Path) -> list[str]:
        """Load the plugins in one directory, and return the names that were added."""
        return await self._discover([Path(directory)])

    def register_lazy(self, name: str, file_path: str | Path) -> None:
        """Record which file defines a plugin, without importing it. Discovery skips that file."""
        self._lazy[name] = absolute_path(file_path)

    def load_lazy(self, name: str) -> BasePlugin | None:
        """Import and list a plugin that `register_lazy` recorded, and return it.

        The result is `None` if the name is unknown or the file fails. The plugin is not started;
        start it with `await manager.register(plugin)`.
        """
        if (path := self._lazy.get(name)) and not self.registry.exists(name):
            with self._reporting(path):
                self._stamps[path] = file_stamp(path)
                for kind in plugin_classes(path, self.module_prefix):
                    if hasattr(kind, "METADATA") and name == kind.METADATA.name:
                        self._add(path, self._created(kind))
        return self.registry.get(name) if path else None

    def get_changed_files(self) -> list[Path]:
        """Return the plugin files that were edited, added or deleted since they were read."""
        present = (path for directory in self._directories for path in files_in(directory))
        known = {*self._stamps, *(path for path in present if path not in self._lazy.values())}
        return sorted(path for path in known if file_stamp(path) != self._stamps.get(path))

    async def reload_file(self, file_path: str | Path) -> list[str]:
        """Replace all of a file's plugins with their new versions, and return their names.

        In a manager, the new versions start first. Running calls finish on the old versions, which
        are then cleaned up. A new instance has fresh statistics and an empty cache, and a disabled
        plugin stays disabled. Modules that the file imports are not reloaded.

        If the file fails to load, all the old versions stay, the cause goes to `errors`, and the
        result is `[]`. If the file was deleted, its plugins are removed even if others depend on
        them, and the result is also `[]`.
        """
        path = absolute_path(file_path)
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
            # Track both versions, because the swap may be cancelled at any point.
            self._plugins[path] = [*old, *new]
            await self._registrar.replace(old, new)
            self._plugins[path] = new
            self._blocked.discard(path)
            return [plugin.name for plugin in new]
        return []

    async def _reload_together(self, paths: Sequence[Path]) -> None:
        """Reload in rounds, since a file may need a plugin or a name from another file."""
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
            self.errors.pop(directory, None)
            if not directory.is_dir():
                self._report(directory, "it is not a directory.")
            for path in files_in(directory):
                if path in self._lazy.values() or self._registered_from(path):
                    continue
                with self._reporting(path):
                    for kind in await self._classes(path):
                        with self._reporting(path, clear=False):
                            created.append((path, self._created(kind)))
        # List them only after the last await, so that no call reaches one before it starts.
        found = []
        for path, plugin in created:
            with self._reporting(path, clear=False):
                found.append(self._add(path, plugin))
        await self._registrar.start_listed(found)
        return [plugin.name for plugin in found]

    async def _classes(self, path: Path) -> list[type[BasePlugin]]:
        # Stamp the file first, so that an edit during the import counts as another change.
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
        # Each plugin gets a copy, or disabling one would disable them all.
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
