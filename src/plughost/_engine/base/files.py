import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from plughost.contract._errors import PluginError


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_atomically(path: Path, content: bytes | Iterable[bytes], *, durable: bool = True) -> None:
    """Replace `path` whole, so that a reader sees the old content or the new, never a part.

    The draft's name is fixed, so that one left by a killed writer goes with the next write. Writers
    must therefore hold a lock, unless the content is a cache that shows whether it is whole.
    """
    # A settings file is often a link into a dotfiles repository; the link must survive.
    target = path.resolve()
    make_private_folder(target.parent)
    draft = target.with_name(f".{target.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if target.exists():
            os.chmod(draft, target.stat().st_mode)
        os.replace(draft, target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise PluginError(
            "The working folder has been deleted.",
            "Change to a folder that exists, and try again.",
            code="os_error",
        ) from None


def locked(path: Path) -> AbstractContextManager[object]:
    """Exclude other processes and threads while `path` is read, changed and written."""
    from filelock import FileLock

    make_private_folder(path.parent)
    return FileLock(path.with_name(f"{path.name}.lock"), timeout=60)


def file_stamp(path: str | Path) -> tuple[int, ...]:
    """Differs after any edit, even one that keeps the size and restores the modification time."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
