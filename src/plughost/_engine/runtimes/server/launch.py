"""What a worker needs to become a server."""

from collections.abc import Mapping
from pathlib import Path

from plughost._engine.discovery.programs import Program, runs_module
from plughost._engine.model.candidate import Snapshot
from plughost._engine.model.settings import PluginSettings
from plughost._engine.runtimes.sandbox.programs import Confined, confined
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
    variables = dict(values)
    if not program.in_python and runs_module(program.words):
        # Or a project that the user works in could put its own module in the server's place.
        variables.setdefault("PYTHONSAFEPATH", "1")
    words, code, import_path = Confined(program.words, [], [])
    if settings.isolation == "sandbox":
        words, code, import_path = confined(program, values, start)
    plan = {
        "words": words,
        "in_python": program.in_python,
        "variables": variables,
        "pinned": pinned and program.in_python and [str(pinned.root), pinned.hashes],
    }
    return ServerLaunch(plan, {*_INHERITED, *settings.pass_env}, code, import_path)
