from dataclasses import dataclass, field
from typing import Any


@dataclass(init=False)
class PluginConfig:
    """These settings control how one instance of a class-style plugin runs.

    Raises:
        ValueError: `timeout` is not above 0, or `max_retries` is negative.
    """

    enabled: bool
    """Whether the plugin may be run, selected and described to a model."""
    timeout: float
    """The seconds that one attempt may take."""
    max_retries: int
    """How often a failed call is retried, when the caller asks for retries."""
    cache_results: bool
    """Whether to cache results, by input and by `context.user_id`.

    The cache holds up to 1,024 results, and gives each caller a copy. It never holds an action's
    result, and a host never uses a result from before an edit of the open document.
    """
    cache_ttl_sec: float
    """The seconds for which a cached result is kept."""
    custom: dict[str, Any] = field(repr=False)
    """The plugin's own settings. An installed plugin finds the user's `config` table here."""

    def __init__(
        self,
        enabled: bool = True,
        timeout: float = 30.0,
        max_retries: int = 3,
        cache_results: bool = False,
        cache_ttl_sec: float = 300,
        custom: dict[str, Any] | None = None,
    ) -> None:
        if not timeout > 0:
            raise ValueError(f"timeout must be above 0 seconds, not {timeout!r}.")
        if max_retries < 0:
            raise ValueError(f"max_retries must be 0 or more, not {max_retries!r}.")
        self.enabled = enabled
        self.timeout = timeout
        self.max_retries = max_retries
        self.cache_results = cache_results
        self.cache_ttl_sec = cache_ttl_sec
        self.custom = {} if custom is None else custom
