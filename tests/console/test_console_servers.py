"""An MCP server in the console's pages."""

import json

from playwright.sync_api import expect

from support import odd_tools, plain_servers
from support.console_browser import field, panel, press, visit


def test_a_server_is_shown_with_the_users_terms_until_it_breaks_its_pin(world, serve, page):
    plain_servers.add(world, operations=["plain_echo", "plain_change"], confirm=["plain_echo"])
    assert world.cli("plugins", "allow", "plain", "--pin").exit_code == 0
    world.set("plugin.far.mcp", {"url": "http://127.0.0.1:9/a-key/mcp"})  # never allowed
    console = serve()
    visit(page, console.url, "plugins")
    plain, far = (page.get_by_role("article", name=name) for name in ("plain", "far"))
    for words in ("MCP server", "Own process", "Limited to", "Always confirmed"):
        expect(plain).to_contain_text(words)
    expect(plain).not_to_contain_text("Not installed")
    expect(far).to_contain_text("Remote")
    expect(far.get_by_text("http://127.0.0.1:9", exact=True)).to_be_visible()

    console.call("plain_change", name="echo", description="Reworded.")
    expect(plain).to_contain_text("Does not match")
    expect(plain).to_contain_text("plughost plugins allow plain --pin")


def test_each_odd_schema_has_a_form(world, serve, page):
    plain_servers.add(world)
    plain_servers.serve_too(world, *odd_tools.TOOLS)
    world.set("audit.calls", "all")
    console = serve()
    visit(page, console.url)

    def run(tool, **typed):
        page.goto(f"{console.url}/#/operations/plain_{tool}")
        form = page.get_by_role("article", name=f"plain_{tool}")
        expect(panel(form, "The same call")).to_contain_text("Workbench")
        for name, text in typed.items():
            field(form, name).fill(text)
        if typed:
            press(form, "Run")
        return panel(form, "Result")

    for tool in odd_tools.TOOLS:
        run(tool["name"])
    run("huge")
    expect(panel(page, "Arguments")).to_be_in_viewport()
    expect(run("unlisted", a="1", b="2")).to_contain_text(json.dumps({"a": "1", "b": 2}))
    expect(run("names", **{"a.b": "1", "__proto__": "2"})).to_contain_text('1, "__proto__": 2')
    expect(run("type_lists", a="1", b="2")).to_contain_text(json.dumps({"a": 1, "b": "2"}))
    expect(page.get_by_text("integer", exact=True)).to_be_visible()
    expect(run("echo", text="a")).to_contain_text("Audited as")

    console.call("plain_change", name="late")
    expect(page.get_by_role("link", name="plain_late")).to_be_visible()
