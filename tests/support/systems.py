"""Marks for the tests that cannot run on every system. Each skip says what is needed."""

import ctypes
import shlex
import sys

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")

windows_only = pytest.mark.skipif(not WINDOWS, reason="it is about Windows")
needs_sandbox = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")
# Before Python 3.13 Dask waits for a clock as coarse as that of Windows. Later it drops TLS links.
needs_dask = pytest.mark.skipif(WINE, reason="Dask itself does not run reliably under Wine")


def needs_posix(feature):
    return pytest.mark.skipif(WINDOWS, reason=f"it needs POSIX, for {feature}")


needs_fork = needs_posix("fork")
needs_links = needs_posix("symbolic links")
needs_bash = needs_posix("bash")


def split_command(line):
    """The words of a command, as this system's shell reads it."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if WINDOWS else "\\"
    return list(words)
