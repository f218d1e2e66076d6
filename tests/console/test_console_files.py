"""Files and streams, in real browsers."""

import json

import pytest
from playwright.sync_api import expect

from plughost import File
from support.console_browser import button, field, panel, press, say, stored, visit
from support.console_server import running_console
from support.console_studio import RASTERS, SCRIPT, SVG, Letter, picture
from support.model_server import Call
from support.world import eventually

COUNT_URLS = """
window.urls = new Map();
const { createObjectURL: create, revokeObjectURL: revoke } = URL;
URL.createObjectURL = (blob) => { const url = create(blob); urls.set(url, blob.type); return url; };
URL.revokeObjectURL = (url) => { urls.delete(url); revoke(url); };
"""
BASE64 = picture().to_dict()["base64"][:40]


def pick(page, label, *files):
    given = [{"name": one.name, "mimeType": one.media_type, "buffer": one.data} for one in files]
    field(page, label).set_input_files(given)


def status(page):
    return panel(page, "Result").get_by_role("status")


def test_picked_files_arrive_and_the_page_shows_only_their_names(page, atelier, studio):
    image, text = picture(), File(b"Dear Sir", name="a b.txt")
    twin, empty = File(b"Dear Sue", name="a b.txt"), File(b"", name="empty.txt")
    visit(page, atelier.url, "operations/send")
    pick(page, "cover", image)
    pick(page, "Add files to pages", text, twin, empty)
    press(page, "Set letter")
    field(page, "to").fill("Ada")
    pick(page, "enclosure", text)
    pick(page, "Insert a file into either", twin)
    pick(page, "Insert a file into named", text)
    expected = {
        "cover": image,
        "pages": [text, twin, empty],
        "letter": Letter(to="Ada", enclosure=text),
        "either": twin,
        "named": {"a b.txt": text},
    }

    expect(page.locator(".picked").first).to_contain_text(f"image/png, {len(image.data)} bytes")
    expect(panel(page, "The same call")).to_contain_text("cover=File.from_path('teal.png')")
    press(page, "Command")
    expect(panel(page, "The same call")).to_contain_text("cover=@teal.png")
    for view in ("Form", "JSON", "Form"):
        studio.got = None
        press(panel(page, "Arguments"), view)
        expect(button(panel(page, "Arguments"), view)).to_have_attribute("aria-pressed", "true")
        if view == "JSON":
            assert BASE64 not in field(page, "Arguments as JSON").input_value()
        page.wait_for_timeout(500)
        press(page, "Run")
        eventually(lambda: studio.got == expected)
        expect(status(page)).to_have_text("Done")

    assert BASE64 not in stored(page)
    studio.got = None
    press(page, "Run")
    expect(page.locator(".fault").first).to_contain_text("Choose it again")
    assert studio.got is None


def test_base64_that_is_pasted_as_json_becomes_a_label(page, atelier, studio):
    file = File(bytes(range(256)) * 9, name="bytes.bin")
    visit(page, atelier.url, "operations/send")
    press(page, "JSON")
    field(page, "Arguments as JSON").fill(json.dumps({"pages": [file.to_dict()]}))
    press(page, "Run")

    eventually(lambda: studio.got == {"pages": [file]})
    assert json.loads(field(page, "Arguments as JSON").input_value())["pages"][0]["size"] == 2304


def test_a_file_that_is_too_large_is_not_sent(world, page, serve, studio):
    world.set("limits.input_bytes", 4000)
    sent = []
    page.on("request", lambda request: "/runs/" in request.url and sent.append(request))
    visit(page, serve(sources=[studio.source]).url, "operations/send")

    pick(page, "cover", File(bytes(3000), name="large.bin"))
    expect(page.locator(".fault")).to_contain_text("limits.input_bytes")
    press(page, "Run")
    pick(page, "cover", half := File(bytes(2000), name="half.bin"))
    expect(page.locator(".fault")).to_have_count(0)
    pick(page, "Add files to pages", half)
    press(page, "Run")

    expect(page.locator(".fault")).to_contain_text("Together, the files are too large")
    assert sent == []


