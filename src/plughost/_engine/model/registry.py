from collections.abc import Callable, Iterable, Iterator, Sequence

from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin, Version
from plughost._engine.model.runtime import ManifestData
from plughost.contract._errors import PluginError

Listener = Callable[[Sequence[Operation], Sequence[Operation]], object]


class Registry:
    """Every operation of one host. A plugin's operations come and go together."""

    def __init__(self) -> None:
        self.routes: dict[str, tuple[Operation, Plugin]] = {}
        self.plugins: dict[str, Plugin] = {}
        self.listeners: list[Listener] = []
        """Each is called with the operations removed and those added."""

    def __iter__(self) -> Iterator[Operation]:
        return (operation for operation, _ in self.routes.values())

    def get(self, name: str) -> Operation | None:
        route = self.routes.get(name)
        return route[0] if route else None

    def owner_of(self, name: str) -> str:
        """The plugin meant by a name that may be a plugin's or one of its operations'."""
        operation = self.get(name)
        return operation.plugin if operation else name

    def manifest_of(self, name: str) -> ManifestData | None:
        return plugin.version.manifest if (plugin := self.plugins.get(name)) else None

    def dependents(self, name: str) -> list[str]:
        return [plugin.name for plugin in self.plugins.values() if name in plugin.version.requires]

    def with_required(self, names: Iterable[str]) -> set[str]:
        """These plugins, and all that they require."""
        found = list(dict.fromkeys(names))
        for name in found:
            required = self.plugins[name].version.requires if name in self.plugins else ()
            found += [one for one in required if one not in found]
        return set(found)

    def check(self, version: Version) -> None:
        """Raise if another plugin has one of this version's names."""
        plugin = version.name
        for operation in version.operations:
            if (taken := self.get(operation.name)) and taken.plugin != plugin:
                raise PluginError(
                    f"{plugin!r} cannot register {operation.name!r}: "
                    f"the plugin {taken.plugin!r} already has that name.",
                    f"Allow only one of the two, or rename it to '{plugin}_{operation.name}'.",
                )

    def commit(self, plugin: Plugin, version: Version) -> None:
        """Add all of a version's operations or none, in place of those that the plugin has."""
        self.check(version)
        removed, added = plugin.version.operations, version.operations
        for name in {old.name for old in removed} - {new.name for new in added}:
            del self.routes[name]
        plugin.version = version
        self.plugins[plugin.name] = plugin
        self.routes.update((operation.name, (operation, plugin)) for operation in added)
        self._notify(removed, added)

    def remove(self, plugin: Plugin) -> None:
        if self.plugins.get(plugin.name) is plugin:
            self.commit(plugin, Version(plugin.name, None))
            del self.plugins[plugin.name]

    def touch(self) -> None:
        """Tell the listeners that what is permitted may have changed."""
        self._notify([], [])

    def _notify(self, removed: Sequence[Operation], added: Sequence[Operation]) -> None:
        for listener in self.listeners:
            listener(removed, added)
