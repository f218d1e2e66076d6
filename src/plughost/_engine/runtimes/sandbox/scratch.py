"""Removing a plugin's private folder, which it may have made as hard to remove as it could."""

import os
from contextlib import suppress

from plughost._engine.runtimes.sandbox.kernel import closing, drop_root_powers, open_real, path_of


def remove_scratch(scratch: str) -> None:
    drop_root_powers()
    remove_tree(scratch)


def remove_tree(folder: str) -> None:
    """It follows no link. Each folder's contents move to the top, so depth does not matter."""
    with suppress(OSError), closing(open_real(folder)) as handle:
        top = _unlocked(handle)
        pending = os.listdir(top)
        while pending:
            with suppress(OSError):
                pending += _remove(top, f"{top}/{pending.pop()}")
        os.rmdir(folder)


def _remove(top: str, path: str) -> list[str]:
    """Return the names of the folders that it has moved to the top."""
    with suppress(IsADirectoryError):
        os.unlink(path)
        return []
    moved = []
    with closing(_open_folder(path)) as folder:
        for entry in list(os.scandir(_unlocked(folder))):
            if entry.is_dir(follow_symlinks=False):
                with closing(_open_folder(entry.path)) as inner:
                    _unlocked(inner)
                moved.append(os.urandom(16).hex())
                os.rename(entry.path, f"{top}/{moved[-1]}")
            else:
                os.unlink(entry.path)
    os.rmdir(path)
    return moved


def _open_folder(path: str) -> int:
    return os.open(path, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)


def _unlocked(folder: int) -> str:
    os.chmod(path_of(folder), 0o700)
    return path_of(folder)
