"""Real Chromium, for the console's pages."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from support.console_server import TOKEN

PATIENCE_MS = 60_000
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The console's browser tests need one of {', '.join(_NAMES)} on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


@contextmanager
def new_page(browser, **options):
    """A page whose scripts must not throw, nor run into the content security policy."""
    faults = []

    def hear(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", hear)
        yield page
    assert not faults


def visit(page, url, place=None):
    """Follow the printed link, and go on to `place`, as in "operations/add"."""
    page.goto(f"{url}/#token={quote(TOKEN, safe='')}")
    expect(page.get_by_role("heading", name="Chat", exact=True)).to_be_visible()
    if place:
        page.goto(f"{url}/#/{place}")
