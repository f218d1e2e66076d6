"""Forms, in real browsers: the operation gets what was typed, once, and nothing is lost."""

import json
import re
from datetime import datetime, timedelta
from decimal import Decimal

from playwright.sync_api import expect

from support.console_browser import button, double_click, field, panel, press, say, stored, visit
from support.world import eventually


def run(page, state="Done"):
    press(page, "Run")
    expect(panel(page, "Result").get_by_role("status")).to_have_text(state)


def test_the_operation_gets_what_was_typed_and_the_page_shows_what_came_back(page, store, shop):
    visit(page, store.url, "operations/echo")
    typed = {
        "size": "2.0",
        "years": "2024",
        "when": " 2024-03-01T10:00:00 ",
        "stock": '{"907": 0.123456789012345678, "12": 1.10}',
        "wait": "01:30:00",
        "price": "19.90",
    }
    for name, text in typed.items():
        field(page, name).fill(text)
    page.keyboard.press("Enter")

    result = panel(page, "Result")
    expect(result.locator(".key")).to_have_text(["size", "stock", "907", "12"])
    expect(result.locator(".leaf")).to_have_text(["2.0", "0.123456789012345678", "1.10"])
    expect(field(page, "price")).to_have_value("19.90")
    from_the_form = repr(shop.got)
    assert repr(shop.got["price"]) == repr(Decimal("19.90"))
    assert (repr(shop.got["size"]), shop.got["years"]) == ("2.0", "2024")
    assert shop.got["when"] == datetime(2024, 3, 1, 10)
    assert shop.got["wait"] == timedelta(minutes=90)
    expect(panel(page, "The same call")).to_contain_text("price='19.90'")

    for view in ("JSON", "Form"):
        shop.got = None
        press(panel(page, "Arguments"), view)
        expect(button(panel(page, "Arguments"), view)).to_have_attribute("aria-pressed", "true")
        press(page, "Run")
        eventually(lambda: repr(shop.got) == from_the_form)
        expect(result).to_contain_text("Done")


def test_bare_digits_are_no_date(page, store, shop):
    visit(page, store.url, "operations/echo")
    field(page, "when").fill("20240301")
    field(page, "days").fill('{"due": 1709251200}')

    run(page, "Failed")

    expect(page.locator(".fault")).to_contain_text(["Is a bare number", "At due: is a bare number"])
    assert shop.got is None


def test_null_and_empty_text_from_the_json_view_show_as_such(page, store, shop):
    visit(page, store.url, "operations/echo")
    press(page, "JSON")
    page.get_by_label("Arguments as JSON").fill('{"wrap": null, "note": "", "price": 19.90}')
    press(page, "Form")

    expect(field(page, "wrap").locator("option:checked")).to_have_text("null")
    expect(field(page, "note")).to_have_attribute("placeholder", "Set to empty text")
    run(page)
    assert (shop.got["wrap"], shop.got["note"], str(shop.got["price"])) == (None, "", "19.90")

    press(page, "Unset note")
    press(page, "Run")
    eventually(lambda: shop.got["note"] == "none")


def test_durations_tuples_and_unions_show_an_example_that_works(page, store):
    visit(page, store.url, "operations/echo")

    for name in ("wait", "spot", "years", "size"):
        notes = page.locator(".field", has=field(page, name)).locator(".field-notes")
        expect(notes).to_contain_text("For example")
        field(page, name).fill(notes.locator("code").last.inner_text())

    run(page)


def test_defaults_of_models_are_shown_and_apply(page, store):
    visit(page, store.url, "operations/order")
    expect(page.get_by_text('Default: {"wrap":true,"copies":7}')).to_be_visible()
    press(page, "Set gift")
    expect(field(page.get_by_role("group", name="gift"), "copies")).to_have_value("7")

    run(page)

    expect(panel(page, "Result").locator(".leaf")).to_have_text(["true", "1", "true", "7"])


