"""Marks for the tests that cannot run on every system. Each skip says what is needed."""

import sys

import pytest

WINDOWS = sys.platform == "win32"

windows_only = pytest.mark.skipif(not WINDOWS, reason="it is about Windows")
needs_sandbox = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")


def needs_posix(feature):
    return pytest.mark.skipif(WINDOWS, reason=f"it needs POSIX, for {feature}")


needs_fork = needs_posix("fork")
needs_links = needs_posix("symbolic links")
needs_bash = needs_posix("bash")
