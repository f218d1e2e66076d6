"""The chat, through its API, against a scripted model."""

import json
import re

import pytest

from plughost import FunctionToolSource
from plughost.console._chat.conversation import MOST_CONVERSATIONS
from support.console_model import CutCall, HttpError, Unfinished
from support.model_server import Call
from support.world import eventually

KEY = "sk-a-key-that-stays-on-the-server"


@pytest.mark.parametrize(
    ("name", "url", "sent_name", "mark"),
    [
        ("llama3.2:3b", "openai_url", "llama3.2:3b", "messages"),
        ("openai:scripted", "openai_url", "scripted", "messages"),
        ("openai-responses:scripted", "openai_url", "scripted", "input"),
        ("anthropic:scripted", "anthropic_url", "scripted", "max_tokens"),
    ],
)
def test_the_model_calls_an_operation_and_answers(world, model, serve, name, url, sent_name, mark):
    world.set("chat.model", name)
    world.set("chat.base_url", getattr(model, url))
    model.script([Call("add", {"a": 2, "b": 3})], "The sum is 5.", "You are welcome.")
    console = serve()

    answer = console.chat("What is 2 + 3?")

    [call], [result] = answer.of("call"), answer.of("result")
    assert (call["name"], call["arguments"]) == ("add", {"a": 2, "b": 3})
    assert (result["id"], result["envelope"]["data"]) == (call["id"], {"sum": 5})
    assert model.results == ['{"sum":5}']
    assert answer.text == "The sum is 5."
    assert (len(answer.of("text")), answer.of("error")) == (4, [])
    assert model.requests[0]["model"] == sent_name
    assert mark in model.requests[0]
    assert console.chat("Thanks", answer.conversation).text == "You are welcome."
    assert "The sum is 5." in json.dumps(model.requests[-1])


def test_only_permitted_operations_are_offered_or_run(model, console):
    model.script([Call("order_concrete", {"tonnes": 9}), Call("made_up")], "I cannot.")

    answer = console.chat("Order concrete")

    assert "add" in model.offered()
    assert "order_concrete" not in model.offered()
    codes = [event["envelope"]["error"]["code"] for event in answer.of("result")]
    assert codes == ["not_permitted", "unknown_operation"]
    assert answer.text == "I cannot."


def test_the_model_hears_of_its_bad_arguments_and_can_mend_them(model, console):
    model.script([Call("add", '{"a": ')], [Call("add", {"a": "x"})], [Call("add", {"a": 1})], "2")

    answer = console.chat("Add")

    assert [event["envelope"]["ok"] for event in answer.of("result")] == [False, False, True]
    assert answer.of("call")[0]["arguments"] == '{"a": '
    assert "'a' must be a valid integer" in model.results[1]


def test_a_server_that_reuses_call_ids_cannot_mix_up_the_cards(model, console, site):
    twins = [Call("demolish", {"wall": wall}, id="same") for wall in ("north", "south")]
    model.script(*([Call("add", {"a": a}, id="same")] for a in (1, 10)), twins, "Sorry.")

    answer = console.chat("Add")

    asked = {event["id"]: event["arguments"] for event in answer.of("call")}
    sums = [(asked[one["id"]], one["envelope"]["data"]) for one in answer.of("result")]
    assert sums == [({"a": 1}, {"sum": 2}), ({"a": 10}, {"sum": 11})]
    assert "cannot be used" in answer.of("error")[0]["message"]
    assert console.chat("Well?", answer.conversation).text == "Sorry."
    assert site.demolished == []


def test_an_approval_runs_the_arguments_that_were_shown_and_works_once(model, console, site):
    model.script([Call("demolish", {"wall": "north"})], "It is down.")

    with console.chatting("Demolish the north wall") as answer:
        asked = answer.until("approval")
        assert (asked["name"], asked["arguments"]) == ("demolish", {"wall": "north"})
        assert site.demolished == []
        altered = {"approved": True, "arguments": {"wall": "south"}}
        assert console.post(f"/api/approvals/{asked['approval']}", json=altered).status_code == 422
        assert console.decide(asked, "yes").status_code == 422
        assert console.decide(asked, True).status_code == 200
        assert console.decide(asked, True).status_code == 404
        answer.until("done")

    assert site.demolished == [("north", 0)]
    assert answer.text == "It is down."


