import os
import sys
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`, since PowerShell does not. A name such as `~draft.txt` is kept."""
    text = os.fspath(path)
    # Windows would take any text after the tilde for a user's name.
    is_plain = sys.platform == "win32" and text[1:2] not in ("", "/", "\\")
    return Path(text if is_plain else os.path.expanduser(text))
