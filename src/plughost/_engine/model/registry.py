from collections.abc import Callable, Iterator, Sequence

from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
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

    def check(self, plugin: str, operations: Sequence[Operation]) -> None:
        """Raise if another plugin has one of these names."""
        for operation in operations:
            if (taken := self.get(operation.name)) and taken.plugin != plugin:
                raise PluginError(
                    f"{plugin!r} cannot register {operation.name!r}: "
                    f"the plugin {taken.plugin!r} already has that name.",
                    f"Allow only one of the two, or rename it to '{plugin}_{operation.name}'.",
                )

    def commit(self, plugin: Plugin, operations: Sequence[Operation]) -> None:
        """Add all of `operations` or none, in place of any version of the plugin that is here."""
        self.check(plugin.name, operations)
        previous = self.plugins.get(plugin.name)
        removed = previous.operations if previous else []
        for name in {old.name for old in removed} - {new.name for new in operations}:
            del self.routes[name]
        plugin.operations = list(operations)
        self.plugins[plugin.name] = plugin
        self.routes.update((operation.name, (operation, plugin)) for operation in operations)
        self._notify(removed, operations)

    def remove(self, name: str) -> Plugin | None:
        if plugin := self.plugins.pop(name, None):
            for operation in plugin.operations:
                del self.routes[operation.name]
            self._notify(plugin.operations, [])
        return plugin

    def touch(self) -> None:
        """Tell the listeners that what is permitted may have changed."""
        self._notify([], [])

    def dependents(self, name: str) -> list[str]:
        return [plugin.name for plugin in self.plugins.values() if name in plugin.requires]

    def _notify(self, removed: Sequence[Operation], added: Sequence[Operation]) -> None:
        for listener in self.listeners:
            listener(removed, added)
