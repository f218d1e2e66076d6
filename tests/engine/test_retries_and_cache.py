"""What `test_same_everywhere.py` leaves to say of retries and the cache."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from plughost import Application, FunctionToolSource, Session, Workbench
from support.class_plugins import failing, plugin, skip_backoff
from support.functions import serving
from support.modes import in_every_mode
from support.world import eventually

COUNTERS = """
    runs = []
    @tool(read_only=True, cache_ttl=600)
    def count():
        runs.append(1)
        return [len(api.core.session.path.read_text().split()), len(runs)]
"""
COUNTER_CLASS = """
from plughost import *

class Counter(RetrievalPlugin):
    METADATA = PluginMetadata("count", "1.0.0", "tests", "Counts its runs.")
    runs = 0

    def __init__(self):
        super().__init__(PluginConfig(cache_results=True))

    async def execute(self, input_data, context):
        self.runs += 1
        return [None, self.runs]
"""


class Shelf(BaseModel):
    pots: list[int]


@dataclass
class Crate:
    pots: list[int]


@pytest.mark.parametrize(
    ("kind", "load", "reach"),
    [
        (list[int], [1, 2, 3], lambda load: load),
        (Shelf, {"pots": [1, 2, 3]}, lambda load: load.pots),
        (Shelf, Shelf(pots=[1, 2, 3]), lambda load: load.pots),
        (Crate, Crate([1, 2, 3]), lambda load: load.pots),
        (tuple, ([1, 2, 3],), lambda load: load[0]),
        (object, {1, 2, 3}, lambda load: load),
        (Iterable[int], [1, 2, 3], list),
    ],
)
def test_each_attempt_gets_fresh_arguments(monkeypatch, kind, load, reach):
    skip_backoff(monkeypatch)
    fail_once, before = failing(1), repr(load)

    def unload(load: kind):
        pots = reach(load)
        total = sum(pots.pop() for _ in range(len(pots)))
        fail_once({})
        return total

    with serving(unload, idempotent=True, retries=1) as wb:
        assert wb.call("unload", load=load).data == 6
    assert repr(load) == before


@pytest.mark.parametrize("options", [{"cache_ttl": 60}, {"retries": 1}])
def test_arguments_are_validated_once_however_often_they_are_used(monkeypatch, options):
    skip_backoff(monkeypatch)
    fail_once = failing(options.get("retries", 0), SystemExit)

    def total(numbers: list[int]):
        return fail_once({}) and sum(numbers)

    with serving(total, read_only=True, **options) as wb:
        assert wb.call("total", numbers=map(int, "123")).data == 6


async def test_a_live_object_among_the_arguments_is_not_copied_for_a_retry(monkeypatch):
    skip_backoff(monkeypatch)
    probe, arguments = plugin(run=failing(1)), {"lock": threading.Lock(), "own": object()}
    arguments["itself"] = arguments
    await probe.safe_execute_with_retry(arguments, None)
    assert [(seen["lock"], seen["own"]) for seen in probe.seen] == [
        (arguments["lock"], arguments["own"])
    ] * 2


@in_every_mode
def test_an_attempt_that_costs_the_worker_is_retried_on_the_next(world, monkeypatch, isolation):
    skip_backoff(monkeypatch)
    register = """
        @tool(idempotent=True, retries=1, timeout=1)
        def fetch():
            marker = api.core.session.path
            if not marker.read_text():
                marker.write_text("tried")
                time.sleep(5)
            return "fetched"
    """
    world.plugin("slow", register, isolation=isolation, grant=["document_write"])
    (world.cwd / "marker").touch()
    with world.open("marker") as wb:
        assert wb.call("fetch").unwrap() == "fetched"


@in_every_mode
@pytest.mark.parametrize("style", ["function", "class"])
def test_no_result_from_before_an_edit_is_given(world, isolation, style):
    if style == "class":
        world.install("count", COUNTER_CLASS, attribute="Counter")
    else:
        world.install("count", world.source("count", COUNTERS))
    world.allow("count", isolation=isolation)
    (document := world.cwd / "a.txt").write_text("one")
    with world.open(document) as wb:

        def runs():
            return [wb.call("count").unwrap()[1] for _ in range(2)]

        assert runs() == [1, 1]
        wb.session.dirty = True
        assert runs() == [2, 3]
        wb.session.dirty = False
        assert runs() == [4, 4]
        wb.session.dirty = True  # edited and saved with no call between
        wb.session.dirty = False
        assert runs() == [5, 5]
        document.write_text("edited by another program")
        assert runs() == [6, 6]


class Draft:
    """A session that is no `Session`, and has no file."""

    def __init__(self, path):
        self.words, self.dirty = 1, False


class Model(Draft, Session):
    path = None


@pytest.mark.parametrize("kind", [Draft, Model])
@pytest.mark.parametrize("edit", ["add", "add_and_save"])
def test_an_edit_by_an_operation_is_noticed_in_any_kind_of_session(kind, edit):
    source = FunctionToolSource(grant=["document_write"])
    source.tool("count", read_only=True, cache_ttl=600)(lambda: wb.session.words)

    @source.tool
    def add():
        wb.session.words, wb.session.dirty = 2, True

    @source.tool(required_capabilities=["document_write"])
    def add_and_save():
        wb.session.words = 2

    with Workbench.open(app=Application(open_session=kind), sources=[source]) as wb:
        assert wb.call("count").data == 1
        wb.call(edit).unwrap()
        wb.session.dirty = False
        assert wb.call("count").data == 2


def test_nothing_is_cached_while_an_editor_that_timed_out_runs_on():
    source, reads = FunctionToolSource(grant=["document_write"]), []
    go, edited = threading.Event(), threading.Event()

    @source.tool(read_only=True, cache_ttl=600)
    def count():
        reads.append(wb.session.words)
        return reads[-1]

    @source.tool(required_capabilities=["document_write"], timeout=0.2)
    def add_late():
        go.wait()
        wb.session.words = 2
        edited.set()

    def is_cached():
        before = len(reads)
        return wb.call("count").data == 2 and len(reads) == before

    with Workbench.open(app=Application(open_session=Model), sources=[source]) as wb:
        assert wb.call("add_late").error.code == "timeout"
        assert wb.call("count").data == 1
        go.set()
        assert edited.wait(20)
        assert wb.call("count").data == 2
        eventually(is_cached)
