"""Where a generator's items go, and how far it may run ahead of whoever reads them."""

from collections.abc import Callable

MOST_ITEMS = 512
MOST_BYTES = 4 * 1024 * 1024

ENDED = b""
"""The outcome of a run whose items went to its outlet. No result is empty."""
CLOSING_SECONDS = 3.0
"""How long a generator that was told to stop may take to do so."""


class Outlet:
    """One thread puts, and one event loop counts what was taken, so it needs no lock."""

    def __init__(self, deliver: Callable[[bytes], None]) -> None:
        self._deliver = deliver
        self.items = self.size = 0
        self.taken = (0, 0)
        """How many items, and how many bytes, so far."""
        self.on_room: Callable[[], object] = lambda: None
        """The producer's. It is called on the loop."""

    @property
    def is_full(self) -> bool:
        items, size = self.taken
        return self.items - items >= MOST_ITEMS or self.size - size >= MOST_BYTES

    def put(self, item: bytes) -> None:
        self.items += 1
        self.size += len(item)
        self._deliver(item)

    def note_taken(self, items: int, size: int) -> None:
        """The totals. The producer hears of them in portions, since waking it has a cost."""
        if items - self.taken[0] >= MOST_ITEMS // 4 or size - self.taken[1] >= MOST_BYTES // 4:
            self.taken = items, size
            self.on_room()
