"""What the statistics, the error journal and the audit log say of calls, and what they never do."""

import json
import os
from xml.etree import ElementTree

import pytest

from plughost import Application, PluginManager
from support.class_plugins import fail, plugin
from support.functions import serving
from support.modes import in_each_worker, in_every_mode
from support.processes import KILL
from support.systems import WINDOWS
from support.world import eventually

PRIVATE = "private-" * 600

LEAKY = """
    @tool
    def quote(text: str): raise ValueError(f"cannot take {text!r}")
    @tool
    def alter(text: str): raise ValueError(text[3:40].upper())
    @tool
    def key(counts: dict[str, int]): raise KeyError(*counts)
    @tool
    def own(text: str): raise PluginError(text, text, fields={text: text})
    @tool
    def answer(text: str): return api.failure("no", text, text)
    @tool
    def opening(text: str): open(text[:200])
    @tool
    def parse(text: str): compile("(", text[:200], "eval")
    @tool
    def script(text: str): exec(compile("raise KeyError(text)", text[:200], "exec"))
    @tool
    def group(text: str): raise ExceptionGroup(text, [ValueError(text)])
    @tool
    def result(text: str): return {text: object()}
    @tool
    def literal(text: str): raise ValueError("it failed to dry")
    @tool
    def literal_answer(text: str): return api.failure("wet", "It failed to dry.")
"""
LEAKS = [
    *((name, {"text": PRIVATE}) for name in ("quote", "alter", "own", "answer", "opening")),
    *((name, {"text": PRIVATE}) for name in ("parse", "script", "group", "result")),
    ("key", {"counts": {PRIVATE: 1}}),
    ("key", {"counts": {PRIVATE: "many"}}),
    ("key", {"counts": {}, PRIVATE: 1}),
]


@in_every_mode
def test_no_argument_reaches_a_record_and_the_caller_gets_the_whole_message(world, isolation):
    world.plugin("leaky", LEAKY, isolation=isolation)
    with world.open() as wb:
        messages = [wb.invoke(*call).error.message for call in LEAKS]
        for name in ("literal", "literal_answer"):
            wb.call(name, text="fail")
        journal = list(wb._host.metrics.errors)
    assert all("vate-" in message.lower() for message in messages)
    assert PRIVATE in messages[0]
    assert "vate-" not in json.dumps([journal, world.audit()]).lower()

    causes = [entry["error"] for entry in world.audit() if entry["event"] == "call"]
    assert causes == [record["msg"] for record in journal]
    assert causes[0].startswith("'quote' failed: ValueError (")
    assert f"leaky_plugin{os.sep}__init__.py:" in causes[0]
    assert "FileNotFoundError: No such file or directory" in causes[4]
    assert causes[-4] == "Invalid arguments for 'key': 'counts'."
    assert "ValueError: it failed to dry (" in causes[-2]
    assert causes[-1] == "It failed to dry."


def test_a_parsers_own_syntax_error_has_the_plugins_place():
    def parse():
        error = ElementTree.ParseError("no root")
        error.filename, error.lineno = "drawing.xml", 1  # as lxml sets them
        raise error

    with serving(parse) as wb:
        assert f"ParseError: no root ({__file__}:" in wb.call("parse").error.message


def test_a_confirm_callback_and_a_rows_document_leak_nothing_either(world):
    def refuse(request):
        raise ValueError(request.arguments)

    with serving(lambda text: 1, name="op", confirm=True, confirm_with=refuse) as wb:
        assert PRIVATE in wb.call("op", text=PRIVATE).error.message
        [row] = wb.map("op", [{"text": PRIVATE[:80]}], open_field="text")
    assert "private-" in row.error.message
    assert len(world.audit()) == 2
    assert "private-" not in json.dumps(world.audit())


@in_every_mode
def test_meta_has_the_documents_name_at_the_call(world, isolation):
    world.plugin("any", "tool('op')(lambda: 1)", isolation=isolation)
    (world.cwd / "first.txt").touch()
    with world.open("first.txt") as wb:
        answers = [wb.call("op"), wb.call("op", surplus=1)]
        wb.session.path = world.cwd / "second.txt"
    assert [answer.meta["session"] for answer in answers] == ["first.txt"] * 2


