"""Real browsers, for the console's pages."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from support.console_server import TOKEN

PATIENCE_MS = 60_000
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def launched(kind):
    names = PROGRAMS[kind]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The console's browser tests need one of {', '.join(names)} on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    # This channel drives an ordinary Firefox, and not Playwright's own build.
    options = {"channel": "moz-firefox"} if kind == "firefox" else {"args": _FLAGS}
    with (
        sync_playwright() as playwright,
        getattr(playwright, kind).launch(executable_path=program, **options) as browser,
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


def say(page, message):
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.get_by_label("Message").fill(message)
    page.keyboard.press("Enter")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(within, name):
    button(within, name).click()


def double_click(target):
    """Two clicks on one spot, slow enough for the page to change between them."""
    target.hover()
    mouse = target.page.mouse
    for count in (1, 2):
        mouse.down(click_count=count)
        mouse.up(click_count=count)
        target.page.wait_for_timeout(200)


def field(within, name):
    return within.get_by_label(name, exact=True)


def panel(page, title):
    return page.get_by_role("region", name=title)


def stored(page):
    """All that the tab has kept, once a reload has made it write that out."""
    page.reload()
    return page.evaluate("JSON.stringify({...sessionStorage, ...localStorage})")
