"""What a server's program needs in a sandbox: one start, and the right to read its own code."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from plughost._engine.discovery.programs import Program, is_python, on_path, script_at

_LONGEST_START = 4096
_MOST_INTERPRETERS = 4
# What pip and uv write where the path of a Python is too long for the first line, or has a space.
_BY_WAY_OF_SH = re.compile(r"""#!/bin/sh\n'{3}exec' (['"]?)(/.+?)\1 "\$0" "\$@"\n""")
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".node", ".wasm")
# conda keeps the last two there, and its Node does not start without the first of them.
_OF_AN_INSTALLATION = ("lib", "lib64", "ssl/openssl.cnf", "ssl/cacert.pem")
_BUILT_INTO = ("bin", "build", "dist", "lib", "out", "src")


class Confined(NamedTuple):
    words: list[str]
    code: list[Path]
    import_path: list[Path]
    """Folders of which only the modules are code."""


def confined(program: Program, values: Mapping[str, str], start: Path) -> Confined:
    """`values` are its own variables, and `start` is its working folder."""
    if program.in_python:
        file = program.words if program.in_python[0] == "file" else []
        return Confined(program.words, *_code_of_script(["python", *file], start))
    words = _without_wrappers(program.words, values)
    code, import_path = _code_of_script(words, start)
    folders = filter(os.path.isabs, values.get("PYTHONPATH", "").split(os.pathsep))
    return Confined(words, [*code, *_code_of(words[0])], [*import_path, *map(Path, folders)])


def _without_wrappers(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """With a script's interpreter in front, since `env` would start a second program."""
    command = list(words)
    for _ in range(_MOST_INTERPRETERS):
        if not (interpreter := _interpreter_of(command[0], values)):
            break
        command[:0] = interpreter
    return command


def _code_of(program: str) -> Iterator[Path]:
    """A program, with the libraries that were installed with it."""
    real = Path(os.path.realpath(program))
    yield real
    prefixes = [real.parent.parent] if real.parent.name == "bin" else []
    if (marker := Path(program).parent.parent / "pyvenv.cfg").is_file():
        yield marker
        prefixes.append(marker.parent)
    shared = _shared_folders()
    parts = (one / part for one in prefixes if one not in shared for part in _OF_AN_INSTALLATION)
    yield from filter(Path.exists, parts)


def _code_of_script(words: Sequence[str], start: Path) -> tuple[list[Path], list[Path]]:
    """What an interpreter's script may load: code, and folders of which only modules are code."""
    if (index := script_at(words, start)) is None:
        return [], []
    script = Path(os.path.realpath(start / words[index]))
    if is_python(words[0]):
        return [script], [] if script.parent.name == "bin" else [script.parent]
    return [script, *(_node_code(script) if script.suffix in (*_JAVASCRIPT, "") else ())], []


def _node_code(script: Path) -> Iterator[Path]:
    """Not a whole project, which also holds files such as `.env`."""
    yield from filter(Path.is_dir, (folder / "node_modules" for folder in script.parents))
    if "node_modules" in script.parts:
        return
    yield from (one for one in script.parent.iterdir() if _is_plain(one, _JAVASCRIPT))
    for folder in script.parents:
        if (manifest := folder / "package.json").is_file():
            yield manifest
            # `npm install` in the home folder leaves such a file, and ~/src is no part of it.
            if not any(home.is_relative_to(folder) for home in _shared_folders()):
                names = (
                    _BUILT_INTO if folder == script.parent else script.relative_to(folder).parts[:1]
                )
                built = (folder / name for name in names if name in _BUILT_INTO)
                yield from (one for one in built if one.is_dir() and not one.is_symlink())
            return


def _shared_folders() -> list[Path]:
    """They are laid out like an installation or a package, and hold much else."""
    return [Path(os.path.realpath(os.path.expanduser(one))) for one in ("~", "~/.local")]


def _is_plain(file: Path, suffixes: tuple[str, ...]) -> bool:
    return file.suffix in suffixes and file.is_file() and not file.is_symlink()


def _interpreter_of(program: str, values: Mapping[str, str]) -> list[str]:
    start = ""
    with suppress(OSError), open(program, "rb") as file:
        start = os.fsdecode(file.read(_LONGEST_START))
    if wrapped := _BY_WAY_OF_SH.match(start):
        return [wrapped[2]]
    words = start[2:].partition("\n")[0].split() if start.startswith("#!") else []
    if words and os.path.basename(words[0]) == "env":
        name, *options = [word for word in words[1:] if word != "-S"] or [""]
        found = on_path(name, values)
        return [found, *options] if found else words
    return words
