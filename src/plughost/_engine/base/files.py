import os
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` whole, so that a reader sees the old content or the new, never a part."""

    # A settings file is often a link into a dotfiles repository; the link must survive.
    target = path.resolve()
    make_private_folder(target.parent)
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(descriptor)
        if target.exists():
            os.chmod(draft, target.stat().st_mode)
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise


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
