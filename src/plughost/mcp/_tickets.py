"""What makes one confirmation good for one call."""

import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from plughost._engine.base.files import make_private_folder

LIFETIME_SECONDS = 600


class Tickets:
    """A ticket travels with the question, sealed, and is spent by the answer.

    A spent one is a file in `folder`, so that it stays spent after a restart and for every replica
    that shares the folder. With no folder, spent tickets are kept in memory.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._spent: set[str] = set()

    def issue(self) -> str:
        return secrets.token_hex(16)

    def spend(self, ticket: str) -> bool:
        """Whether this is the ticket's first use."""
        # It becomes a file name, and whoever holds the server's token can seal any text.
        if not re.fullmatch("[0-9a-f]{32}", ticket) or ticket in self._spent:
            return False
        if self._folder is None:
            self._spent.add(ticket)
            return True
        make_private_folder(self._folder)
        _remove_expired(self._folder)
        try:
            (self._folder / ticket).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True


def _remove_expired(folder: Path) -> None:
    long_ago = time.time() - 2 * LIFETIME_SECONDS  # replicas' clocks may differ
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < long_ago:
                file.unlink()
