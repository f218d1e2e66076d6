"""Media types for file names, and safe names for saving files."""

import mimetypes
import os
import re
from collections.abc import Iterator
from functools import cache

UNKNOWN_TYPE = "application/octet-stream"

_OFFICE = "application/vnd.openxmlformats-officedocument"
# Python 3.11 lacks these, or later versions name them differently.
_COMMON_TYPES = {
    ".avif": "image/avif",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".epub": "application/epub+zip",
    ".flac": "audio/flac",
    ".gz": "application/gzip",
    ".js": "text/javascript",
    ".jsonl": "application/jsonl",
    ".log": "text/plain",
    ".m4a": "audio/mp4",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".toml": "application/toml",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}
_DEVICE = re.compile(r"(CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_MAX_STEM_BYTES = 180
_MAX_SUFFIX_BYTES = 32
_MAX_NUMBERED = 100


@cache
def _types() -> dict[str, str]:
    """Return the type of each suffix. The system's table is ignored, since machines differ."""
    return mimetypes.MimeTypes().types_map[True] | _COMMON_TYPES


def media_type_of(name: str) -> str:
    return _types().get(os.path.splitext(name)[1].lower(), UNKNOWN_TYPE)


def bare_type(media_type: str) -> str:
    """Return the type in lower case, without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def names_on_disk(name: str, media_type: str) -> Iterator[str]:
    """Yield a name that is safe on every system, and then alternatives in case it is taken."""
    last = re.split(r"[/\\]", name)[-1][-1000:]
    plain = "".join(c if c.isprintable() and c not in '<>:"|?*' else "_" for c in last)
    # A leading dot could make it a shell's start-up file, and a leading dash an option.
    plain = plain.lstrip(".- ").rstrip(". ") or f"file{_suffix_for(media_type)}"
    stem, suffix = os.path.splitext(f"_{plain}" if _DEVICE.match(plain) else plain)
    if len(suffix.encode()) > _MAX_SUFFIX_BYTES:
        stem, suffix = stem + suffix, ""
    stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore").rstrip(". ")
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in range(2, _MAX_NUMBERED))
    while True:  # Counting further would make each save slower than the last.
        yield f"{stem}-{os.urandom(6).hex()}{suffix}"


def _suffix_for(media_type: str) -> str:
    kind = bare_type(media_type)
    return next((suffix for suffix, known in _types().items() if known == kind), "")
