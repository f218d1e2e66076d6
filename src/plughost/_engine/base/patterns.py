import re
from typing import Any, cast


def lazy_pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled at its first use. Every start would otherwise pay for patterns that few need."""
    return cast(re.Pattern[str], _Uncompiled(text, flags))


class _Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, member := getattr(re.compile(self.pattern, self._flags), name))
        return member
