"""Plugins, Health, search and large results, in real browsers."""

import json

from playwright.sync_api import expect

from plughost import FunctionToolSource
from support.console_browser import field, panel, press, say, visit
from support.world import eventually

PING = "tool(name='ping')(lambda: 'pong')"
OVERFLOW = """Math.max(...[...document.querySelectorAll('html, .page, .log, .operation, .catalog')]
    .map((box) => box.scrollWidth - box.clientWidth))"""


def card(page, name):
    return page.get_by_role("article", name=name)


def test_a_change_of_the_settings_is_noticed_and_taken_up_on_request(world, page, serve):
    world.plugin("waiting", PING, allow=False)
    world.plugin("running")
    visit(page, serve(sources=[]).url, "plugins")
    expect(card(page, "waiting")).to_contain_text("Not allowed")

    world.allow("waiting")
    world.allow("running", pin=True, isolation="process", grant=["file_read"])
    expect(card(page, "waiting")).to_contain_text("Not loaded yet")
    expect(card(page, "running")).to_contain_text("Its settings have changed")
    expect(card(page, "running").locator("dd")).to_contain_text(
        ["Not pinned", "None", "None asked"]
    )
    expect(page.locator(".banners")).to_contain_text("not yet in force")
    assert "import waiting" not in world.journal()
    press(page, "Apply the changes")

    expect(card(page, "waiting").get_by_role("link", name="ping")).to_be_visible()
    terms = ["sha256:", "Own process", "file_read"]
    expect(card(page, "running").locator("dd")).to_contain_text(terms)
    expect(page.locator(".notice")).to_have_count(0)

    world.settings_file.write_text("[plugins\n")
    expect(page.get_by_role("alert")).to_contain_text("settings.toml")
    expect(card(page, "running").locator(".badge").first).to_have_text("Loaded")


def test_a_crash_loop_and_a_failed_reload_are_not_green(world, page, serve):
    world.plugin("frail", "tool(name='crash')(lambda: os._exit(3))", isolation="process")
    world.plugin("edited", PING, isolation="process")
    console = serve()
    for _ in range(3):
        console.call("crash")
    console.call("ping")
    world.plugin("edited", "raise RuntimeError('a slip')", allow=False)
    console.post("/api/page/reload")

    visit(page, console.url, "plugins")

    expect(card(page, "frail").locator("header .badge")).to_have_text("Crash loop")
    expect(card(page, "frail")).to_contain_text("code 3")
    expect(card(page, "edited").locator("header .badge")).to_have_text("Reload failed")
    expect(card(page, "edited")).to_contain_text("a slip")


def test_a_pinned_file_that_is_restored_is_no_longer_changed(world, page, serve):
    world.plugin("pinned", PING, pin=True)
    file = world.site / "pinned_plugin" / "__init__.py"
    whole = file.read_bytes()
    file.write_bytes(whole + b"# edited\n")
    visit(page, serve().url, "plugins")
    state = card(page, "pinned").locator("header .badge")
    expect(state).to_have_text("Changed")

    file.write_bytes(whole)

    expect(state).to_have_text("Not loaded yet")
    press(card(page, "pinned"), "Apply the changes")
    expect(state).to_have_text("Loaded")


def test_health_hides_neither_refusals_nor_a_plugin_that_is_gone(world, page, serve):
    world.plugin("gone", PING)
    console = serve()
    console.call("ping")
    console.call("add", a=1)
    for _ in range(9):
        console.call("add", a="one")
    world.set("plugins.allow", [])
    console.post("/api/page/reload")

    visit(page, console.url, "health")

    rows = panel(page, "By plugin").locator("tbody tr")
    expect(rows).to_contain_text(["Not loaded", "Many refusals"])
    expect(rows.last).to_contain_text("90%")
    expect(page.locator(".totals > div").first).to_have_text("Calls since start" + "11")
    expect(panel(page, "By plugin")).to_contain_text("Since the server started")


