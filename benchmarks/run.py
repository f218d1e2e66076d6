"""Run the benchmarks beside their peers, in an environment of their own. It needs only Python."""

import os
import subprocess
import sys
import venv

from harness.options import BENCHMARKS, REPOSITORY, parse_options

ENVIRONMENT = REPOSITORY / ".venv-bench"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
PEERS = ("zerda==0.1.0", "mcp", "fastmcp", "pluggy", "mcp-server-time")
TOOLS = ("matplotlib", "urllib3")


def install(variables: dict[str, str]) -> None:
    """The project as a user has it: built from this tree just now, not editable, and compiled."""
    python = PROGRAMS / "python"
    if not any(PROGRAMS.glob("uv*")):
        venv.create(ENVIRONMENT, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], env=variables, check=True)
    options = ["--quiet", "--python", python, "--compile-bytecode", "--reinstall-package=plughost"]
    command = [python, "-m", "uv", "pip", "install", *options, ".[all]", *PEERS, *TOOLS]
    subprocess.run(command, cwd=REPOSITORY, env=variables, check=True)


def main() -> int:
    parse_options()  # wrong usage should not cost an install
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "PLUGHOST_"))
    }
    print(f"Installing the project and its peers into {ENVIRONMENT.name}", file=sys.stderr)
    try:
        install(variables)
    except subprocess.CalledProcessError:
        sys.exit(f"The install failed. Mend the cause above, or delete {ENVIRONMENT} and retry.")
    command = [PROGRAMS / "python", BENCHMARKS / "suite.py", *sys.argv[1:]]
    return subprocess.run(command, env=variables).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