def test_a_fault_stays_with_its_row_until_it_is_corrected(page, store):
    page.set_viewport_size({"width": 1100, "height": 450})
    visit(page, store.url, "operations/order")
    for quantity in ("0", "5", "-1"):
        press(page, "Add to lines")
        field(page, "quantity").last.fill(quantity)
    field(page, "payment").fill('{"number": "4242"}')
    field(page, "rush").fill("soon")
    run(page, "Failed")
    faults = page.locator(".fault")

    expect(faults.first).to_be_in_viewport()
    expect(faults).to_have_text(
        [
            *["Must be greater than 0"] * 2,
            "At cvc: is required",
            "Must be a valid integer, or 'asap'",
        ]
    )
    press(page, "Remove lines 1")
    expect(field(page, "quantity").first).not_to_have_attribute("aria-invalid", "true")
    expect(field(page, "quantity").last).to_have_attribute("aria-invalid", "true")
    field(page, "quantity").last.fill("1")
    expect(faults).to_have_count(2)


def test_a_double_press_runs_a_changing_operation_once(page, store, shop):
    visit(page, store.url, "operations/refund")
    field(page, "order").fill("A")
    double_click(button(page, "Run"))
    expect(panel(page, "Result")).to_contain_text("Receipt for A")
    field(page, "order").fill("B")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(panel(page, "Result")).to_contain_text("Receipt for B")

    page.goto(f"{store.url}/#/operations/close_account")
    field(page, "name").fill("C")
    press(page, "Run")
    double_click(button(page, "Confirm and run"))

    expect(panel(page, "Result")).to_contain_text("Done")
    assert shop.ran == ["refunded A", "refunded B", "closed C"]


def test_values_and_the_result_of_a_running_call_outlive_leaving_and_reloading(page, store, shop):
    visit(page, store.url, "operations/refund")
    field(page, "order").fill("A-1")
    field(page, "slowly").select_option("true")
    run(page, "Running")
    eventually(lambda: shop.ran)

    page.get_by_role("link", name="Health").click()
    page.go_back()
    expect(panel(page, "Result")).to_contain_text("Running")
    page.reload()
    run(page, "Running")
    shop.may_finish.set()

    for _ in ("when it ends", "after a reload"):
        expect(panel(page, "Result")).to_contain_text("Receipt for A-1")
        expect(field(page, "order")).to_have_value("A-1")
        page.reload()
    panel(page, "Result").get_by_role("link").click()
    expect(panel(page, "Audit trail").locator("tbody tr")).to_contain_text(["refund"])
    assert shop.ran == ["refunded A-1"]


def test_a_form_in_the_chat_outlives_folding_and_so_does_the_draft(page, store):
    visit(page, store.url)
    say(page, "refund an order")
    card = page.locator(".match").first
    field(card, "order").fill("A-2")
    press(card, "Run")
    expect(card).to_contain_text("Done")
    page.get_by_label("Message").fill("half a thought")

    card.locator("summary").click()
    expect(card.locator("summary")).to_contain_text("Done")
    page.reload()
    card.locator("summary").click()

    expect(field(card, "order")).to_have_value("A-2")
    expect(card).to_contain_text("Receipt for A-2")
    expect(page.get_by_label("Message")).to_have_value("half a thought")


def test_a_call_whose_request_or_answer_is_lost_says_which(page, store, shop):
    visit(page, store.url, "operations/refund")
    field(page, "order").fill("A")
    shop.network.refused.add("/runs/")
    run(page, "No answer yet")
    shop.network.refused.clear()
    expect(panel(page, "Result")).to_contain_text("Not run")
    assert shop.ran == []

    shop.network.unanswered.add("/runs/")
    run(page, "No answer yet")
    shop.network.unanswered.clear()

    expect(panel(page, "Result")).to_contain_text("Receipt for A")
    assert shop.ran == ["refunded A"]


