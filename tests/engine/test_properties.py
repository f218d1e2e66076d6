"""Invariants, tried on generated cases. FUZZ_EXAMPLES=20000 turns this into a fuzzing run."""

import asyncio
import datetime
import io
import json
import os
import tempfile
import tomllib
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal
from unittest.mock import Mock

import jsonschema
import pytest
import tomlkit
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from pydantic import BaseModel, Field

from plughost import Envelope, ErrorCode, SettingsError
from plughost._batches.formats import json_lines
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.toml_keys import dotted, leaves, parse_value
from plughost._engine.model.request import CallOptions
from plughost._engine.runtimes.worker import link
from plughost._engine.runtimes.worker.messages import Answer, Failure, Step
from plughost._engine.settings.editing import editing
from plughost._engine.settings.keys import parse_key
from plughost._engine.settings.reading import settings_from, user_table
from plughost.workflows import WorkflowError, run_workflow
from support.functions import serving
from support.projects import install_editable

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 60))
seeded = settings(
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    max_examples=EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
any_text = st.text(st.characters(exclude_categories=()), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | any_text
json_like = st.recursive(
    scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(any_text, x, max_size=3)
)
anything = st.recursive(
    scalars | st.binary(max_size=4) | st.dates() | st.decimals() | st.builds(object),
    lambda x: st.lists(x, max_size=3) | st.tuples(x) | st.dictionaries(scalars, x, max_size=3),
)


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: dict[str, float] = {}


def adopt(
    pet: Cat | Dog,
    count: int,
    size: Annotated[float, Field(gt=0)] = 1.0,
    when: datetime.date | None = None,
    pair: tuple[int, bool] = (1, True),
    either: int | bool | str = 0,
    litter: list[Cat] = (),
):
    return True


def echo(value=None):
    return value


@pytest.fixture
def wb():
    with serving(adopt, echo, read_only=True) as workbench:
        yield workbench


@seeded
@given(
    name=st.sampled_from(["adopt", "echo"]) | any_text,
    arguments=anything
    | json_like.map(json.dumps)
    | st.dictionaries(st.sampled_from(["value", "pet", "count", "litter"]), anything),
    from_model=st.booleans(),
)
def test_a_call_always_returns_an_envelope_that_is_json(wb, name, arguments, from_model):
    result = wb._loop.run(wb._host.call(name, arguments, CallOptions(from_model=from_model)))
    assert Envelope.from_dict(result.to_dict()).ok == result.ok
    assert json.dumps(result.to_dict(), allow_nan=False, ensure_ascii=False).encode()
    # Neither handler can raise, so a plugin_error would be the host's own fault.
    assert result.ok or result.error.code in set(ErrorCode) - {ErrorCode.PLUGIN_ERROR}


def test_arguments_valid_under_the_published_schema_are_accepted(wb):
    schema = wb.tools()[0].input_schema

    @seeded
    @given(from_schema(schema))
    @example({"pet": {"kind": "cat", "lives": 3.0}, "count": 1e20})
    def check(arguments):
        # The generator knows an older draft, without prefixItems.
        assume(jsonschema.Draft202012Validator(schema).is_valid(arguments))
        assert wb.invoke("adopt", json.dumps(arguments)).unwrap()

    check()


LAYOUTS = [
    "",
    "# note\n[plugins]\nallow = ['a'] # note\n\n[plugin.a]\ntimeout = 1\n[limits]\n",
    "plugin.a.timeout = 1 # note\nplugins.enabled = true\nplugin.b.grant = []\nplugins.allow = []",
    "plugin = { a = { config = { k = 1 } } } # note\r\nplugins = { allow = ['b', 'a'] }\r\n",
    "[plugin.a]\ntimeout = 1\n[plugins]\n[plugin.b.config] # x\nk = 1\n[plugin.a.config]\n",
    "[plugin]\na.timeout = 1\nb.timeout = 2\na.config.k = 3 # note\n",
]
names = st.sampled_from(["a", "b", "c.d", "é"])
texts = st.text(max_size=5).filter(str.strip)
edits = st.one_of(
    st.tuples(st.just(("plugins", "allow")), st.none() | st.lists(names, max_size=3)),
    st.tuples(
        st.tuples(st.just("plugin"), names, st.just("timeout")), st.none() | st.integers(1, 9)
    ),
    st.tuples(st.tuples(st.just("plugin"), names), st.none()),
    st.tuples(
        st.tuples(st.just("plugin"), names, st.just("config"), st.just("k") | texts),
        st.none() | texts | st.booleans() | st.dictionaries(texts, texts, min_size=1, max_size=2),
    ),
)


@seeded
@given(layout=st.sampled_from(LAYOUTS), changes=st.lists(edits, max_size=6))
@example(layout="", changes=[(("plugin", "a", "config", "\x7f"), True)])
def test_settings_edits_round_trip(layout, changes):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "settings.toml")).write_bytes(layout.encode())
        expected = {key: value for key, value in leaves(tomllib.loads(layout)) if value != {}}
        for key, value in changes:
            assert parse_key(dotted(key)) == key
            with editing(file) as draft:
                draft.unset(key) if value is None else draft.set(key, value)
            expected = {k: v for k, v in expected.items() if k[: len(key)] != key}
            expected |= {} if value is None else dict(leaves({key[-1]: value}, key[:-1]))
        saved = leaves(tomllib.loads(file.read_bytes().decode()))
        assert {key: value for key, value in saved if value != {}} == expected


