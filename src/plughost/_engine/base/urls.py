import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from plughost._engine.base.credentials import masked_words


def local_path(url: str) -> Path | None:
    """The path in a `file:` URL."""
    # Not urllib.request's url2pathname, which takes longer to import than a scan takes.
    scheme, server, path, *_ = urlsplit(url)
    if sys.platform == "win32":
        path = f"//{server}{path}" if server not in ("", "localhost") else path.removeprefix("/")
    return Path(unquote(path)) if scheme == "file" else None


def origin_of(url: str) -> str:
    """The scheme, host and port of a web address. Empty if it is none."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    return ""


def without_credentials(url: str) -> str:
    """Remove its user, its password and its query, which may be a signature."""
    parts = urlsplit(url)
    if not parts.netloc:
        return url
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def shown_url(url: str) -> str:
    """Return the URL without credentials, and mask what looks like a token in its path."""
    return url if local_path(url) else masked_words([without_credentials(url)])[0]
