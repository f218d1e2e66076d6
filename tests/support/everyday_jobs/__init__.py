"""A plugin of everyday jobs, written as they would be if there were no sandbox.

It is installed under another name, so its modules import one another relatively. Each job imports
its own libraries, so that a library which cannot load fails only the jobs that use it.
"""

from pathlib import Path

from plughost import PluginManifest

from . import files, libraries, machine, processes, programs  # noqa: F401 - they fill JOBS
from .catalog import JOBS

manifest = PluginManifest(name="everyday", version="1.0.0")


def register(api):
    @api.registry.tool
    def run_job(job: str, folders: dict[str, str]):
        return JOBS[job].function(**{name: Path(path) for name, path in folders.items()})

    @api.registry.tool
    def read_file(path: str):
        return Path(path).read_text()
