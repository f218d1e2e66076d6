"""Whether this program can start another Python."""

import os
import sys

from plughost.contract._errors import PluginError


def require_interpreter(purpose: str, alternative: str = "") -> None:
    """Raise unless `sys.executable` is a Python, which can run this package's files."""
    # Nuitka marks the modules that it has compiled, and the other freezers mark `sys`.
    if getattr(sys, "frozen", False) or "__compiled__" in globals():
        reason = "is frozen into an executable, which holds no Python that can be started"
    elif not os.path.isfile(__file__):
        reason = "runs from a zip file, whose files another Python cannot run"
    elif not _is_python(sys.executable or ""):
        reason = "embeds Python, and sys.executable does not name an interpreter"
    else:
        return
    raise PluginError(
        f"{purpose} needs a Python process of its own, but this application {reason}.",
        "The plugin is not at fault. Use the application from an ordinary Python environment. "
        f"{alternative}".rstrip(),
    )


def _is_python(program: str) -> bool:
    # An application that embeds Python names itself here, and gives Python no command line.
    is_likely = any(sys.orig_argv) or "py" in os.path.basename(program).lower()
    return is_likely and os.path.isfile(program)
