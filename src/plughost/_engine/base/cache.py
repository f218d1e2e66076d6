import copy
import hashlib
import json
from typing import Any

from plughost.contract._file import File

MOST_RESULTS = 1024
MISS: Any = object()


class ResultCache:
    """Recent results of one operation. Every caller gets a copy of its own."""

    def __init__(self, seconds: float) -> None:
        from cachetools import TTLCache

        self.seconds = seconds
        self._results: TTLCache[bytes, Any] = TTLCache(MOST_RESULTS, seconds)

    @staticmethod
    def key(facts: Any) -> bytes | None:
        """None unless the facts are plain data, since equal ones could not be recognised."""
        try:
            text = json.dumps(facts, sort_keys=True, default=_file_as_dict)
            return hashlib.sha256(text.encode()).digest()
        except (TypeError, ValueError, RecursionError):
            return None

    def get(self, key: bytes) -> Any:
        result = self._results.get(key, MISS)
        return result if result is MISS else copy.deepcopy(result)

    def put(self, key: bytes, result: Any) -> None:
        try:
            self._results[key] = copy.deepcopy(result)
        except Exception:  # a result that cannot be copied cannot be shared safely either
            return


def _file_as_dict(value: Any) -> dict[str, str]:
    if not isinstance(value, File):
        raise TypeError
    return value.to_dict()
