import pytest

from plughost import PluginManager
from support.class_plugins import plugin


@pytest.fixture
async def manager():
    async with PluginManager() as manager:
        yield manager


@pytest.fixture
def add(manager):
    """Make a plugin as `plugin` does, and register it."""

    async def add(*arguments, **options):
        made = plugin(*arguments, **options)
        assert await manager.register(made), made.error_msg
        return made

    return add


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path.resolve() / "plugins"
    folder.mkdir()
    return folder
