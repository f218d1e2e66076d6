"""The hash of every file in a private environment, at the cost of looking at each one.

A record keeps each file's size and change time with its hash, and only a file that differs from
the record is read.

Bytecode differs from one machine to the next, so no pin can cover it, and yet Python runs it in
place of the source. The record therefore also vouches for the bytecode that the host has made.
Any other is removed, and compiled again from the source.
"""

import json
import os
import re
import sys
import time
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from importlib_metadata import distributions

from plughost._engine.base.files import write_atomically
from plughost._engine.base.leases import LEASE_FILE
from plughost._engine.base.packages import is_installers_note, recorded_files

if sys.platform == "win32":
    from plughost._engine.base import windows

_LOCKS = (LEASE_FILE, ".lock")
_CACHE = "/__pycache__/"
_SECOND = 10**9
_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
# How an installer names the interpreter in a script. The second form is for an awkward path.
_PYTHON = rb"/[^\n'\"$`;|&]*/(python|pypy)[\w.]*"
_SHEBANG = re.compile(
    rb"\A#!(%b|/bin/sh\n'''exec' '?%b'? \"\$0\" \"\$@\"\n' ''')\n" % (_PYTHON, _PYTHON)
)

_Stamp = list[int]
"""A file's change time, modification time and size."""


class Inventory(NamedTuple):
    hashes: dict[str, str]
    intrusions: dict[str, str]
    """Each path that no hash can stand for, with what is wrong."""


Inventories = dict[Path, Inventory]
"""Those already taken in one look at the plugins, since several may share an environment."""


def take_inventory(environment: Path, pins: Path, *, is_new: bool = False) -> Inventory:
    """`is_new` says that it has just been installed, so that its bytecode is the host's own."""
    known_stamps, known = _read_record(record_file(pins, environment))
    stamps, intrusions = _look_at(environment)
    hashes = known
    if stamps != known_stamps:
        hashes = _hashes(environment, stamps, known_stamps, known)
        if foreign := _shipped(environment, hashes) if is_new else _foreign_bytecode(hashes, known):
            intrusions |= _compile_again(environment, foreign, hashes)
            seen, stamps = stamps, _look_at(environment)[0]
            hashes = _hashes(environment, stamps, seen, hashes)
        if not intrusions:
            record = json.dumps({"format": 1, "stamps": stamps, "hashes": hashes}).encode()
            with suppress(OSError):  # the next start then reads the files again
                write_atomically(record_file(pins, environment), record, durable=False)
    return Inventory(
        {file: sha for file, sha in hashes.items() if not _is_cached(file)}, intrusions
    )


def record_file(pins: Path, environment: Path) -> Path:
    """It lies with the pins, since whoever could write it could get a change past one."""
    return pins / "stamps" / f"{environment.name}.json"


def hash_file(path: Path) -> str | None:
    import hashlib

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _read_record(file: Path) -> tuple[dict[str, _Stamp], dict[str, str]]:
    try:
        record = json.loads(file.read_bytes())
        return dict(record["stamps"]), dict(record["hashes"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}, {}


def _look_at(environment: Path) -> tuple[dict[str, _Stamp], dict[str, str]]:
    stamps, intrusions = {}, {}
    folders = [(str(environment), "")]
    for folder, prefix in folders:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    file = prefix + entry.name
                    if entry.is_file(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            stamps[file] = _stamp(entry)
                    elif entry.is_dir(follow_symlinks=False):
                        folders.append((entry.path, f"{file}/"))
                    else:
                        intrusions[entry.path] = f"{file} is a link or a special file"
        except OSError:  # a module could still be opened by its name
            intrusions[folder] = f"{prefix or folder} cannot be listed"
    for file in [one for one in stamps if one in _LOCKS or is_installers_note(one)]:
        del stamps[file]
    return stamps, intrusions


def _stamp(entry: os.DirEntry[str]) -> _Stamp:
    status = entry.stat(follow_symlinks=False)
    if sys.platform == "win32":  # st_ctime is the time of its creation there
        return [windows.change_time(entry.path), status.st_mtime_ns, status.st_size]
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size]


def _hashes(
    environment: Path,
    stamps: dict[str, _Stamp],
    known_stamps: dict[str, _Stamp],
    known: dict[str, str],
) -> dict[str, str]:
    hashes = {f: known[f] for f in stamps if f in known and stamps[f] == known_stamps.get(f)}
    differing = [file for file in stamps if file not in hashes]
    # A second edit within one tick of the clock would leave the same stamp, so that tick must
    # be over before a file is read.
    newest = max((stamps[file][0] for file in differing), default=0)
    tick = _TICK if newest % _SECOND else _COARSE_TICK
    time.sleep(min(max(newest + tick - time.time_ns(), 0), tick) / _SECOND)
    for file in differing:
        read = _hash_script if file.startswith("bin/") else hash_file
        hashes[file] = read(environment / file) or "unreadable"
    return hashes


def _hash_script(path: Path) -> str | None:
    """Without the path of its interpreter, which would tie the pin to one machine."""
    import hashlib

    with suppress(OSError), path.open("rb") as file:
        if file.read(2) == b"#!":
            return hashlib.sha256(_SHEBANG.sub(b"#!python\n", b"#!" + file.read())).hexdigest()
    return hash_file(path)


def _foreign_bytecode(hashes: dict[str, str], known: dict[str, str]) -> list[str]:
    def is_as_known(file: str) -> bool:
        return hashes.get(file) == known.get(file)

    cached = filter(_is_cached, hashes)
    return [file for file in cached if not (is_as_known(file) and is_as_known(_source_of(file)))]


def _shipped(environment: Path, hashes: dict[str, str]) -> list[str]:
    """What lies among new bytecode, and came in a wheel."""
    packages = distributions(path=[str(environment)])
    recorded = {file for package in packages for file in recorded_files(package)}

    def is_compiled_here(file: str) -> bool:
        return file.endswith(".pyc") and _source_of(file) in hashes and file not in recorded

    return [file for file in hashes if _is_cached(file) and not is_compiled_here(file)]


def _is_cached(file: str) -> bool:
    return _CACHE in f"/{file}"


def _source_of(cached: str) -> str:
    folder, _, name = f"/{cached}".rpartition(_CACHE)
    return f"{folder}/{name.partition('.')[0]}.py"[1:]


def _compile_again(environment: Path, foreign: list[str], hashes: dict[str, str]) -> dict[str, str]:
    """Return the files that could not be removed, as intrusions."""
    import subprocess

    sources = sorted({_source_of(file) for file in foreign} & hashes.keys())
    paths = [str(environment / source) for source in sources]
    intrusions = {}
    # Their usual bytecode goes too, or compileall would find it up to date and leave it.
    usual = (Path(cache_from_source(path, optimization="")) for path in paths)
    for file in {*(environment / one for one in foreign), *usual}:
        try:
            file.unlink(missing_ok=True)
        except OSError:
            name = f"{file.parent.name}/{file.name}"
            intrusions[str(file)] = f"{name} is bytecode of unknown origin, and cannot be removed"
    if paths and not intrusions and not getattr(sys, "frozen", False):
        with suppress(OSError):  # it only spares the worker that work
            subprocess.run(
                [sys.executable, "-I", "-S", "-X", "utf8", "-m", "compileall", "-qq", "-i", "-"],
                input="\n".join(paths).encode(errors="replace"),
                capture_output=True,
            )
    return intrusions
