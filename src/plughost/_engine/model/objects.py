from collections.abc import Iterator, Mapping
from typing import Any

from plughost._engine.base.wording import did_you_mean, sentences
from plughost._engine.model.record import PluginRecord


class Objects(Mapping[str, Any]):
    """This read-only mapping holds the loaded objects by plugin name, in allowlist order.

    Looking up a plugin that is not loaded raises a `KeyError` whose message says why.
    """

    def __init__(self, objects: dict[str, Any], records: list[PluginRecord]) -> None:
        self._objects = objects
        self.records = records
        """A record for each plugin of the group, and for each allowed name that is missing."""

    def __getitem__(self, name: str) -> Any:
        if name in self._objects:
            return self._objects[name]
        raise _NotLoaded(name, self.records)

    def __iter__(self) -> Iterator[str]:
        return iter(self._objects)

    def __len__(self) -> int:
        return len(self._objects)

    def __repr__(self) -> str:
        return f"Objects({self._objects!r})"


class _NotLoaded(KeyError):
    """One who picks a driver by name should learn why it is not there."""

    def __init__(self, name: str, records: list[PluginRecord]) -> None:
        super().__init__(name)
        self._records = records

    def __str__(self) -> str:
        name = self.args[0]
        for record in self._records:
            if record.name == name:
                return sentences(f"The plugin {name!r} is not loaded.", record.error, record.hint)
        advice = did_you_mean(str(name), (record.name for record in self._records))
        return sentences(f"No plugin named {name!r} is installed.", advice)
