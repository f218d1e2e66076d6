"""How a job says what it needs and what it must return."""

import inspect
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass

PYTHON = sys.executable
JOBS = {}


@dataclass(frozen=True)
class Job:
    function: Callable
    expected: dict
    programs: tuple[str, ...]

    @property
    def name(self):
        return self.function.__name__

    @property
    def folders(self):
        return tuple(inspect.signature(self.function).parameters)


def job(*programs, **expected):
    """Add a job that starts `programs` and returns the dictionary `expected`.

    `...` stands for a value that depends on the machine or on a library's version. A job that
    takes `source` may read the samples there, and one that takes `target` may read and write in
    that empty folder. It is granted nothing else.
    """

    def add(function):
        assert expected, "a job must return something to compare"
        assert function.__name__ not in JOBS
        JOBS[function.__name__] = Job(function, expected, programs)
        return function

    return add


def mode(path):
    return f"{stat.S_IMODE(path.stat().st_mode):o}"


def describe(path):
    """A file's text, mode and time of change."""
    return [path.read_text(), mode(path), int(path.stat().st_mtime)]


def describe_tree(folder):
    """The same for all that is in a folder. A link is described by where it leads."""

    def entry(path):
        if path.is_symlink():
            return str(path.readlink())
        return mode(path) if path.is_dir() else describe(path)

    return {str(path.relative_to(folder)): entry(path) for path in folder.rglob("*")}
