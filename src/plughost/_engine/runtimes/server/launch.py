"""What a worker needs to become a server."""

import os
from collections.abc import Mapping
from pathlib import Path

from plughost._engine.discovery.programs import Program, runs_module
from plughost._engine.model.candidate import Snapshot
from plughost._engine.model.settings import PluginSettings
from plughost._engine.runtimes.sandbox.programs import code_of, code_of_script, without_wrappers
from plughost._engine.runtimes.sandbox.variables import ALWAYS_PASSED, LIBRARY_PATH
from plughost._engine.runtimes.worker.launch import ServerLaunch

_ON_WINDOWS = """
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA
    PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR
"""
_INHERITED = {*ALWAYS_PASSED, LIBRARY_PATH, "HOME", "SHELL", "TMPDIR", *_ON_WINDOWS.split()}


def server_launch(
    program: Program,
    values: Mapping[str, str],
    settings: PluginSettings,
    pinned: Snapshot | None,
    start: Path,
) -> ServerLaunch:
    """`values` are its own variables, and `start` is its working folder."""
    words, variables = program.words, dict(values)
    code: list[Path] = []
    import_path: list[Path] = []
    if not program.in_python and runs_module(words):
        # Or a project that the user works in could put its own module in the server's place.
        variables.setdefault("PYTHONSAFEPATH", "1")
    if settings.isolation == "sandbox":
        if not program.in_python:
            words = without_wrappers(words, values)
            code, import_path = code_of_script(words, start)
            code += code_of(words[0])
            folders = values.get("PYTHONPATH", "").split(os.pathsep)
            import_path += map(Path, filter(os.path.isabs, folders))
        elif program.in_python[0] == "file":
            code, import_path = code_of_script(["python", *words], start)
    plan = {
        "words": words,
        "in_python": program.in_python,
        "variables": variables,
        "pinned": pinned and program.in_python and [str(pinned.root), pinned.hashes],
    }
    return ServerLaunch(plan, {*_INHERITED, *settings.pass_env}, code, import_path)