toml_pieces = st.sampled_from(
    [
        "plugins",
        "plugin",
        "limits",
        "chat",
        "allow",
        "timeout",
        "config",
        "a",
        ".",
        "=",
        "[",
        "]",
        "{",
        "}",
        ",",
        "\n",
        "1",
        "-1",
        "nan",
        "true",
        '"x"',
        "''",
        "#",
    ]
)


@seeded
@given(st.lists(toml_pieces, max_size=14).map("".join) | any_text)
def test_any_settings_text_is_read_or_refused_with_a_message(text):
    parse_value(text)
    for read in (parse_key, lambda text: settings_from(user_table(text, Path("settings.toml")))):
        try:
            assert read(text)
        except SettingsError as error:
            assert error.message  # noqa: PT017


expressions = st.lists(
    st.sampled_from(
        [
            "data",
            "steps",
            "a",
            "b",
            ".",
            "[",
            "]",
            "0",
            "*",
            "?",
            "(",
            ")",
            "length",
            "to_number",
            "@",
            "==",
            ">",
            "`",
            "'",
            "|",
            "&",
            "{",
            "}",
            ":",
            ",",
        ]
    ),
    max_size=7,
).map("".join)
steps = st.fixed_dictionaries(
    {"call": st.sampled_from(["echo", "adopt", "absent"])},
    optional={
        "args": st.dictionaries(st.sampled_from(["value", "x"]), st.floats() | st.dates() | texts),
        "args_from": st.dictionaries(st.just("value"), expressions),
        "expect": st.lists(expressions, max_size=2) | expressions | st.integers(),
        "show": expressions,
        "needs": st.lists(st.sampled_from("abc"), max_size=2),
    },
)


@seeded
@given(steps=st.dictionaries(st.sampled_from("ab"), steps))
def test_any_workflow_gives_a_report_or_is_refused_with_a_message(wb, tmp_path, steps):
    (file := tmp_path / "workflow.toml").write_text(
        tomlkit.dumps({"version": 1, "steps": steps}), "utf-8"
    )
    try:
        assert run_workflow(wb, file).steps.keys() == steps.keys()
    except WorkflowError as error:
        assert error.message  # noqa: PT017