def test_a_secret_is_masked_and_never_stored(page, store, shop):
    visit(page, store.url, "operations/log_in")
    for name, text in {"user": "ann", "pin": "s3cret-pin", "api_key": "s3cret-key"}.items():
        field(page, name).fill(text)
    expect(page.locator("input[type=password]")).to_have_count(2)
    expect(panel(page, "The same call")).to_contain_text("user='ann'")
    assert "s3cret" not in page.locator("main").inner_text()
    run(page)

    press(panel(page, "Arguments"), "JSON")
    box = page.get_by_label("Arguments as JSON")
    assert "s3cret" not in box.input_value()
    box.fill(json.dumps(json.loads(box.input_value()) | {"api_key": "s3cret-two"}))
    press(page, "Run")
    eventually(lambda: len(shop.ran) == 2)
    assert shop.ran == [("ann", "s3cret-pin", "s3cret-key"), ("ann", "s3cret-pin", "s3cret-two")]
    assert "s3cret" not in box.input_value()

    box.fill('{"pin": "s3cret-unfinished')
    assert "s3cret" not in stored(page)
    expect(panel(page, "Result")).to_contain_text("Welcome")
    press(page, "Form")
    expect(field(page, "user")).to_have_value("ann")
    press(page, "Run")
    expect(page.locator(".fault")).to_contain_text(["Type it again"] * 2)
    assert len(shop.ran) == 2


def test_a_parameter_that_changes_its_type_or_name_keeps_what_was_typed(world, page, serve):
    def install(parameters):
        source = f"@tool\ndef count({parameters}): return [*locals().values()]"
        world.plugin("live", source, isolation="process")

    install("a: str, b: list[int]")
    console = serve()
    visit(page, console.url, "operations/count")
    field(page, "a").fill("[7]")
    press(page, "Add to b")
    field(page, "b 1").fill("8")

    install("a: list[int], b: tuple[int]")
    console.post("/api/page/reload")

    expect(page.get_by_text("tuple", exact=True)).to_be_visible()
    expect(field(page, "b")).to_have_value('["8"]')
    expect(field(page, "a")).to_have_value("[7]")
    run(page)
    expect(panel(page, "Result").locator(".leaf")).to_have_text(["[7]", "[8]"])

    install("a: list[int], renamed: int = 999")
    console.post("/api/page/reload")
    expect(field(page, "b")).to_have_accessible_description(re.compile("no longer takes this"))
    run(page, "Failed")
    field(page, "b").fill("")
    expect(field(page, "b")).to_have_count(0)


def test_a_run_that_has_to_wait_is_not_taken_for_the_one_before(page, store, shop):
    visit(page, store.url, "operations/refund")
    field(page, "order").fill("A")
    field(page, "slowly").select_option("true")
    run(page, "Running")

    field(page, "order").fill("B")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("this was not sent")
    shop.may_finish.set()

    expect(panel(page, "Result")).to_contain_text("Receipt for A")
    expect(panel(page, "Result")).to_contain_text("For earlier arguments")
    assert shop.ran == ["refunded A"]


def test_the_keyboard_keeps_its_place_and_shift_enter_runs_nothing(page, store, shop):
    visit(page, store.url, "operations/order")
    field(page, "copies").press("Tab")
    page.keyboard.press("Tab")
    expect(button(page, "Set gift")).to_be_focused()
    page.keyboard.press("Enter")
    expect(field(page.get_by_role("group", name="gift"), "wrap")).to_be_focused()

    page.goto(f"{store.url}/#/operations/log_in")
    field(page, "user").fill("ann")
    field(page, "pin").fill("1")
    page.keyboard.press("Shift+Enter")
    field(page, "pin").fill("12")
    page.keyboard.press("Enter")
    expect(panel(page, "Result")).to_contain_text("Welcome")
    assert shop.ran == [("ann", "12", "")]
