from time import monotonic

_MOST_DOUBLINGS = 20


class Backoff:
    """The pause that a run of failures earns: before a retry, a restart, or the next call."""

    def __init__(self, first: float, longest: float, tolerated: int = 0) -> None:
        """After `tolerated` failures, each one doubles the pause, from `first` up to `longest`."""
        self.failures = 0
        self._first = first
        self._longest = longest
        self._tolerated = tolerated
        self._failed_at = 0.0

    def fail(self) -> None:
        self.failures += 1
        self._failed_at = monotonic()

    def reset(self) -> None:
        self.failures = 0

    @property
    def active(self) -> bool:
        return self.failures > self._tolerated

    @property
    def pause(self) -> float:
        if not self.active:
            return 0.0
        doublings = min(self.failures - self._tolerated - 1, _MOST_DOUBLINGS)
        return min(self._first * 2.0**doublings, self._longest)

    @property
    def pause_left(self) -> float:
        return max(0.0, self._failed_at + self.pause - monotonic())