@in_each_worker
def test_a_worker_that_dies_between_calls_is_counted_at_once(world, isolation, caplog):
    world.plugin("idle", "tool('pid')(lambda: os.getpid())", isolation=isolation)
    cause = "code 9" if WINDOWS else "SIGKILL"
    with world.open() as wb:
        os.kill(wb.call("pid").data, KILL)
        eventually(lambda: wb.health()["idle"]["crashes"])
        assert cause in wb.health()["idle"]["last_crash"]
        assert wb.call("pid").ok
        assert wb.health()["idle"]["crashes"] == 1
    [crash] = [entry for entry in world.audit() if entry["event"] == "crash"]
    assert cause in crash["error"]
    assert "died between calls" in caplog.text


@in_every_mode
@pytest.mark.parametrize("fate", ["denied", "broken"])
def test_calls_stay_counted_under_a_plugin_that_is_gone(world, isolation, fate):
    register = "assert not api.config.get('broken')\ntool('change')(lambda: 1)"
    world.plugin("till", register, isolation=isolation)
    with world.open() as wb:
        assert wb.call("change").ok
        if fate == "denied":
            world.set("plugins.deny", ["till"])
        else:
            world.set("plugin.till.config.broken", True)
        wb.reload()
        late, health = wb.call("change"), wb.health()["till"]
    assert late.error.code == {"denied": "unknown_operation", "broken": "plugin_unavailable"}[fate]
    assert (health["calls"], health["failures"], health["isolation"]) == (2, 1, isolation)
    entry = world.audit()[-1]
    assert (entry["plugin"], entry["correlation_id"]) == ("till", late.meta["correlation_id"])


@in_every_mode
def test_a_call_whose_plugin_fails_to_load_is_counted_and_audited(world, isolation):
    register = "assert not api.core.session.loaded\ntool('change')(lambda: 1)"
    world.plugin("till", register, isolation=isolation)
    world.open().close()
    for _ in ("from the catalog", "at start-up"):
        with world.open(world.settings_file) as wb:
            failed = wb.call("change")
            assert (failed.meta["plugin"], wb.health()["till"]["failures"]) == ("till", 1)
        assert world.audit()[-1]["correlation_id"] == failed.meta["correlation_id"]


KILN = """
from plughost import *

class Kiln(ToolPlugin):
    METADATA = PluginMetadata(
        "kiln", "1.0.0", "tests", "Fires.", input_schema=[SchemaProperty("n", "integer", "Heat.")]
    )

    async def execute(self, input_data, context):
        return 1 / input_data["n"]
"""


@in_every_mode
async def test_a_class_and_its_host_read_one_store_of_statistics(world, isolation):
    world.install("kiln", KILN, attribute="Kiln")
    world.allow("kiln", isolation=isolation)
    async with PluginManager(app=Application()) as manager:
        await manager.execute_batch([("kiln", {"n": n}) for n in (1, 1, 1, 0, "hot")])
        kiln, health = manager.get("kiln"), manager.workbench.health()["kiln"]
        counts = {"total": 4, "success": 3, "failure": 1, "success_rate": "75.0%"}
        assert kiln.get_stats()["execution"] == counts
        assert (health["calls"], health["label"]) == (5, kiln.get_health()["label"])

        kiln.reset_stats()
        await manager.execute("kiln", {"n": 1})
        assert kiln.get_stats()["execution"]["total"] == 1
        assert manager.metrics.plugin_report("kiln")["executions"] == 6


async def test_a_new_instance_has_fresh_statistics_and_the_totals_stay():
    async with PluginManager() as manager:
        for probe in (old := plugin(run=fail), plugin()):
            await manager.unregister("probe")
            await manager.register(probe)
            await manager.execute_batch([("probe", {})])
        assert [one.get_stats()["execution"]["failure"] for one in (old, probe)] == [1, 0]
        assert manager.metrics.summary()["total_executions"] == 2
