import errno
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from plughost.contract._errors import PluginError

if sys.platform == "win32":
    from plughost._engine.base import windows

Result = TypeVar("Result")
_PATIENCE_SECONDS = 3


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
        write_draft(draft, target, content, durable=durable)
        when_free(lambda: os.replace(draft, target), _PATIENCE_SECONDS if durable else 0)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_draft(
    draft: Path, target: Path, content: bytes | Iterable[bytes], *, durable: bool = True
) -> None:
    """A new file that is ready to be renamed to `target`."""
    with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
        file.writelines([content] if isinstance(content, bytes) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    # On Windows the mode is only a read-only mark, with which the draft could not be removed.
    if target.exists() and sys.platform != "win32":
        os.chmod(draft, target.stat().st_mode)


def when_free(action: Callable[[], Result], seconds: float = _PATIENCE_SECONDS) -> Result:
    """Do something to a file, and wait briefly if Windows says that it is in use.

    There, a file that is open cannot be replaced, and one that is being replaced cannot be opened.
    Other hosts, editors and virus scanners all open files for a moment.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except PermissionError as error:
            if sys.platform != "win32":
                raise
            if time.monotonic() >= deadline:
                error.strerror = "another program has it open, or access to it is denied"
                raise
        time.sleep(0.02)


def cure_for(error: OSError, otherwise: str) -> str:
    """Return the first half of a hint: what to do about this error."""
    if not isinstance(error, PermissionError):
        return otherwise
    if sys.platform == "win32":
        return "Close any program that has it open, or check its permissions"
    return "Check its permissions"


def open_shared(path: Path, *, append: bool = False) -> int:
    """A descriptor that lets other processes rename the file, and append to it at the same time."""
    if sys.platform == "win32":
        return windows.open_shared(path, append=append)
    return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT if append else os.O_RDONLY, 0o600)


def append_shared(descriptor: int, content: bytes) -> int:
    """Write to a file from `open_shared`, so that no other process's write overlaps this one."""
    if sys.platform == "win32":
        return windows.append_shared(descriptor, content)
    return os.write(descriptor, content)


@contextmanager
def reporting_broken_pipe() -> Iterator[None]:
    """Raise `BrokenPipeError` on Windows too, which reports an invalid argument instead."""
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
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
    """Differs after an edit. Except on Windows, even if the size and modification time are kept."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
