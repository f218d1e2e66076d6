"""Parts of `HostOptions`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from plughost._engine.model.operation import Operation


class BuiltIn(NamedTuple):
    """Operations that are the application's own code, and so pass no gate."""

    name: str
    operations: Sequence[Operation]
    grant: Sequence[str]


@dataclass(frozen=True)
class LoadOptions:
    use_catalog: bool = True
    """Whether a plugin that is in the catalog waits for its first call."""
    start_eager: bool = True
    """Off for a host that is opened only to list what the plugins offer."""
    watch: bool = False
    """Whether to reload as soon as settings, packages or sources change."""
    examining: bool = False
    """For `doctor`: every real load is in a worker, and ends with a health check."""
    enforce_requires: bool = True
    """Off for `plugins check`, which tries one plugin by itself."""
    step_seconds: float = 30.0


@dataclass(slots=True)
class Controls:
    """The two options of a host that `PluginManager` lets its user change while it runs."""

    safe_mode: bool = False
    hard_timeout: float = math.inf
