"""A Python environment that sees the packages of this one, and takes installs without harm."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from uv import find_uv_bin

from plughost._engine.discovery.scan import scan
from support.other_plugins import hide_from_programs

SCRIPT = """\
#!{python}
import pkgutil, sys
if __name__ == "__main__":
    sys.exit(pkgutil.resolve_name({target!r})())
"""


class Overlay:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        self.python = self.bin / "python"
        venv.create(folder, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        # Last in the alphabet, so that whatever is installed here comes first on sys.path.
        (packages / "zzz_beneath.pth").write_text(
            "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
        )
        hide_from_programs(packages)
        for script in scan("console_scripts"):
            self._write_script(script.name, script.target.partition("[")[0].strip())

    @property
    def variables(self):
        """An activated shell's, in which pip and uv stay offline and build with what is here."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PIP_", "UV_", "PYTEST_", "PYTHONPATH"))
        }
        search = [str(self.bin), str(Path(sys.executable).parent), os.environ["PATH"]]
        return inherited | {
            "PATH": os.pathsep.join(search),
            "VIRTUAL_ENV": str(self.folder),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
            "UV_OFFLINE": "1",
        }

    def install(self, *projects):
        """Quicker than pip, for set-up that is not itself under test."""
        options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache"]
        command = [find_uv_bin(), "pip", "install", *options, "--python", self.python, *projects]
        subprocess.run(command, check=True)

    def _write_script(self, name, target):
        script = self.bin / name
        script.write_text(SCRIPT.format(python=self.python, target=target))
        script.chmod(0o755)
