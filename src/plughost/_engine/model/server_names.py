"""The names of a server's operations, which must fit what every model provider accepts."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

_LONGEST = 64
_MARK = 6
_LONGEST_STEM = _LONGEST - _MARK - 1


def operation_names(server: str, tools: Collection[str]) -> dict[str, str]:
    """By tool. They do not depend on the order, and a name that fits as it is stays its tool's."""
    plain = {tool: _fitted(f"{server}_{tool}") for tool in tools}
    claims = Counter(plain.values())
    return {
        tool: name
        if len(name) <= _LONGEST and (claims[name] == 1 or _fitted(tool) == tool)
        else f"{name[:_LONGEST_STEM]}_{hashlib.sha256(tool.encode()).hexdigest()[:_MARK]}"
        for tool, name in plain.items()
    }


def unmarked(operation: str) -> str:
    return re.sub(rf"_[0-9a-f]{{{_MARK}}}$", "", operation)


def may_be_of(server: str, operation: str) -> bool:
    return operation.startswith(_fitted(f"{server}_")[:_LONGEST_STEM])


def _fitted(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
