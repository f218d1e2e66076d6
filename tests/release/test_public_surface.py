"""Nothing that a release made public is removed or narrowed. Additions pass.

To record additions, so that they are guarded too, run this and commit tests/release/surface/:

    RECORD_SURFACE=1 make test ARGS=tests/release

Recording refuses a breaking change. To make one on purpose, first delete its lines by hand.
"""

import os
from pathlib import Path

import pytest

from plughost import cli
from support.public_documents import document_surface
from support.public_interfaces import code_surface, command_surface, route_surface, settings_surface
from support.public_names import exported, python_surface
from support.public_surface import breaking_changes, read_surface, write_surface


def require_kept(part, current):
    file = Path(__file__).with_name("surface") / f"{part}.txt"
    recorded = read_surface(file)
    if changes := breaking_changes(recorded, current):
        pytest.fail("\n".join([f"This breaks what {file.name} promises:", *changes]), pytrace=False)
    if os.environ.get("RECORD_SURFACE"):
        write_surface(file, current)
    else:
        assert recorded, f"{file} is empty, so it guards nothing"


def test_python_names_members_and_parameters():
    require_kept("python", python_surface(exported()))


def test_commands_and_their_options():
    require_kept("commands", command_surface(cli.build()))


async def test_http_routes_and_their_parameters():
    require_kept("routes", await route_surface())


def test_settings_keys():
    require_kept("settings", settings_surface())


def test_error_codes():
    require_kept("errors", code_surface())


def test_json_keys_and_metrics(world, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    require_kept("json", document_surface(world))
