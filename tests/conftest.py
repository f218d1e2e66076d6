import os
import sys
import zlib

import pytest

from support.other_plugins import hide_here
from support.slow import is_slow
from support.world import World

hide_here()


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks
def pytest_collection_modifyitems(items):
    """With TEST_SHARE=0/2 or 1/2, run half of the tests. `.ci/windows` divides them so."""
    index, count = map(int, os.environ.get("TEST_SHARE", "0/1").split("/"))
    items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % count == index]
    for item in filter(is_slow, items):
        item.add_marker("slow")


@pytest.fixture(autouse=True)
def _away_from_the_users_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PLUGHOST_HOME", str(tmp_path / "home"))
    for name in [one for one in os.environ if one.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")  # or its first run looks online for updates


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path)
    monkeypatch.syspath_prepend(world.site)
    monkeypatch.setenv("PYTHONPATH", str(world.site))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))  # editable installs add to these
    monkeypatch.setattr(sys, "path_hooks", list(sys.path_hooks))
    monkeypatch.chdir(world.cwd)
    yield world
    world.forget_imports()
