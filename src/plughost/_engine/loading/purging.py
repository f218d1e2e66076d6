"""Removing a plugin's `data_dir` and `cache_dir`."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from plughost._engine.base.identity import Folders
from plughost.contract._errors import PluginError

if sys.platform == "linux":
    from plughost._engine.runtimes.sandbox.scratch import remove_tree


def kept_folders(folders: Folders) -> dict[Path, tuple[str, str]]:
    """Each that exists, with its distribution and its plugin."""
    found = (folder for parent in folders.of_plugins for folder in sorted(parent.glob("*+*")))
    parts = {folder: folder.name.partition("+") for folder in found}
    return {folder: (unquote(part[0]), unquote(part[2])) for folder, part in parts.items()}


def remove_folder(folder: Path) -> None:
    """A plugin has filled it, so no link in it is followed."""
    with suppress(OSError):
        os.unlink(folder)  # if it is a link itself
    if sys.platform == "linux":
        remove_tree(os.path.join(os.path.realpath(folder.parent), folder.name))
    else:
        shutil.rmtree(folder, ignore_errors=True)
        _unlock(folder)
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        raise PluginError(
            f"Cannot remove all of {folder}.",
            "Close the programs that use the plugin, and run the command again.",
        )


def _unlock(folder: Path) -> None:
    """Windows deletes no read-only file, such as those of a git repository."""
    for parent, _, names in os.walk(folder):
        for file in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if stat.S_ISREG(os.lstat(file).st_mode):
                    os.chmod(file, stat.S_IREAD | stat.S_IWRITE)
