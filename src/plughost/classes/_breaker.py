from time import monotonic

FAILURES_TOLERATED = 10
PAUSE_SECONDS = 5.0


class Breaker:
    """When a plugin has failed so often that it needs a rest."""

    def __init__(self) -> None:
        self.calls = self.failures = 0
        self.tripped_at: float | None = None

    def record_failure(self) -> bool:
        """Count one of the plugin's own failures, and say whether that is too many."""
        self.calls += 1
        self.failures += 1
        if self.failures > FAILURES_TOLERATED and self.failures > self.calls / 2:
            self.tripped_at = monotonic()
        return self.tripped_at is not None

    @property
    def rested(self) -> bool:
        return self.tripped_at is not None and monotonic() - self.tripped_at >= PAUSE_SECONDS
