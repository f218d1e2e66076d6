"""What plugins implement. A text has no byte order mark, and its lines end in a line feed."""

from pydantic import BaseModel, Field

from plughost import extension_point


class Finding(BaseModel):
    line: int = Field(ge=1)
    message: str


@extension_point(read_only=True)
def lint(text: str, path: str = "-") -> list[Finding]:
    """Report what is wrong with a Markdown text, which was read from `path`."""
    raise NotImplementedError


@extension_point(read_only=True)
def fix(text: str) -> str:
    """Return the text with its faults mended."""
    raise NotImplementedError
