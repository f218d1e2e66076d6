import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from plughost._engine.base.files import locked, write_atomically
from plughost._engine.base.toml_keys import Key, dotted
from plughost._engine.base.wording import SETTINGS_UNCHANGED
from plughost._engine.settings.keys import faults
from plughost._engine.settings.reading import MAX_FILE_BYTES, read_text, user_table
from plughost.contract._errors import SettingsError


class Draft:
    """The user's settings while they are being edited, as plain data."""

    def __init__(self, table: dict[str, Any]) -> None:
        self.table = table
        self.changes: list[tuple[Key, Any]] = []

    def get(self, key: Key, default: Any = None) -> Any:
        value: Any = self.table
        for part in key:
            if not isinstance(value, dict) or part not in value:
                return default
            value = value[part]
        return value

    def set(self, key: Key, value: Any) -> None:
        parent = self.table
        for depth, part in enumerate(key[:-1], start=1):
            parent = parent.setdefault(part, {})
            if not isinstance(parent, dict):
                raise SettingsError(f"{dotted(key[:depth])} is not a table.", SETTINGS_UNCHANGED)
        parent[key[-1]] = copy.deepcopy(value)
        self.changes.append((key, value))

    def add(self, key: Key, items: Iterable[str]) -> None:
        """To a list, unless they are in it."""
        present = self.get(key, [])
        if new := [item for item in dict.fromkeys(items) if item not in present]:
            self.set(key, [*present, *new])

    def remove(self, key: Key, item: str) -> None:
        if item in (present := self.get(key, [])):
            self.set(key, [other for other in present if other != item])

    def unset(self, key: Key) -> bool:
        """Remove a key, and say whether it was there."""
        if self.get(key) is None:
            return False
        del self.get(key[:-1])[key[-1]]
        self.changes.append((key, None))
        return True


@contextmanager
def editing(path: Path, save: Callable[[bytes], None] | None = None) -> Iterator[Draft]:
    """Edit the user's file under a lock, and save it only if the result is valid.

    `save` writes the file in another way. It is called even if no setting has changed.
    """
    try:
        with locked(path):
            original = read_text(path)
            draft = Draft(user_table(original, path))
            yield draft
            if found := list(faults(draft.table)):
                raise SettingsError(" ".join(found), SETTINGS_UNCHANGED)
            if draft.changes or save:
                content = _text_of(draft, original, path).encode()
                if len(content) > MAX_FILE_BYTES:
                    raise SettingsError(
                        f"{path} would be over {MAX_FILE_BYTES} bytes.", SETTINGS_UNCHANGED
                    )
                (save or partial(write_atomically, path))(content)
    except (OSError, UnicodeEncodeError) as error:
        reason = error.strerror or error if isinstance(error, OSError) else error.reason
        raise SettingsError(f"Cannot write {path}: {reason}.", SETTINGS_UNCHANGED) from None


def _text_of(draft: Draft, original: str, path: Path) -> str:
    from plughost._engine.settings.styling import rewritten

    if (text := rewritten(original, draft.changes, draft.table)) is None:
        raise SettingsError(
            f"This change cannot be written into {path} as the file is laid out.",
            f"{SETTINGS_UNCHANGED} Make the change in an editor.",
        )
    return text
