"""A sandboxed plugin that runs whatever a test gives it."""

import os
import re
import shutil

import pytest

from support.systems import split_command
from support.world import SLOWDOWN

ATTEMPT = """
    @tool
    def attempt(code: str):
        import ctypes, pathlib, socket, subprocess, tempfile
        libc = ctypes.CDLL(None, use_errno=True)

        def errno_of(result):
            return ctypes.get_errno() if result < 0 else 0

        names = {**globals(), **locals(), "api": api}
        *steps, last = code.split("; ")
        exec("\\n".join(steps), names)
        return eval(last, names)
"""
EVERYTHING = ["file_read", "file_write", "network_access", "system_call"]


def boxed(world, path=None, **settings):
    world.plugin("boxed", ATTEMPT, isolation="sandbox", timeout=30 * SLOWDOWN, **settings)
    return world.open(path)


def value(wb, code):
    return wb.call("attempt", code=code).unwrap()


def failure(wb, code):
    error = wb.call("attempt", code=code).error
    assert error, f"the sandbox let this through: {code}"
    return error


def refusal(wb, code):
    """The hint, after the kernel has refused it."""
    error = failure(wb, code)
    assert "PermissionError" in error.message, error
    assert error.code == "not_permitted", error
    return error.hint


def command_in(hint):
    """The arguments of the one command in a hint."""
    [command] = re.findall(r"(?m): plughost (.*)$", hint)
    return split_command(command)


def follow(world, wb, hint):
    result = world.cli(*command_in(hint))
    assert result.exit_code == 0, result.text
    wb.reload()


def require_programs(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"it needs {' and '.join(missing)} on PATH")