def test_a_correlation_id_finds_its_entry_however_old_or_says_why_not(world, page, console):
    old = {"time": "2020-01-01T00:00:00Z", "event": "call", "operation": "ancient"}
    console.call("demolish", wall="north")
    [log] = eventually(lambda: list(world.home.rglob("audit*.jsonl")))
    lines = [old | {"correlation_id": "0ld1d"}, *[old | {"operation": "later"}] * 2000]
    log.with_name(f"{log.name}.3").write_text("".join(json.dumps(one) + "\n" for one in lines))
    visit(page, console.url, "health/0ld1d")
    trail = panel(page, "Audit trail")

    expect(trail.locator("tbody tr")).to_contain_text(["ancient"])
    expect(trail.locator("tbody tr")).to_have_count(1)
    search = page.get_by_label("Correlation ID or text")
    search.fill(console.call("inspect_crane").json()["meta"]["correlation_id"])
    expect(trail).to_contain_text("'inspect_crane' is read-only")
    search.fill("never-seen")
    expect(trail).to_contain_text("the oldest entry that is still kept is from 2020-01-01")


def test_an_operation_that_lacks_a_grant_is_found_and_says_what_to_run(page, console):
    visit(page, console.url)

    say(page, "order concrete from the supplier")

    expect(page.locator(".match").first).to_contain_text("network_access")


def test_slash_and_enter_work_from_any_page_and_at_once(page, console):
    page.set_viewport_size({"width": 400, "height": 700})
    visit(page, console.url)
    for place, words, found in [
        ("plugins", "demolishing walls", "demolish"),
        ("operations/add", "inspecting cranes", "inspect_crane"),
    ]:
        page.get_by_role("link", name="Plugins", exact=True).click()
        page.goto(f"{console.url}/#/{place}")
        expect(page.get_by_role("article").first).to_be_visible()

        page.keyboard.press("/")
        expect(page.get_by_label("Search operations")).to_be_focused()
        page.keyboard.type(f"{words}\n")

        expect(card(page, found)).to_be_visible()


def test_a_large_table_has_a_total_and_a_fixed_header_and_is_left_alone_by_typing(page, store):
    visit(page, store.url, "operations/report")
    press(page, "Run")
    result = panel(page, "Result")

    expect(result).to_contain_text("25 of 3,000 rows, 17 columns. Scroll sideways for more.")
    result.get_by_role("button", name="Show more").click()
    table = result.locator(".table")
    table.evaluate("table => { table.scrollIntoView(); table.scrollTo(0, 1500) }")
    expect(result.locator("th").first).to_be_in_viewport()
    # Each cell that is drawn asks whether its row has its column.
    page.evaluate("""() => {
        const { hasOwn } = Object;
        window.cellsDrawn = 0;
        Object.hasOwn = (row, key) => ((window.cellsDrawn += key === "column_0"), hasOwn(row, key));
    }""")
    field(page, "rows").press_sequentially("12")
    expect(panel(page, "The same call")).to_contain_text("rows=12")
    assert page.evaluate("window.cellsDrawn") == 0


def test_a_deep_result_expands_at_once_and_keeps_its_shape_on_a_phone(page, store):
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, store.url, "operations/categories")
    press(page, "Run")

    press(page, "Expand all")

    leaf = page.get_by_text("the deepest leaf")
    expect(leaf).to_be_visible()
    assert leaf.bounding_box()["height"] < 30
    assert page.evaluate(OVERFLOW) == 0


def test_long_names_and_many_plugins_break_nothing(page, serve):
    long = "a_name_that_goes_on_and_on_" * 2
    sources = [FunctionToolSource(f"{long}{n}") for n in range(12)]
    for n, source in enumerate(sources):
        scope = {}
        exec(f"def handler({long}: list[int] = ()): return {{'{long}' * 3: [[1], 2]}}", scope)
        source.tool(name=f"{long}{n}", description=long * 3)(scope["handler"])
    console = serve(sources=sources)
    console.call(f"{long}0")
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, console.url)
    say(page, long)
    press(page.locator(".match").first, "Run")

    for place, text in {
        "chat": "Done",
        "operations": "12 operations",
        f"operations/{long}0": "Workbench.open",
        "plugins": "Built into",
        "health": "By plugin",
    }.items():
        page.goto(f"{console.url}/#/{place}")
        expect(page.get_by_text(text).first).to_be_visible()
        assert page.evaluate(OVERFLOW) == 0, place
    colours = page.locator(".named .dot").evaluate_all("all => all.map(dot => dot.style.color)")
    assert len(set(colours)) == 12
