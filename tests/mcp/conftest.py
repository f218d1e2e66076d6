import pytest

from support.mcp_servers import http_server
from support.mcp_shop import world_with_shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A world with the plugin `shop`, for tests that change nothing in it."""
    return world_with_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def server(shop):
    with http_server(shop) as server:
        yield server
        assert "Traceback" not in server.log
