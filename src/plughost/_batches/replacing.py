import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path


def replace_file(path: Path, pieces: Iterable[bytes]) -> None:
    """As `write_atomically`, for content that is too large to hold and may be read from `path`."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            os.chmod(draft, target.stat().st_mode)
        os.replace(draft, target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