@seeded
@given(st.lists(st.sampled_from([b"\n", b"\r\n", b" ", b"{}", b"xxxxx", b"\xff"])).map(b"".join))
def test_map_input_has_one_row_for_each_line_that_is_not_blank(content):
    rows = dict(json_lines(io.BytesIO(content), most_bytes=6))
    lines = {
        n: line.rstrip(b"\r") for n, line in enumerate(content.split(b"\n"), 1) if line.strip()
    }
    assert rows.keys() == lines.keys()
    assert all(rows[n] == line or min(len(line), len(rows[n])) > 6 for n, line in lines.items())


numbers = st.integers(-1, 1) | scalars
messages = st.one_of(
    st.tuples(st.sampled_from(["Started", "Answer", "Cancel"]), numbers),
    st.tuples(
        st.just("Failure"), numbers, st.booleans(), *[any_text] * 4, json_like, *[scalars] * 2
    ),
    st.tuples(st.just("Progress"), numbers, st.floats(), st.floats() | scalars, any_text),
    st.tuples(st.just("Log"), numbers, st.integers(), any_text | scalars),
    st.tuples(st.just("HandlerState"), numbers, any_text, st.booleans(), scalars),
    json_like,
)
contents = st.tuples(messages, st.binary(max_size=4)).map(
    lambda parts: json.dumps(parts[0]).encode() + b"\n" + parts[1]
)
frames = contents.map(lambda content: len(content).to_bytes(4) + content)


@seeded
@given(st.lists(frames | st.binary(max_size=9), max_size=4).map(b"".join), st.integers(1, 50))
def test_whatever_a_worker_sends_a_request_ends_in_an_answer_or_its_loss(stream, step):
    async def converse():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(link, "WorkerProcess", Mock())
            worker = link.Link(
                SimpleNamespace(log=Mock(), output_bytes=0), Secrets(), Mock(), Mock()
            )
        worker._channel.connection_made(Mock())
        request = asyncio.create_task(worker.ask(Step("start"), on_progress=lambda *step: None))
        await asyncio.sleep(0)
        for start in range(0, len(stream), step):
            if worker._ending is None:
                piece = stream[start : start + step]
                worker._channel.get_buffer(-1)[: len(piece)] = piece
                worker._channel.buffer_updated(len(piece))
        await worker.close()
        [outcome] = await asyncio.gather(request, return_exceptions=True)
        assert type(outcome) in (Answer, Failure, link.WorkerLost)

    asyncio.run(converse())


def test_any_sequence_of_load_fail_reload_and_unload_leaves_the_registry_whole(world):
    hooks = "def startup(api): note('up ' + __name__)\ndef shutdown(api): note('down ' + __name__)"
    packages = {name: install_editable(world, name, "") for name in ("a", "b")}
    world.set("plugins.enabled", True)
    allowing = st.lists(st.sampled_from("ab"), unique=True)
    writing = st.tuples(st.sampled_from("ab"), st.sets(st.sampled_from("xyz")), st.booleans())

    @settings(seeded, max_examples=EXAMPLES // 4)
    @given(st.lists(allowing | writing, min_size=4, max_size=10))
    def check(steps):
        world.forget_imports()
        with world.open() as wb:
            for step in steps:
                if isinstance(step, list):
                    world.set("plugins.allow", step)
                else:
                    name, operations, fails = step
                    register = f"for n in {sorted(operations)}: tool(name=n)(lambda: {name!r})"
                    source = world.source(name, f"{register}\nassert {not fails}", top=hooks)
                    (packages[name] / "__init__.py").write_text(source)
                wb.reload()
                owners = {tool.name: tool.plugin for tool in wb.tools()}
                assert owners == {op: r.name for r in wb.plugins() for op in r.operations}
                assert owners == {name: wb.call(name).data for name in owners}
        for name in packages:
            journal = world.journal()
            assert journal.count(f"up {name}_plugin") == journal.count(f"down {name}_plugin")

    check()
