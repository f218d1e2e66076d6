from typing import Any

from plughost._engine.model.match import EmbedFunction
from plughost._engine.model.operation import Operation
from plughost.classes._base import BasePlugin
from plughost.classes._enums import CostTier
from plughost.manager._registry import PluginRegistry


class AIPluginSelector:
    """A selector picks the plugins that fit a request in plain words.

    A matching word counts most in a plugin's name, then in its tags, then in its description and
    capabilities, and least in its use cases.

    Args:
        registry: The plugins to choose from.
        embed_fn: A function from text to a vector, which lets the selector match by meaning too.
    """

    def __init__(self, registry: PluginRegistry, embed_fn: EmbedFunction | None = None) -> None:
        self.registry = registry
        self._own = registry._host.new_selector(embed_fn) if embed_fn is not None else None

    def select(
        self,
        query: str,
        plugin_type: str | None = None,
        max_cost: CostTier | None = None,
        top_k: int = 3,
    ) -> list[BasePlugin]:
        """Return the enabled plugins that fit a request, with the best first.

        The list is empty if no plugin fits. Ties are ordered by name.

        Args:
            query: The request, in plain words.
            plugin_type: The only `PLUGIN_TYPE` to consider.
            max_cost: The highest cost tier to consider.
            top_k: The most plugins to return.
        """
        tiers = list(CostTier)
        affordable = tiers if max_cost is None else tiers[: tiers.index(CostTier(max_cost)) + 1]

        def is_eligible(operation: Operation) -> bool:
            plugin = self.registry._view(operation)
            fits = plugin_type in (None, operation.kind) and plugin.metadata.cost_tier in affordable
            return fits and plugin._is_usable

        matches = (self._own or self.registry._host.selector).select(query, top_k, is_eligible)
        return [self.registry.get_or_raise(match.name) for match in matches]

    def select_one(self, query: str, **kwargs: Any) -> BasePlugin | None:
        """Return the plugin that best fits a request, or `None`. It takes `select`'s filters."""
        kwargs["top_k"] = 1
        return next(iter(self.select(query, **kwargs)), None)