def test_raster_images_are_shown_and_all_else_is_only_a_download(page, atelier):
    visit(page, atelier.url, "operations/gallery")
    page.evaluate(f"() => {{ {COUNT_URLS} }}")
    press(page, "Run")
    result = panel(page, "Result")

    expect(result.get_by_role("link")).to_have_count(len(RASTERS) + 3)
    expect(result.locator("canvas")).to_have_count(len(RASTERS))
    for image in result.locator("canvas").all():
        expect(image).to_have_js_property("width", 40)
        pixel = image.evaluate("(one) => [...one.getContext('2d').getImageData(9, 9, 1, 1).data]")
        assert pixel == pytest.approx([0, 128, 128, 255], abs=8)
    expect(result).to_contain_text("It cannot be shown as an image.")
    expect(result).to_contain_text("AAAA")
    assert set(page.evaluate("[...urls.values()]")) == {"application/octet-stream"}
    for name, data in {"drawing.svg": SVG, "<b>site.html": SCRIPT}.items():
        link = result.get_by_role("link", name=f"Download {name}")
        expect(link).to_have_attribute("download", name)
        if page.context.browser.browser_type.name == "chromium":  # Firefox's driver reports none
            with page.expect_download() as download:
                link.click()
            assert download.value.path().read_bytes() == data

    press(result, "JSON")
    expect(result).to_contain_text('"size"')
    expect(result).not_to_contain_text(BASE64)
    assert page.evaluate("urls.size") == 0
    assert BASE64 not in stored(page)
    expect(result.locator("canvas")).to_have_count(len(RASTERS))


def test_items_show_as_they_come_and_a_failure_after_them(page, atelier, studio):
    visit(page, atelier.url, "operations/film")
    field(page, "tears").select_option("true")
    press(page, "Run")
    result = panel(page, "Result")

    expect(result.locator("canvas")).to_have_js_property("width", 40)
    expect(result).to_contain_text("1 item")
    expect(status(page)).to_have_text("Running")
    studio.may_go_on.set()

    expect(result.get_by_role("alert")).to_contain_text("The film tore.")
    expect(result.get_by_role("listitem")).to_contain_text(["Frame 0", "Frame 1"])
    expect(status(page)).to_have_text("Failed")

    field(page, "frames").fill("many")
    press(page, "Run")
    expect(field(page, "frames")).to_have_attribute("aria-invalid", "true")
    field(page, "frames").fill("0")
    field(page, "tears").select_option("false")
    press(page, "Run")
    expect(result).to_contain_text("It gave no items.")
    expect(status(page)).to_have_text("Done")


def test_an_endless_stream_stays_bounded_and_stop_or_leaving_ends_it(page, atelier, studio):
    visit(page, atelier.url, "operations/endless")
    press(page, "Run")
    result = panel(page, "Result")

    expect(result).to_contain_text("The page keeps only the last 1,000.")
    expect(result.get_by_role("listitem")).to_have_count(50)
    press(page, "Stop")
    expect(status(page)).to_have_text("Stopped")
    assert studio.closed.wait(20)

    for leave in (page.get_by_role("link", name="Health").click, page.reload):
        studio.closed.clear()
        page.goto(f"{atelier.url}/#/operations/listen")
        press(page, "Run")
        press(page, "Confirm and run")
        expect(result.get_by_role("listitem")).to_contain_text("Hello")
        leave()
        assert studio.closed.wait(20)
    expect(status(page)).to_have_text("Stopped")


def test_the_chat_shows_a_picture_and_the_model_never_reads_its_base64(page, model, studio):
    model.script([Call("portrait")], "Here it is.", "It is teal.")
    with running_console(sources=[studio.source]) as console:
        visit(page, console.url)
        say(page, "Paint me")
        expect(page.get_by_text("Here it is.").first).to_be_visible()
        assert BASE64 not in stored(page)
        expect(page.get_by_role("img", name="teal.png")).to_have_js_property("width", 40)
        port = console.base_url.port

    with running_console(port=port, sources=[studio.source]):
        page.reload()
        expect(page.get_by_text("Its content was not kept.")).to_be_visible()
        say(page, "What colour?")
        expect(page.get_by_text("It is teal.").first).to_be_visible()

    [told] = (json.loads(text) for role, text in model.heard() if role == "tool")
    assert told == {"name": "teal.png", "media_type": "image/png", "size": len(picture().data)}
    assert BASE64 not in json.dumps(model.requests)
