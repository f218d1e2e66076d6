"""A client's `command` and `args`, as words that mean the same in any folder."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path

from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

_OPTION = re.compile(r"(?s)(--?[\w-]+=)?(.*)")
_RELATIVE = re.compile(r"\.\.?(?:[/\\]|$)|~[/\\]")
# The paths after one of these do not start in the project's folder.
_CHANGES_FOLDER = ("--directory", "--cwd")
_RUNS_ELSEWHERE = re.compile(r"(docker|podman|kubectl|ssh|wsl)(\.exe)?")
_FOR_A_SHELL = re.compile(r"&&?|\|\|?|\d?>.*|<|.*;|\$[A-Z_(].*")
_SPLIT_IT = "Put the program alone in command, and each argument in args."


def split_command(command: str, filled: Callable[[str], str], workspace: Path | None) -> list[str]:
    """Cursor takes a whole command line for `command`, and a path may have spaces too."""

    def is_file(word: str) -> bool:
        path = os.path.join(workspace or "", expand_home(filled(word)))
        return any(os.path.isfile(path + suffix) for suffix in ("", ".exe", ".cmd", ".bat"))

    if not re.search(r"""[\s"]""", command) or is_file(command):
        return [command]
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "\\" if os.sep == "/" and not re.search(r"\\\w", command) else ""
    try:
        words = list(lexer)
    except ValueError:
        raise PluginError("its command has a quote that is not closed.", _SPLIT_IT) from None
    if "=" in words[0] or any(map(_FOR_A_SHELL.fullmatch, words)):
        raise PluginError("its command is a line for a shell.", _SPLIT_IT)
    if command.startswith(words[0]) and re.search(r"[/\\]", words[0]) and not is_file(words[0]):
        raise PluginError(
            "its command is a path with spaces, and no such program is on this machine.",
            "Correct the path.",
        )
    return words


def anchored(words: list[str], workspace: Path | None) -> list[str]:
    """An editor starts a server in the project's folder, and a host starts it in its own."""
    done: list[str] = []
    for word in words:
        option, path = _OPTION.findall(word)[0]
        is_folder = (option.rstrip("=") or "".join(done[-1:])) in _CHANGES_FOLDER
        is_path = is_folder or (not done and bool(os.path.dirname(path)))
        # A plain word such as "build" may be a subcommand, even if a folder has that name.
        if workspace and done and re.search(r"[./\\]", path):
            is_path |= os.path.exists(workspace / path)
        done.append(
            option + _absolute(path, workspace) if is_path or _RELATIVE.match(path) else word
        )
        if is_folder or _RUNS_ELSEWHERE.fullmatch(os.path.basename(word)):
            break
    return [*done, *words[len(done) :]]


def _absolute(path: str, workspace: Path | None) -> str:
    if os.path.isabs(path):
        return path
    if workspace is None and not path.startswith("~"):
        raise PluginError(
            "its command has a relative path, and this file does not say where that starts.",
            "Write the whole path.",
        )
    return os.path.normpath((workspace or Path()) / expand_home(path))
