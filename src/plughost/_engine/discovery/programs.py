"""Finding the program that a server's command names, without running it."""

import os
import re
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from importlib_metadata import distributions

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.patterns import lazy_pattern
from plughost._engine.base.secrets import settings_path
from plughost._engine.base.wording import did_you_mean, listed
from plughost._engine.discovery.scan import offered_by
from plughost._engine.model.candidate import Candidate
from plughost.contract._errors import PluginError

_PYTHON = lazy_pattern(r"(python|pypy)[0-9.]*w?")
_INTERPRETER = lazy_pattern(
    rf"{_PYTHON.pattern}|node(js)?|deno|bun|ruby|perl|php|java|(ba|da|z)?sh"
)
_SCRIPTS = (
    "",
    ".py",
    ".pyz",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".rb",
    ".pl",
    ".php",
    ".jar",
    ".sh",
)
_RUNS_MODULE = lazy_pattern(r"-[bBdEiIOPqsSuvx]*m.*")
_RUNS_TEXT = lazy_pattern(r"-[bBdEiIOPqsSuvx]*c.*|-e|--eval.*|-p|--print")
_OWN_WORDS = "Give the program and each argument as a word of its own."
_TAKES_A_VALUE = ("-W", "-X", "-r", "--require", "--import", "--loader", "--env-file", "-cp")


class Program(NamedTuple):
    words: list[str]
    """The command, whose program is an absolute path unless `in_python` is set."""
    in_python: tuple[str, str] | None = None
    """For a private environment, which has no Python of its own: a kind and what it names.

    The kinds are "entry" for a console script, "module" and "file".
    """


def find_program(candidate: Candidate, values: Mapping[str, str], folder: Path) -> Program:
    """`values` are the server's own variables, and `folder` is that of the settings."""
    assert candidate.server is not None
    name, *arguments = candidate.server.command
    if candidate.environment:
        return _in_environment(candidate, name, arguments)
    if os.path.dirname(name):
        found, where = executable(settings_path(name, folder)), "is no file that can be run"
    else:
        found, where = on_path(name, values), "is not on PATH"
    if found is None:
        raise PluginError(
            f"Its program {masked_words([name])[0]!r} {where}.",
            _OWN_WORDS
            if " " in name and not arguments
            else "Install it, or put its whole path in the server's command.",
        )
    words = [found, *arguments]
    index = _first_operand(words) if _INTERPRETER.fullmatch(program_name(found)) else None
    script = Path(words[index] if index else "")
    if script.is_absolute() and script.suffix in _SCRIPTS[1:] and not os.path.exists(script):
        raise PluginError(f"Its script {script} does not exist.", "Correct the server's command.")
    return Program(words)


def on_path(name: str, values: Mapping[str, str]) -> str | None:
    """Never in the working folder, where a project could have put a program of that name."""
    folders = values.get("PATH", os.environ.get("PATH", os.defpath)).split(os.pathsep)
    # A desktop client starts the host with none of its environment on PATH.
    folders.append(sysconfig.get_path("scripts"))
    found = (executable(Path(folder, name)) for folder in folders if os.path.isabs(folder))
    return next(filter(None, found), None)


def executable(path: Path) -> str | None:
    """Not `shutil.which`, which before Python 3.12 adds no suffix to a path on Windows."""
    files = [str(path)]
    if sys.platform == "win32" and path.suffix.lower() not in (".exe", ".com", ".cmd", ".bat"):
        files = [f"{path}{suffix}" for suffix in (".exe", ".com", ".cmd", ".bat")]
    return next((one for one in files if os.path.isfile(one) and os.access(one, os.X_OK)), None)


def program_name(word: str) -> str:
    return re.sub(r"\.(exe|cmd|bat)$", "", os.path.basename(word).lower())


def is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(program_name(word)))


def script_at(words: Sequence[str], start: Path) -> int | None:
    """Which word is the file that an interpreter is to run. A relative one is in `start`.

    A sandbox lets the server read that file, so this is None in any doubt.
    """
    if not _INTERPRETER.fullmatch(program_name(words[0])) or not (index := _first_operand(words)):
        return None
    file = start / words[index]
    is_script = not words[index].startswith("-") and file.suffix in _SCRIPTS
    return index if is_script and os.path.isfile(file) else None


def runs_module(words: Sequence[str]) -> bool:
    """Whether it is `python -m`, in any spelling."""
    index = _first_operand(words) if is_python(words[0]) else None
    return bool(index and _RUNS_MODULE.fullmatch(words[index]))


def _first_operand(words: Sequence[str]) -> int | None:
    """The word after an interpreter's own options, or the option that stands for a script."""
    for index, word in enumerate(words[1:], start=1):
        is_value = words[index - 1] in _TAKES_A_VALUE
        is_verb = word == "run" and program_name(words[0]) in ("deno", "bun")
        if _RUNS_MODULE.fullmatch(word) or _RUNS_TEXT.fullmatch(word):
            return index
        if not (word.startswith("-") or is_value or is_verb):
            return index
    return None


def _in_environment(candidate: Candidate, name: str, arguments: list[str]) -> Program:
    environment = candidate.environment
    assert environment is not None
    own = offered_by(candidate.metadata, "console_scripts", environment)
    everyones = (
        script
        for package in distributions(path=[str(environment)])
        for script in offered_by(package, "console_scripts", environment)
    )
    for scripts in (own, everyones):
        if script := next((one for one in scripts if one.name == name), None):
            return Program([name, *arguments], ("entry", script.target))
    if _PYTHON.fullmatch(name):
        match arguments:
            case ["-m", module, *rest]:
                return Program([module, *rest], ("module", module))
            case [file, *_] if not file.startswith("-"):
                return Program(arguments, ("file", file))
    if not os.path.dirname(name) and (found := executable(environment / "bin" / name)):
        return Program([found, *arguments])
    names = [script.name for script in own]
    raise PluginError(
        f"The package {candidate.distribution} has no command {name!r}.",
        (_OWN_WORDS if " " in name else did_you_mean(name, names))
        or f"Use {listed([*names, 'python -m MODULE'])} or python FILE as the server's command.",
    )
