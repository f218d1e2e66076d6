"""The JSON that tells a desktop client how to reach this server."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plughost._engine.base.identity import Identity

_FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME")


def stdio_config(identity: Identity, arguments: Sequence[str]) -> dict[str, Any]:
    """A client has its own PATH, folder and environment, so nothing may depend on this shell's."""
    (command, *leading), import_root = _this_program()
    environment = _folder_variables(identity)
    path = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if path := [*import_root, *path]:
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path))
    server: dict[str, Any] = {"command": command, "args": [*leading, *arguments]}
    return {"mcpServers": {identity.name: server | ({"env": environment} if environment else {})}}


def http_config(identity: Identity, url: str, *, needs_token: bool) -> dict[str, Any]:
    server: dict[str, Any] = {"type": "http", "url": url}
    if needs_token:
        server["headers"] = {"Authorization": f"Bearer ${{{identity.variable('TOKEN')}}}"}
    return {"mcpServers": {identity.name: server}}


def _folder_variables(identity: Identity) -> dict[str, str]:
    home = identity.variable("HOME")
    if os.environ.get(home):
        return {home: str(identity.folders().config)}
    return {name: os.environ[name] for name in _FOLDER_VARIABLES if os.environ.get(name)}


def _this_program() -> tuple[list[str], list[str]]:
    """The words that started this program, and any folder that it must be imported from."""
    if getattr(sys, "frozen", False):
        return [sys.executable], []
    if sys.argv[0] == "-c":
        return [sys.executable, "-c", sys.orig_argv[-len(sys.argv)]], []
    spec = sys.modules["__main__"].__spec__
    if spec and spec.origin and spec.name != "__main__":
        root = Path(spec.origin).parents[spec.name.count(".")]
        # -P, so that nothing in the client's working folder can stand in for the module.
        words = [sys.executable, "-P", "-m", spec.name.removesuffix(".__main__")]
        return words, [str(root)] if root == Path.cwd() else []
    script = os.path.abspath(sys.argv[0])
    if not script.endswith(".py") and (installed := shutil.which(script)):
        return [installed], []
    return [sys.executable, script], []
