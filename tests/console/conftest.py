from contextlib import ExitStack

import pytest

from support.console_browser import PROGRAMS, launched, new_page
from support.console_model import UnreliableModelServer
from support.console_server import running_console
from support.console_shop import Shop
from support.console_site import Site
from support.console_studio import Studio


@pytest.fixture(autouse=True)
def _away_from_the_users_models(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)
    monkeypatch.delenv("PLUGHOST_TOKEN", raising=False)


@pytest.fixture
def site():
    return Site()


@pytest.fixture
def serve(world, site):
    """Starts a console, by default with the site's operations, and returns a client for it."""
    with ExitStack() as consoles:

        def serve(path=None, **options):
            options = {"sources": [site.source], **options}
            return consoles.enter_context(running_console(path, **options))

        yield serve


@pytest.fixture
def console(serve):
    return serve()


@pytest.fixture
def shop():
    shop = Shop()
    yield shop
    shop.may_finish.set()


@pytest.fixture
def store(serve, shop):
    """A console with the shop's operations, behind a network that a test can break."""
    return serve(sources=[shop.source], wrap=shop.network.around)


@pytest.fixture
def studio():
    studio = Studio()
    yield studio
    studio.may_go_on.set()


@pytest.fixture
def atelier(serve, studio):
    """A console with the studio's operations."""
    return serve(sources=[studio.source])


@pytest.fixture
def model(world):
    """A scripted model, named in the settings. Ask for it before `console`."""
    with UnreliableModelServer() as server:
        world.set("chat.model", "scripted")
        world.set("chat.base_url", server.openai_url)
        yield server
    assert server.rejections == []


# Not for the whole session: Playwright keeps an event loop running, which async tests would meet.
@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with launched(request.param) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        yield page
