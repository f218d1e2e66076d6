"""Adding `plain_server.py` to a world."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.world import build_wheel

SOURCE = Path(__file__).with_name("plain_server.py")

on_both_protocols = pytest.mark.parametrize("protocol", ["old", "new"])


def command(world):
    script = world.root / "server" / "server.py"
    script.parent.mkdir(exist_ok=True)
    shutil.copy(SOURCE, script)
    return [sys.executable, str(script)]


def add(world, name="plain", *, env=None, allow=True, **settings):
    """Its events go to `world.journal()`, unless it is in a sandbox."""
    files = {key: str(world.root / f"{key.lower()}.txt") for key in ("JOURNAL", "TOOLS", "TROUBLE")}
    files = {} if settings.get("isolation") == "sandbox" else files
    world.set(f'plugin."{name}".mcp', {"command": command(world), "env": files | (env or {})})
    if allow:
        world.allow(name, **settings)


def serve_too(world, *tools):
    """More tools, from its next start on. Each answers with its name and its arguments."""
    described = [{"inputSchema": {"type": "object"}} | tool for tool in tools]
    (world.root / "tools.txt").write_text(json.dumps(described))


def start_badly(world, how):
    (world.root / "trouble.txt").write_text(how)


def starts(world):
    return world.journal().count("start")


def wheel(world, version="1.0.0"):
    """The package plain-server, whose command has the same name."""
    files = {
        "plain_server/__init__.py": SOURCE.read_text(),
        "plain_server/__main__.py": "from . import main\nmain()\n",
    }
    scripts = "[console_scripts]\nplain-server = plain_server:main\n"
    return build_wheel(world.root / "wheels", "plain-server", version, files, scripts)
