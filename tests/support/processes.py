"""Stopping a program as a person or the system would, on POSIX and on Windows."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from support.systems import WINDOWS, WINE

CTRL_C = signal.SIGINT
TERMINATE = signal.SIGBREAK if WINDOWS else signal.SIGTERM
"""How a supervisor asks a program to stop."""
KILL = 9
KILLED = KILL if WINDOWS else -KILL
"""The exit code after `os.kill(pid, KILL)`."""

# A key can be pressed only by a process on the same console. It ignores Ctrl-C itself.
_PRESS = """\
import ctypes, sys
system = ctypes.windll.kernel32
assert system.AttachConsole(int(sys.argv[1]))
system.SetConsoleCtrlHandler(None, True)
assert system.GenerateConsoleCtrlEvent(int(sys.argv[2]), 0)
"""


can_terminate = pytest.mark.skipif(WINE, reason="Wine cannot send Ctrl-Break")


@contextmanager
def in_own_terminal(command, **options):
    """Start a program that can be given to `send`. It is killed if it outlasts the block."""
    if WINDOWS:
        options["creationflags"] = subprocess.CREATE_NO_WINDOW
    else:
        options |= {"start_new_session": True, "preexec_fn": _hear_signals}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def _hear_signals():
    """A test run in the background ignores some, and its children would inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def send(process, how):
    """Ctrl-C goes to every process in its terminal, and any other signal to it alone."""
    if WINDOWS and how != KILL:
        event = signal.CTRL_C_EVENT if how == CTRL_C else signal.CTRL_BREAK_EVENT
        press = [sys._base_executable, "-I", "-S", "-c", _PRESS, str(process.pid), str(int(event))]
        done = subprocess.run(press, capture_output=True, creationflags=subprocess.DETACHED_PROCESS)
        assert b"Error" not in done.stderr, done.stderr
    elif how == CTRL_C:
        os.killpg(process.pid, how)
    else:
        os.kill(process.pid, how)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
