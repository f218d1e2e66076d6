from enum import IntEnum, StrEnum


class PluginStatus(StrEnum):
    """A status says where a class-style plugin is in its life cycle."""

    DISABLED = "disabled"
    """It has not started, has been cleaned up, or started with `config.enabled` off."""
    ENABLED = "enabled"
    """It has started and takes calls."""
    LOADING = "loading"
    """It has been discovered, and is waiting to start."""
    ERROR = "error"
    """It did not start, or too many of its calls failed. Its `error_msg` says why."""
    UPDATING = "updating"
    """The host never sets this status. An application may use it."""
    DEPRECATED = "deprecated"
    """The host never sets this status. An application may use it."""
    INITIALIZING = "initializing"
    """Its `initialize` method is running."""


class PluginPriority(IntEnum):
    """These are named priorities for `PluginManager.on`. A higher priority runs first."""

    CRITICAL = 1000
    """This runs before all of the others."""
    HIGH = 100
    """This runs before a hook with the default priority."""
    NORMAL = 50
    """This is the default."""
    LOW = 10
    """This runs after a hook with the default priority."""
    BACKGROUND = 1
    """This runs after all of the others."""


class CostTier(StrEnum):
    """A tier says roughly what one call costs, so that selection can leave out costly plugins."""

    FREE = "free"
    """A call costs nothing."""
    CHEAP = "cheap"
    """A call costs less than $0.001."""
    MODERATE = "moderate"
    """A call costs up to $0.01."""
    EXPENSIVE = "expensive"
    """A call costs more than $0.01."""