def test_each_call_is_approved_or_denied_on_its_own(world, model, console, site):
    model.script([Call("demolish", {"wall": "north"}), Call("demolish", {"wall": "south"})], "Ok.")

    with console.chatting("Demolish both") as answer:
        for _ in range(2):
            asked = answer.until("approval")
            console.decide(asked, asked["arguments"]["wall"] == "south")
        answer.until("done")

    assert site.demolished == [("south", 0)]
    assert "was not confirmed" in model.results[0]
    assert [entry["code"] for entry in world.audit() if entry["event"] == "refusal"] == [
        "needs_confirmation"
    ]


def test_stopping_withdraws_an_approval_and_the_chat_goes_on(model, console, site):
    model.script([Call("demolish", {"wall": "north"})], "Fine.")

    with console.chatting("Demolish it") as answer:
        asked = answer.until("approval")
        busy = console.post("/api/chat", json={"message": "x", "conversation": answer.conversation})
        assert busy.status_code == 409
        console.post(f"/api/chat/{answer.conversation}/stop")
        assert answer.until("stopped")["hint"] == ""

    assert console.decide(asked, True).status_code == 404
    assert console.chat("Never mind", answer.conversation).text == "Fine."
    assert site.demolished == []


def test_closing_the_page_withdraws_an_approval(model, console, site):
    model.script([Call("demolish", {"wall": "north"})])
    with console.chatting("Demolish it") as answer:
        asked = answer.until("approval")

    def stopped():
        events = console.get(f"/api/chat/{answer.conversation}").json()["events"]
        return events[-1]["type"] == "stopped"

    eventually(stopped)
    assert console.decide(asked, True).status_code == 404
    assert site.demolished == []


def test_stopping_a_running_call_keeps_those_that_finished(world, model, console):
    model.script([Call("add", {"a": 1})], [Call("dry_concrete")], "Right.")

    with console.chatting("Work") as answer:
        assert answer.until("progress")["message"] == "Still wet"
        console.post(f"/api/chat/{answer.conversation}/stop")
        assert "part of its work" in answer.until("stopped")["hint"]

    assert world.audit()[-1]["code"] == "outcome_unknown"
    assert console.chat("Go on", answer.conversation).text == "Right."
    assert ("tool", '{"sum":2}') in model.heard()


def test_stopping_in_mid_sentence_keeps_what_was_said(model, console):
    model.script(endless := Unfinished("Once upon a time", wait=True), "The end.")

    with console.chatting("Tell a story") as answer:
        while answer.text != "Once upon a time":
            answer.until("text")
        console.post(f"/api/chat/{answer.conversation}/stop")
        answer.until("stopped")
    endless.release.set()

    assert console.chat("Finish", answer.conversation).text == "The end."
    said = [("user", "Tell a story"), ("assistant", "Once upon a time"), ("user", "Finish")]
    assert model.heard() == said


def test_the_rounds_of_calls_are_capped_until_the_user_says_continue(world, model, serve):
    world.set("chat.max_rounds", 2)
    model.script(*([Call("add", {"a": n})] for n in range(4)), "Enough.")
    console = serve()

    answer = console.chat("Keep adding")

    assert len(answer.of("result")) == 2
    assert "2 rounds" in answer.of("stopped")[0]["message"]
    more = console.chat(None, answer.conversation)
    assert [event["arguments"] for event in more.of("call")] == [{"a": 3}]
    assert more.text == "Enough."


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (HttpError(401, f"Incorrect API key: {KEY}"), "refused the key (HTTP 401): Incorrect API"),
        (HttpError(429, "Slow down."), "rate limit or quota (HTTP 429): Slow down."),
        (HttpError(404, "No such model."), "does not know this model"),
        (HttpError(500, "Oops."), "failed (HTTP 500): Oops."),
        (Unfinished("Half a sent"), "The connection to the model failed"),
        (Unfinished("Half a sent", cleanly=True), "before the model said that it had finished"),
    ],
)
def test_a_failure_shows_its_cause_and_keeps_the_conversation(
    model, console, monkeypatch, mishap, cause
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.script("Hello.", [Call("add", {"a": 1})], mishap, "It is 2.")
    conversation = console.chat("Hi").conversation

    [error] = console.chat("Add 1 and 1", conversation).of("error")

    assert cause in error["message"]
    assert error["hint"]
    assert KEY not in console.get(f"/api/chat/{conversation}").text
    again = console.chat(None, conversation)
    assert (again.text, again.of("call")) == ("It is 2.", [])
    assert [text for _, text in model.heard()] == ["Hi", "Hello.", "Add 1 and 1", None, '{"sum":2}']


def test_a_message_that_met_a_failure_is_still_heard_with_the_next(model, console):
    model.script(HttpError(429, "Slow down."), "Both noted.")
    conversation = console.chat("First").conversation

    assert console.chat("Second", conversation).text == "Both noted."
    assert model.heard() == [("user", "First"), ("user", "Second")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("anthropic:some-model", "ANTHROPIC_API_KEY is not set"), ("scripted", "whose model it is")],
)
def test_settings_that_cannot_work_are_explained_before_any_request(
    world, serve, monkeypatch, name, cause
):
    monkeypatch.setattr("plughost.console._chat.models._connect", None)
    world.set("chat.model", name)

    [error] = serve().chat("Hello").of("error")

    assert cause in error["message"]


