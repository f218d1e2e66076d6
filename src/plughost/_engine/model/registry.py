from collections.abc import Callable, Iterable, Iterator, Sequence

from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin, Version
from plughost._engine.model.point import Point, unknown_point
from plughost._engine.model.runtime import ManifestData
from plughost.contract._errors import PluginError

Route = tuple[Operation, Plugin]
Listener = Callable[[Sequence[Operation], Sequence[Operation]], object]


class Registry:
    """Every operation of one host. A plugin's operations come and go together."""

    def __init__(self, points: Iterable[Point] = ()) -> None:
        self.points = {point.name: point for point in points}
        self.routes: dict[str, Route] = {}
        """The operations that are offered. Iterating and `get` know only these."""
        self.internal: dict[str, Route] = {}
        """Services, and implementations on the terms of their points."""
        self.commands: dict[str, Operation] = {}
        self.plugins: dict[str, Plugin] = {}
        self.listeners: list[Listener] = []
        """Each is called with the operations removed and those added."""

    def __iter__(self) -> Iterator[Operation]:
        return (operation for operation, _ in self.routes.values())

    def get(self, name: str) -> Operation | None:
        route = self.routes.get(name)
        return route[0] if route else None

    def route(self, name: str) -> Route | None:
        """Offered or not."""
        return self.routes.get(name) or self.internal.get(name)

    def operations_of(self, plugin: str) -> list[Operation]:
        """Offered or not, each as it is called."""
        registered = self.plugins[plugin].version.operations if plugin in self.plugins else ()
        return [route[0] for one in registered if (route := self.route(one.name))]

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

    def check(self, version: Version) -> list[Operation]:
        """Its operations as they would be called. Raise if one collides, or fits no point."""
        plugin = version.name
        commands: dict[str, Operation] = {}
        for operation in version.operations:
            if (taken := self.route(operation.name)) and taken[0].plugin != plugin:
                cure = "Rename" if taken[0].service else "Allow only one of the two, or rename"
                raise PluginError(
                    f"{plugin!r} cannot register {operation.name!r}: "
                    f"the plugin {taken[0].plugin!r} already has that name.",
                    f"{cure} it to '{plugin}_{operation.name}'.",
                )
            if command := operation.command:
                owner = self.commands.get(command)
                if owner is None or owner.plugin == plugin:
                    owner = commands.setdefault(command, operation)
                if owner is not operation:
                    raise PluginError(
                        f"{plugin!r} cannot register the command {command!r}: the plugin "
                        f"{owner.plugin!r} already has it, for {owner.name!r}.",
                        "Allow only one of the two, or rename one command.",
                    )
        return [self._bound(one) if one.point else one for one in version.operations]

    def commit(self, plugin: Plugin, version: Version) -> None:
        """Add all of a version's operations or none, in place of those that the plugin has."""
        previous, operations = plugin.version, self.check(version)
        removed, added = previous.offered, version.offered
        kept = {new.name for new in added}
        for old in previous.operations:
            self.commands.pop(old.command or "", None)
            if not old.is_offered:
                del self.internal[old.name]
            elif old.name not in kept:
                del self.routes[old.name]
        plugin.version = version
        self.plugins[plugin.name] = plugin
        for new in operations:
            (self.routes if new.is_offered else self.internal)[new.name] = new, plugin
        self.commands.update((new.command, new) for new in added if new.command)
        self._notify(removed, added)

    def remove(self, plugin: Plugin) -> None:
        if self.plugins.get(plugin.name) is plugin:
            self.commit(plugin, Version(plugin.name, None))
            del self.plugins[plugin.name]

    def touch(self) -> None:
        """Tell the listeners that what is permitted may have changed."""
        self._notify([], [])

    def _bound(self, implementation: Operation) -> Operation:
        name = str(implementation.point)
        if name not in self.points:
            fault, hint = unknown_point(name, list(self.points))
            raise PluginError(f"The plugin {implementation.plugin!r} cannot load: {fault}.", hint)
        return self.points[name].bind(implementation)

    def _notify(self, removed: Sequence[Operation], added: Sequence[Operation]) -> None:
        for listener in self.listeners:
            listener(removed, added)
