import copy
import hashlib
import json
from collections.abc import Hashable
from typing import Any

MOST_RESULTS = 1024
MISS: Any = object()


class ResultCache:
    """Recent results of one operation. Every caller gets a copy of its own."""

    def __init__(self, seconds: float) -> None:
        from cachetools import TTLCache

        self.seconds = seconds
        self._results: TTLCache[Hashable, Any] = TTLCache(MOST_RESULTS, seconds)

    @staticmethod
    def key(arguments: dict[str, Any], user: str, session: Any = None) -> Hashable | None:
        """None if the arguments are not plain data, since equal ones could not be recognised."""
        document = (str(session.path), id(session)) if getattr(session, "path", None) else None
        try:
            text = json.dumps([user, document, arguments], sort_keys=True)
        except (TypeError, ValueError, RecursionError):
            return None
        return hashlib.sha256(text.encode()).digest()

    def get(self, key: Hashable | None) -> Any:
        result = self._results.get(key, MISS)
        return result if result is MISS else copy.deepcopy(result)

    def put(self, key: Hashable | None, result: Any) -> None:
        if key is None:
            return
        try:
            self._results[key] = copy.deepcopy(result)
        except Exception:  # a result that cannot be copied cannot be shared safely either
            return
