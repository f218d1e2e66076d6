"""The configuration that tells a desktop client how to reach this server."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from plughost._engine.base.identity import Identity
from plughost.contract._errors import PluginError

Client = Literal["claude-desktop", "vscode", "cursor", "codex"]

_EDITORS = ("vscode", "cursor")
_FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME")


def stdio_config(
    identity: Identity, arguments: Sequence[str], client: Client | None, *, needs_path: bool
) -> str:
    """A client has its own PATH, folder and environment, so nothing may depend on this shell's.

    `needs_path` says that a plugin's program is looked for on this shell's PATH.
    """
    (command, *leading), import_root = _this_program()
    environment = _folder_variables(identity)
    path = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if path := [*import_root, *path]:
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path))
    if needs_path:
        environment["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    if client:
        for text in (command, *leading, *arguments, *environment.values()):
            _require_literal(text, client)
    server: dict[str, Any] = {"type": "stdio"} if client in _EDITORS else {}
    server |= {"command": command, "args": [*leading, *arguments]}
    return _file(identity, server | ({"env": environment} if environment else {}), client)


def http_config(identity: Identity, url: str, client: Client | None, *, needs_token: bool) -> str:
    """The entry names the token's variable in the client's syntax, and never holds the token."""
    server: dict[str, Any] = {"type": "http"} if client in (None, "vscode") else {}
    server["url"] = url
    variable = identity.variable("TOKEN")
    if needs_token and client == "codex":
        server["bearer_token_env_var"] = variable
    elif needs_token:
        reference = f"env:{variable}" if client in _EDITORS else variable
        server["headers"] = {"Authorization": f"Bearer ${{{reference}}}"}
    return _file(identity, server, client)


def _file(identity: Identity, server: dict[str, Any], client: Client | None) -> str:
    """The text is ASCII, so that no terminal or code page can alter a path in it."""
    servers = {identity.name: server}
    if client == "codex":
        import tomlkit

        text = tomlkit.dumps({"mcp_servers": servers}).rstrip()
        return re.sub(r"[^\n -~]", lambda found: f"\\U{ord(found[0]):08X}", text)
    return json.dumps({"servers" if client == "vscode" else "mcpServers": servers}, indent=2)


def _require_literal(text: str, client: Client) -> None:
    if client in _EDITORS and (variable := re.search(r"\$\{.+?\}", text)):
        reason = f"it would take {variable[0]} for a variable"
    elif re.search("[\ud800-\udfff]", text):
        reason = "the name is not valid Unicode"
    else:
        return
    raise PluginError(f"Cannot give {text!r} to {client}: {reason}.", "Rename that file or folder.")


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
        # With -P, nothing in the client's working folder can shadow the module.
        words = [sys.executable, "-P", "-m", spec.name.removesuffix(".__main__")]
        return words, [str(root)] if root == Path.cwd() else []
    script = os.path.abspath(sys.argv[0])
    if sys.platform == "win32":
        if os.path.isfile(f"{script}.exe"):
            script += ".exe"  # an installed command takes the suffix off its own name as it starts
        starts_itself = script.lower().endswith(".exe")
    else:
        starts_itself = not script.endswith(".py")
    if starts_itself and (installed := shutil.which(script)):
        return [installed], []
    return [sys.executable, script], []
