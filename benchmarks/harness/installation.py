"""Plugins laid out as an installer would leave them, with a home that allows them."""

import compileall
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from harness.options import BENCHMARKS
from harness.timing import expect
from plughost import Workbench

PLUGHOST = Path(sys.executable).with_name("plughost")

_GENERATED_PLUGIN = '''\
import time

from plughost import PluginManifest

time.sleep({import_seconds})
manifest = PluginManifest(name="{name}", version="1.0.0")


def register(api):
    for number in range({operations}):

        @api.registry.tool(name=f"{name}_add_{{number}}", read_only=True)
        async def add(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b
'''
GENERATED_OPERATION = "plugin0_add_0"


class Installation:
    """`plugins` maps each name to its source. `settings` go under every `[plugin.NAME]`."""

    def __init__(
        self,
        folder: str,
        plugins: Mapping[str, str],
        group: str = "plughost.plugins",
        **settings: object,
    ) -> None:
        self._group = group
        self.site = Path(folder, "site-packages").absolute()
        self.home = Path(folder, "home").absolute()
        self.site.mkdir(parents=True)
        self.home.mkdir()
        for name, source in plugins.items():
            self._install(name, source)
        compileall.compile_dir(self.site, quiet=1)
        document = {
            "plugins": {"enabled": True, "allow": list(plugins)},
            "plugin": {name: {"distribution": name, **settings} for name in plugins},
        }
        (self.home / "settings.toml").write_text(tomlkit.dumps(document), "utf-8")

    @property
    def variables(self) -> dict[str, str]:
        """The environment of a process that is to see these plugins."""
        return os.environ | {"PYTHONPATH": str(self.site), "PLUGHOST_HOME": str(self.home)}

    def activate(self) -> None:
        """Make this process and its children see these plugins."""
        sys.path.append(str(self.site))
        os.environ.update(self.variables)

    def _install(self, name: str, source: str) -> None:
        info = f"{name}-1.0.0.dist-info"
        files = {
            f"{name}/__init__.py": source,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
            f"{info}/entry_points.txt": f"[{self._group}]\n{name} = {name}\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        for path, text in files.items():
            (self.site / path).parent.mkdir(exist_ok=True)
            (self.site / path).write_text(text, "utf-8")


def workload(folder: str = "workload", **settings: object) -> Installation:
    source = (BENCHMARKS / "programs" / "workload.py").read_text("utf-8")
    return Installation(folder, {"workload": source}, **settings)


def isolated_homes() -> dict[str, Path]:
    """The workload in each kind of worker, loaded once. Not every system can enforce a sandbox."""
    homes = {}
    for mode in ("process", "sandbox"):
        home = workload(mode, isolation=mode).home
        with Workbench.open(home=home) as workbench:
            error = next(one.error for one in workbench.plugins() if one.name == "workload")
        if error and mode == "sandbox":
            print(f"The sandbox is left out: {error}")
        else:
            expect(error, None)
            homes[mode] = home
    return homes


def generated(
    plugins: int, operations: int = 1, import_seconds: float = 0, **settings: object
) -> Installation:
    """So many plugins, each with so many operations. One of those is `GENERATED_OPERATION`."""
    sources = {
        name: _GENERATED_PLUGIN.format(
            name=name, operations=operations, import_seconds=import_seconds
        )
        for name in (f"plugin{number}" for number in range(plugins))
    }
    return Installation(f"{plugins}x{operations}", sources, **settings)


def program(name: str) -> list[str]:
    """The command that runs one of `programs/`."""
    return [sys.executable, str(BENCHMARKS / "programs" / f"{name}.py")]
