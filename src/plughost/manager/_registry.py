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
    """A registry lists plugins, and looks them up by name, type, tag or capability.

    It supports `len`, `in` and iteration. Lists are in order of registration, except for `search`.

    A manager's registry returns a proxy for an isolated plugin, and for each operation of a
    `register(api)` plugin. A proxy's `config` is read-only, and its statistics cover the whole
    plugin. Its schema is in its tool descriptors, not in `metadata.input_schema`.
    """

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
        """Add a plugin without calling its `initialize`.

        Raises:
            KeyError: The name is taken.
        """
        if self._is_taken(checked(plugin).name):
            raise KeyError(f"A plugin named {plugin.name!r} is already registered.")
        self._put(plugin)

    def unregister(self, name: str) -> None:
        """Remove a plugin without calling its `cleanup`.

        Raises:
            KeyError: No plugin has that name.
        """
        self.get_or_raise(name)
        self._host.remove(self._host.registry.owner_of(name))

    def get(self, name: str) -> BasePlugin | None:
        """Return the plugin with this name, or `None`."""
        operation = self._host.registry.get(name)
        return self._view(operation) if operation else None

    def get_or_raise(self, name: str) -> BasePlugin:
        """Return the plugin with this name, or raise `KeyError`."""
        if (plugin := self.get(name)) is None:
            hint = did_you_mean(str(name), self.names())
            raise KeyError(sentences(f"No plugin named {name!r} is registered.", hint))
        return plugin

    def exists(self, name: str) -> bool:
        """Return whether a plugin with this name is registered."""
        return name in self._host.registry.routes

    def all(self) -> list[BasePlugin]:
        """Return every plugin, including those that are disabled or have failed."""
        return [self._view(operation) for operation in self._host.registry]

    def names(self) -> list[str]:
        """Return the name of every plugin."""
        return list(self._host.registry.routes)

    def list_by_type(self, plugin_type: str) -> list[BasePlugin]:
        """Return the plugins whose `PLUGIN_TYPE` is `plugin_type`."""
        return [self._view(one) for one in self._host.registry if one.kind == plugin_type]

    def list_by_tag(self, tag: str) -> list[BasePlugin]:
        """Return the plugins that have this tag, ignoring case."""
        wanted = tag.casefold()
        return [one for one in self.all() if wanted in map(str.casefold, one.metadata.tags)]

    def list_enabled(self) -> list[BasePlugin]:
        """Return the plugins whose `config.enabled` is on."""
        return [plugin for plugin in self.all() if plugin.config.enabled]

    def find_by_capability(self, capability: str) -> list[BasePlugin]:
        """Return the plugins with this text in any of `metadata.capabilities`, ignoring case."""
        wanted = capability.casefold()
        return [
            plugin
            for plugin in self.all()
            if any(wanted in offered.casefold() for offered in plugin.metadata.capabilities)
        ]

    def search(self, query: str, top_k: int = 5) -> list[BasePlugin]:
        """Return up to `top_k` plugins that share words with the query, with the best first."""
        matches = self._host.selector.select(query, top_k, lexical_only=True)
        return [self.get_or_raise(match.name) for match in matches]

    def to_tool_descriptors(self, plugin_names: list[str] | None = None) -> list[dict[str, Any]]:
        """Describe the enabled plugins as tools for OpenAI's Chat Completions API.

        With `plugin_names`, only those plugins are described. Unknown names are skipped.
        """
        return [plugin.metadata.to_tool_descriptor() for plugin in self._offered(plugin_names)]

    def to_anthropic_tools(self, plugin_names: list[str] | None = None) -> list[dict[str, Any]]:
        """Describe the enabled plugins as tools for Anthropic's Messages API.

        With `plugin_names`, only those plugins are described. Unknown names are skipped.
        """
        return [plugin.metadata.to_anthropic_tool() for plugin in self._offered(plugin_names)]

    def snapshot(self) -> list[dict[str, Any]]:
        """Return a summary of each plugin.

        A summary has `name`, `version`, `type`, `status`, `enabled`, `tags` and `capabilities`.
        """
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
