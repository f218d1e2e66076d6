"""Set up .venv and run the tests. It needs only Python. Any arguments go to pytest.

The tests marked `slow` are left out, unless an argument is a path in tests/ or another `-m`.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
VENV = PROJECT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*arguments):
    if code := subprocess.run([PYTHON, "-m", *arguments], cwd=PROJECT).returncode:
        sys.exit(code)


def set_up():
    stamp = VENV / ".installed"
    if stamp.exists() and stamp.stat().st_mtime >= (PROJECT / "pyproject.toml").stat().st_mtime:
        return
    if not PYTHON.with_stem("uv").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    options = ["--quiet", "--compile-bytecode", "--python", PYTHON]
    run("uv", "pip", "install", *options, "-e", ".[all]", "--group", "dev")
    stamp.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything checks the version
        sys.exit("plughost needs Python 3.11 or later. Run this with such a Python.")
    set_up()
    if sys.argv[1:] != ["--set-up"]:
        names_tests = any(Path(one).parts[:1] == ("tests",) for one in sys.argv[1:])
        run("pytest", "-n", "auto", *([] if names_tests else ["-m", "not slow"]), *sys.argv[1:])
