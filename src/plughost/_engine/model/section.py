from typing import NamedTuple


class Section(NamedTuple):
    """A part of what the user is shown before agreeing."""

    title: str
    fields: dict[str, list[str]]

    @property
    def is_empty(self) -> bool:
        return not any(self.fields.values())