def test_a_large_catalog_is_narrowed_to_what_fits(model, serve, site):
    crowd = FunctionToolSource("crowd")
    for number in range(200):
        crowd.tool(name=f"sensor_{number}", description=f"Read sensor {number}.")(lambda: 0)
    console = serve(sources=[site.source, crowd])
    model.script("Here.", "Again.")

    conversation = console.chat("Which rooms does the building have?").conversation
    assert "list_rooms" in model.offered()
    assert len(model.offered()) <= 20

    console.chat("Once more please", conversation)
    assert "list_rooms" in model.offered()


def test_with_no_model_the_chat_finds_the_operations_that_fit(console):
    assert console.chat("demolish a wall").of("matches")[0]["names"][0] == "demolish"
    assert console.chat("bake a cake").of("matches")[0]["names"] == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"message": " \n"}, 422),
        ({"message": 3}, 422),
        ({"message": "x" * 40_001}, 413),
        ({"message": "Hi", "conversation": "gone"}, 404),
        ({}, 409),
        ([], 422),
    ],
)
def test_a_bad_message_is_refused_with_a_next_step(console, body, status):
    response = console.post("/api/chat", json=body)

    assert response.status_code == status
    assert response.json()["error"]["hint"]


def test_only_the_conversations_last_used_are_kept(console):
    first, second = console.chat("rooms").conversation, console.chat("rooms").conversation
    for _ in range(MOST_CONVERSATIONS - 1):
        console.chat("rooms", first)
        console.chat("rooms")

    assert console.get(f"/api/chat/{first}").status_code == 200
    assert console.get(f"/api/chat/{second}").status_code == 404


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("openai-chat:scripted", "openai_url"),
        ("openai-responses:scripted", "openai_url"),
        ("anthropic:scripted", "anthropic_url"),
    ],
)
def test_nothing_is_run_from_a_reply_that_is_cut_inside_a_call(
    world, model, serve, shop, name, url
):
    world.set("chat.model", name)
    world.set("chat.base_url", getattr(model, url))
    console = serve(sources=[shop.source])

    for cause, told in {None: "stream|connection", "length": "length", "filter": "filter"}.items():
        model.script(CutCall("clear_carts", cause), [Call("clear_carts", {"cart": "a"})], "Done.")
        answer = console.chat("Clear one cart")

        assert re.search(told, answer.of("error")[0]["message"]), answer.seen
        assert (answer.of("call"), shop.ran) == ([], [])
        assert console.chat(None, answer.conversation).text == "Done."
        assert shop.ran.pop() == "cleared a"


def test_a_question_that_fits_nothing_still_gets_tools_of_every_plugin(model, serve, site):
    crowd = FunctionToolSource("crowd")
    for number in range(200):
        crowd.tool(name=f"sensor_{number}", description=f"Read sensor {number}.")(lambda: 0)
    model.script("Much.")

    serve(sources=[crowd, site.source]).chat("what can you do?")

    assert len(model.offered()) == 20
    assert {"add", "sensor_0"} <= set(model.offered())
    assert "order_concrete" not in json.dumps(model.requests[-1])
    assert "and 195 more" in model.requests[-1]["messages"][0]["content"]


def test_a_number_too_large_for_json_breaks_nothing(model, console):
    model.script([Call("demolish", '{"wall": "north", "permit": 1e999}')], "Sorry.")

    answer = console.chat("Demolish")

    assert answer.of("result")[0]["envelope"]["error"]["code"] == "invalid_arguments"
    assert answer.text == "Sorry."


def test_an_answer_that_no_page_follows_is_stopped_in_time(model, console, monkeypatch, site):
    monkeypatch.setattr("plughost.console._chat.conversation.LINGER_SECONDS", 0.1)
    model.script([Call("demolish", {"wall": "north"})])
    message = {"message": "Demolish it", "seen": 0}

    assert console.post("/api/page/chats/tab", json=message).status_code == 200

    eventually(lambda: "no page was following" in console.get("/api/chat/tab").text)
    assert console.post("/api/page/chats/tab", json=message).status_code == 409
    assert site.demolished == []
