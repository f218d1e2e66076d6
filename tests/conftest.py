import sys

import pytest

from support.other_plugins import hide_here
from support.world import World

hide_here()


@pytest.fixture(autouse=True)
def _away_from_the_users_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PLUGHOST_HOME", str(tmp_path / "home"))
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
