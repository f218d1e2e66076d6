from enum import IntEnum, StrEnum


class PluginStatus(StrEnum):
    DISABLED = "disabled"
    ENABLED = "enabled"
    LOADING = "loading"
    ERROR = "error"
    UPDATING = "updating"
    DEPRECATED = "deprecated"
    INITIALIZING = "initializing"


class PluginPriority(IntEnum):
    """Named priorities for hooks. Higher ones run first."""

    CRITICAL = 1000
    HIGH = 100
    NORMAL = 50
    LOW = 10
    BACKGROUND = 1


class CostTier(StrEnum):
    """What a call costs: nothing, under $0.001, up to $0.01, or more."""

    FREE = "free"
    CHEAP = "cheap"
    MODERATE = "moderate"
    EXPENSIVE = "expensive"
