"""Standard input and output, taken away from plugins for the rest of the process."""

import os
import sys
from typing import BinaryIO


def take_stdin() -> BinaryIO:
    """Whoever else reads standard input, in Python, C or a child process, finds it empty."""
    wire = open(os.dup(0), "rb")  # noqa: SIM115
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return wire


def take_stdout() -> BinaryIO:
    """Whatever else is printed, or is still waiting in a buffer, goes to standard error."""
    wire = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire
