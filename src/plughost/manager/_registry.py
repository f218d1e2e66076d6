from collections.abc import Iterator
from typing import Any, cast

from plughost._engine.base.wording import did_you_mean, sentences
from plughost._engine.model.operation import Operation
from plughost.classes._base import BasePlugin, checked
from plughost.classes._handler import ClassHandler
from plughost.manager._proxy import OperationProxy, proxy_for
from plughost.manager._standalone import HostView
from plughost.manager._unstarted import unstarted_version


class PluginRegistry(HostView):
    """The registered plugins, by name, type and tag."""

    def __init__(self) -> None:
        self._proxies: dict[str, OperationProxy] = {}

    def __len__(self) -> int:
        return len(self._host.registry.routes)

    def __contains__(self, name: str) -> bool:
        return self.exists(name)

    def __iter__(self) -> Iterator[BasePlugin]:
        return iter(self.all())

    def __bool__(self) -> bool:
        return True

    def register(self, plugin: BasePlugin) -> None:
        """List a plugin without initialising it. Raises `KeyError` if its name is taken."""
        if self._is_taken(checked(plugin).name):
            raise KeyError(f"A plugin named {plugin.name!r} is already registered.")
        self._put(plugin)

    def unregister(self, name: str) -> None:
        """Take a plugin off the list without cleaning it up. Raises `KeyError` if it is unknown."""
        self.get_or_raise(name)
        self._host.remove(self._host.registry.owner_of(name))

    def get(self, name: str) -> BasePlugin | None:
        operation = self._host.registry.get(name)
        return self._view(operation) if operation else None

    def get_or_raise(self, name: str) -> BasePlugin:
        if (plugin := self.get(name)) is None:
            hint = did_you_mean(str(name), self.names())
            raise KeyError(sentences(f"No plugin named {name!r} is registered.", hint))
        return plugin

    def exists(self, name: str) -> bool:
        return name in self._host.registry.routes

    def all(self) -> list[BasePlugin]:
        """In the order of registration."""
        return [self._view(operation) for operation in self._host.registry]

    def names(self) -> list[str]:
        return list(self._host.registry.routes)

    def list_by_type(self, plugin_type: str) -> list[BasePlugin]:
        return [self._view(one) for one in self._host.registry if one.kind == plugin_type]

    def list_by_tag(self, tag: str) -> list[BasePlugin]:
        wanted = tag.casefold()
        return [one for one in self.all() if wanted in map(str.casefold, one.metadata.tags)]

    def list_enabled(self) -> list[BasePlugin]:
        return [plugin for plugin in self.all() if plugin.config.enabled]

    def find_by_capability(self, capability: str) -> list[BasePlugin]:
        """Those with this text somewhere in one of `metadata.capabilities`, in any case."""
        wanted = capability.casefold()
        return [
            plugin
            for plugin in self.all()
            if any(wanted in offered.casefold() for offered in plugin.metadata.capabilities)
        ]

    def search(self, query: str, top_k: int = 5) -> list[BasePlugin]:
        """By words alone, best first; [] if none fits."""
        matches = self._host.selector.select(query, top_k, lexical_only=True)
        return [self.get_or_raise(match.name) for match in matches]

    def to_tool_descriptors(self, plugin_names: list[str] | None = None) -> list[dict[str, Any]]:
        return [plugin.metadata.to_tool_descriptor() for plugin in self._offered(plugin_names)]

    def to_anthropic_tools(self, plugin_names: list[str] | None = None) -> list[dict[str, Any]]:
        return [plugin.metadata.to_anthropic_tool() for plugin in self._offered(plugin_names)]

    def snapshot(self) -> list[dict[str, Any]]:
        return [summary_of(plugin) for plugin in self.all()]

    def _offered(self, names: list[str] | None) -> list[BasePlugin]:
        plugins = self.all() if names is None else filter(None, map(self.get, dict.fromkeys(names)))
        return [plugin for plugin in plugins if plugin._is_usable]

    def _is_taken(self, name: str) -> bool:
        return self.exists(name) or name in self._host.registry.plugins

    def _put(self, plugin: BasePlugin) -> None:
        self._host.add(unstarted_version(plugin))

    def _view(self, operation: Operation) -> BasePlugin:
        if isinstance(operation.handler, ClassHandler):
            return cast(BasePlugin, operation.handler.plugin)
        proxy = self._proxies.get(operation.name)
        if proxy is None or proxy.operation is not operation:
            proxy = self._proxies[operation.name] = proxy_for(self._host, operation)
        return proxy


def summary_of(plugin: BasePlugin) -> dict[str, Any]:
    return {
        "name": plugin.name,
        "version": plugin.metadata.version,
        "type": plugin.PLUGIN_TYPE,
        "status": str(plugin.status),
        "enabled": plugin.config.enabled,
        "tags": list(plugin.metadata.tags),
        "capabilities": list(plugin.metadata.capabilities),
    }
