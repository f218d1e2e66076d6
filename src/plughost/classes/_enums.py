from enum import IntEnum, StrEnum


class PluginStatus(StrEnum):
    """A status says where a class-style plugin is in its life cycle.

    Attributes:
        DISABLED: It has not started, has been cleaned up, or started with `config.enabled` off.
        ENABLED: It has started and takes calls.
        LOADING: It has been discovered, and is waiting to start.
        ERROR: It did not start, or too many of its calls failed. Its `error_msg` says why.
        UPDATING: The host never sets this status. An application may use it.
        DEPRECATED: The host never sets this status. An application may use it.
        INITIALIZING: Its `initialize` method is running.
    """

    DISABLED = "disabled"
    ENABLED = "enabled"
    LOADING = "loading"
    ERROR = "error"
    UPDATING = "updating"
    DEPRECATED = "deprecated"
    INITIALIZING = "initializing"


class PluginPriority(IntEnum):
    """These are named priorities for `PluginManager.on`. A higher priority runs first."""

    CRITICAL = 1000
    HIGH = 100
    NORMAL = 50
    LOW = 10
    BACKGROUND = 1


class CostTier(StrEnum):
    """A tier says roughly what one call costs, so that selection can leave out costly plugins.

    Attributes:
        FREE: A call costs nothing.
        CHEAP: A call costs less than $0.001.
        MODERATE: A call costs up to $0.01.
        EXPENSIVE: A call costs more than $0.01.
    """

    FREE = "free"
    CHEAP = "cheap"
    MODERATE = "moderate"
    EXPENSIVE = "expensive"
