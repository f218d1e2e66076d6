from dataclasses import dataclass, field
from typing import Any


@dataclass(init=False)
class PluginConfig:
    """How one instance of a class-style plugin runs. `custom` is the plugin's own."""

    enabled: bool
    timeout: float
    max_retries: int
    cache_results: bool
    cache_ttl_sec: float
    custom: dict[str, Any] = field(repr=False)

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
