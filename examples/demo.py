"""The main job, start to finish, in a throwaway environment. It needs only Python."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
FROM_PYTHON = """\
from plughost import Workbench

with Workbench.open("tower.ifc") as wb:
    print(wb.call("company_checks_status"))
"""
INSTALL = ["pip", "install", "--quiet", PROJECT, PROJECT / "examples/plugins/company_checks"]
MAIN_JOB = [
    ["plughost", "plugins", "list"],
    ["plughost", "settings", "set", "plugins.enabled", "true"],
    ["plughost", "settings", "set", "plugins.allow", '["company_checks"]'],
    ["plughost", "plugins", "doctor"],
    ["plughost", "tools", "list"],
    ["plughost", "call", "company_checks_status", "--open", "tower.ifc"],
    ["plughost", "call", "company_checks_header", "--open", "tower.ifc"],
    ["python", "-c", FROM_PYTHON],
]


def run(commands: list[list], programs: Path, folder: Path) -> None:
    """Show and run each command in `folder`, with a home of its own there."""
    shutil.copy(PROJECT / "examples/tower.ifc", folder)
    variables = os.environ | {
        "PLUGHOST_HOME": str(folder / "home"),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    for program, *arguments in commands:
        print(f"\n$ {shlex.join([program, *map(str, arguments)])}", flush=True)
        done = subprocess.run([programs / program, *arguments], cwd=folder, env=variables)
        if done.returncode:
            sys.exit(f"The demo stopped: {program} exited with {done.returncode}.")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything checks the version
        sys.exit("plughost needs Python 3.11 or later. Run this with such a Python.")
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory(prefix="plughost-demo-") as name:
        folder = Path(name)
        print(f"Making a virtual environment in {folder}", flush=True)
        venv.create(folder / "venv", with_pip=True, symlinks=os.name != "nt")
        programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        run([INSTALL, *MAIN_JOB], programs, folder)


if __name__ == "__main__":
    main()
