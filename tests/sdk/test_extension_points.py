"""An application says what plugins should implement, and calls all who do."""

import asyncio
import math
import time
from datetime import date
from decimal import Decimal
from enum import IntEnum
from pathlib import Path

import pytest
from pydantic import Base64Bytes, BaseModel, Field, SecretStr, computed_field, create_model

from plughost import Application, FunctionToolSource, PluginError, extension_point
from support.acme import FINDING, Finding, application, fix, lint, publish
from support.functions import record_of
from support.modes import in_each_worker, in_every_mode


def implementing(world, name, point, body, *, options="", parameters="text: str", **settings):
    source = f"@api.registry.implements({point!r}, {options})\ndef it({parameters}): {body}"
    world.plugin(name, source, top=FINDING, **settings)


def outcomes(answers):
    return [(one.plugin, one.error.code if one.error else one.value) for one in answers]


@in_every_mode
def test_answers_have_the_points_type_and_come_by_priority_then_load_order(world, isolation):
    finding = "return [Finding(line=1, message=path + text)]"
    both = "path: str, text: str"
    implementing(world, "zeta", "lint", finding, parameters=both, isolation=isolation)
    implementing(world, "alpha", "lint", "return [{'line': 2, 'message': 'm'}]", parameters="")
    implementing(world, "early", "lint", "return []", options="priority=60, inline=True")
    with world.open(app=application()) as wb:
        linters = wb.extensions(lint)
        assert linters.plugins == ["early", "zeta", "alpha"]
        answers = linters.all("x")
        assert [answer.unwrap() for answer in answers] == [
            [],
            [Finding(line=1, message="-x")],
            [Finding(line=2, message="m")],
        ]
        assert answers[1].meta["operation"] == "zeta:lint"
        assert outcomes(linters.only("alpha").all(text="x")) == outcomes(answers[2:])


def test_an_implementation_is_no_tool_and_cannot_be_called_as_one(world):
    implementing(world, "one", "lint", "return []")
    with world.open(app=application()) as wb:
        assert (wb.tools(), wb.select("lint a text")) == ([], [])
        assert wb.call("one:lint", text="x").error.code == "unknown_operation"
        assert record_of(wb, "one").operations == ["one:lint"]


@in_every_mode
@pytest.mark.parametrize(
    "returned", ["None", "'text'", "[{'line': '1', 'message': 'm'}]", "[{'line': 1}]"]
)
def test_the_host_refuses_a_value_of_another_type(world, isolation, returned):
    implementing(world, "wrong", "lint", f"return {returned}", isolation=isolation)
    with world.open(app=application()) as wb:
        [answer] = wb.extensions(lint).all("x")
        assert (answer.ok, answer.value, answer.error.code) == (False, None, "invalid_output")
        assert wb.health()["wrong"]["failures"] == 1
        with pytest.raises(PluginError, match="result is invalid"):
            answer.unwrap()


def test_one_that_fails_or_lacks_a_grant_answers_and_stops_no_other(world):
    granted = {"grant": ["network_access"], "parameters": "findings: list[dict]"}
    implementing(world, "raises", "publish", "1 / 0", **granted)
    implementing(world, "ungranted", "publish", "return 'x'", parameters="")
    asking = "required_capabilities=['file_read']"
    implementing(world, "greedy", "publish", "return 'x'", options=asking, **granted)
    implementing(world, "good", "publish", "return findings[0]['message']", **granted)
    with world.open(app=application()) as wb:
        answers = wb.extensions(publish).all([Finding(line=1, message="m")])
    assert outcomes(answers) == [
        ("raises", "plugin_error"),
        ("ungranted", "not_permitted"),
        ("greedy", "not_permitted"),
        ("good", "m"),
    ]
    assert "plugins allow ungranted --grant network_access" in answers[1].error.hint
    assert "good:publish" in [entry.get("operation") for entry in world.audit()]


def test_asking_who_implements_imports_nothing_and_first_no_more_than_it_needs(world):
    for name, body in {"passes": "return None", "answers": "return 'a'", "late": "1 / 0"}.items():
        implementing(world, name, "fix", body)
    world.open(app=application()).close()
    world.forget_imports()
    with world.open(app=application()) as wb:
        assert wb.extensions(fix).plugins == ["passes", "answers", "late"]
        assert world.journal() == []
        assert outcomes([wb.extensions(fix).first("x")]) == [("answers", "a")]
        assert world.journal() == ["import passes", "import answers"]
        assert wb.extensions(fix).only("passes").first("x") is None
        assert wb.extensions(fix).only("late").first("x").error.code == "plugin_error"


@in_every_mode
def test_a_chain_passes_the_value_along_until_one_fails(world, isolation):
    with world.open(app=application()) as wb:
        assert outcomes([wb.extensions(fix).chain("as it is")]) == [(None, "as it is")]
    cut = {"parameters": "text: str, width: int", "isolation": isolation}
    implementing(world, "cuts", "fix", "return text[:width]", **cut)
    implementing(world, "shouts", "fix", "return text.upper() if text else 1 / 0")
    implementing(world, "passes", "fix", "note('passes ' + text)")
    with world.open(app=application()) as wb:
        assert outcomes([wb.extensions(fix).chain("abcd", 3)]) == [("passes", "ABC")]
        assert outcomes([wb.extensions(fix).chain(text="")]) == [("shouts", "plugin_error")]
    assert [line for line in world.journal() if line.startswith("passes")] == ["passes ABC"]


def test_a_result_that_cannot_be_passed_on_fails_the_plugin_that_gave_it(world):
    implementing(world, "first", "lint", "return []")
    implementing(world, "second", "lint", "return []")
    with world.open(app=application()) as wb:
        answer = wb.extensions(lint).chain("x")
        assert wb.extensions(lint).only("first").chain("x").value == []
    assert outcomes([answer]) == [("first", "invalid_output")]
    assert "must fit its first parameter" in answer.error.hint


@in_each_worker
def test_isolated_plugins_run_side_by_side(world, isolation):
    """Each waits until the other has begun."""
    meeting = world.root / "meeting"
    reach = {"read": [str(meeting)], "write": [str(meeting)], "grant": ["file_read", "file_write"]}
    meeting.mkdir()
    for name in ("one", "two"):
        source = f"""
            @api.registry.implements("fix")
            def it(text: str):
                open(os.path.join(text, "{name}"), "w").close()
                while len(os.listdir(text)) < 2:
                    time.sleep(0.01)
                return "{name}"
        """
        world.plugin(name, source, isolation=isolation, **reach)
    with world.open(app=application()) as wb:
        assert outcomes(wb.extensions(fix).all(str(meeting))) == [("one", "one"), ("two", "two")]


class Sealed(BaseModel, extra="forbid"):
    line_no: int = Field(0, alias="lineNo")
    blob: Base64Bytes = b""

    @computed_field
    def double(self) -> int:
        return 2 * self.line_no


class Level(IntEnum):
    LOW = 1


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (list[Finding], [Finding(line=1, message="m")]),
        (Sealed, Sealed(lineNo=3, blob=b"/w==")),
        (tuple[Path, date, Decimal], (Path("a"), date(2020, 1, 2), Decimal("1.10"))),
        (set[Level], {Level.LOW}),
    ],
)
def test_a_value_comes_back_as_it_was_sent(world, kind, value):
    def echo(it: kind) -> kind:
        return it

    point, source = extension_point(echo), FunctionToolSource()
    source.implements(point)(echo)
    with world.open(app=Application(extension_points=[point]), sources=[source]) as wb:
        assert wb.extensions(point).first(value).unwrap() == value


@pytest.mark.parametrize(
    "field",
    [
        (SecretStr, ...),
        (int, Field(0, serialization_alias="other")),
        (int, Field(0, validation_alias="other")),
        (int, Field(0, exclude=True)),
    ],
)
def test_a_point_whose_types_would_lose_something_is_refused(world, field):
    model = create_model("Lossy", it=field)

    def takes(it: list[model]) -> None: ...
    def gives() -> model | None: ...

    for function in (takes, gives):
        with pytest.raises(ValueError, match="its values cross as JSON"):
            world.open(app=Application(extension_points=[extension_point(function)]))


def test_a_number_that_json_lacks_is_refused_and_not_altered(world):
    model = create_model("Reading", value=(float, ...))

    @extension_point
    def take(reading: model) -> str: ...

    source = FunctionToolSource()
    source.implements(take)(lambda reading: repr(reading))
    with world.open(app=Application(extension_points=[take]), sources=[source]) as wb:
        assert wb.extensions(take).first(model(value=math.nan)).error.code == "invalid_arguments"


def test_one_that_no_longer_matches_its_pin_keeps_its_place_and_says_so(world):
    implementing(world, "pinned", "fix", "return 'a'", pin=True)
    implementing(world, "later", "fix", "return 'b'")
    file = world.site / "pinned_plugin" / "__init__.py"
    source = file.read_bytes()
    with world.open(app=application()) as wb:
        file.write_bytes(source + b"# edited")
        wb.reload()
        assert "no longer matches its pin" in wb.extensions(fix).first("x").error.message
    with world.open(app=application()) as wb:
        fixers = wb.extensions(fix)
        assert outcomes(fixers.all("x")) == [("pinned", "plugin_unavailable"), ("later", "b")]
        file.write_bytes(source)
        wb.reload()
        assert outcomes(fixers.all("x")) == [("pinned", "a"), ("later", "b")]
    assert {code for _, code in outcomes(fixers.all("x"))} == {"plugin_unavailable"}


def test_a_plugin_cannot_change_the_applications_arguments(world):
    @extension_point
    def count(items: list[dict]) -> int: ...

    sources = [FunctionToolSource("one"), FunctionToolSource("two")]
    for source in sources:
        source.implements(count)(lambda items: len(items.pop().pop("key")))
    items = [{"key": "ab"}]
    app = Application(extension_points=[count], sources=sources)
    with world.open(app=app) as wb:
        assert outcomes(wb.extensions(count).all(items)) == [("one", 2), ("two", 2)]
    assert items == [{"key": "ab"}]


@in_every_mode
@pytest.mark.parametrize(
    ("point", "parameters", "said"),
    [
        ("lnt", "text: str", "Did you mean 'lint'?"),
        ("lint", "text: str, pth: str = ''", "no parameter 'pth'. Did you mean 'path'?"),
        ("lint", "text: int", "'text' does not take text"),
        ("publish", "findings: list[Finding] | str, other", "no parameter 'other'"),
    ],
)
def test_what_does_not_fit_fails_registration(world, isolation, point, parameters, said):
    implementing(world, "odd", point, "return []", parameters=parameters, isolation=isolation)
    with world.open(app=application()) as wb:
        record = record_of(wb, "odd")
        assert (record.status, wb.extensions(lint).plugins) == ("error", [])
    assert said in f"{record.error} {record.hint}"


def test_a_point_that_has_changed_is_checked_against_the_catalog_too(world):
    implementing(world, "old", "lint", "return []", parameters="path: str")
    world.open(app=application()).close()

    @extension_point(required_capabilities=["file_read"])
    def lint(text: str) -> list[str]: ...

    with world.open(app=Application(extension_points=[lint])) as wb:
        assert "no parameter 'path'" in record_of(wb, "old").error


def test_a_plugin_implements_a_point_once(world):
    world.plugin("twice", "for _ in 'ab': api.registry.implements('fix')(lambda text: text)")
    with world.open(app=application()) as wb:
        assert "implements 'fix' twice" in record_of(wb, "twice").error


def test_one_that_breaks_after_it_was_listed_goes_on_answering(world):
    flag = world.root / "broken"
    source = "api.registry.implements('fix')(lambda text: text)"
    world.plugin("frail", source, top=f"assert not os.path.exists({str(flag)!r}), 'it broke'")
    world.open(app=application()).close()
    world.forget_imports()
    flag.touch()
    with world.open(app=application()) as wb:
        for _ in range(2):
            [answer] = wb.extensions(fix).all("x")
            assert (answer.error.code, "it broke" in answer.error.message) == (
                "plugin_unavailable",
                True,
            )
        world._home.deny("frail")
        wb.reload()
        assert wb.extensions(fix).all("x") == []


@pytest.mark.parametrize(("own", "held"), [(0.05, "0.05"), (60, "0.2")])
def test_an_implementations_timeout_only_shortens_the_points(world, own, held):
    @extension_point(timeout=0.2)
    def wait() -> None: ...

    source = FunctionToolSource()
    source.implements(wait, timeout=own)(lambda: time.sleep(1))
    with world.open(app=Application(extension_points=[wait]), sources=[source]) as wb:
        assert f"within {held} s" in wb.extensions(wait).first().error.message
        assert "within 0.1 s" in wb.extensions(wait, timeout=0.1).first().error.message


def test_the_applications_own_slips_are_named(world):
    implementing(world, "linter", "lint", "return []")
    with world.open(app=application()) as wb:
        with pytest.raises(ValueError, match="Did you mean 'lint'"):
            wb.extensions("lnt")
        with pytest.raises(TypeError, match=r"lint\(text: str, path: str = '-'\) -> list\[Finding"):
            wb.extensions(lint).all(txt="x")
        assert outcomes(wb.extensions(lint).all(text=5)) == [("linter", "invalid_arguments")]
        [answer] = wb.extensions(lint).only("lintr").all("x")
        assert "Did you mean 'linter'" in answer.error.hint
    with pytest.raises(TypeError, match="never run"):
        lint("x")
    with pytest.raises(TypeError, match="Decorate it"):
        Application(extension_points=[len])


async def test_the_async_workbench_awaits_and_cancels_them_all(world):
    source = """
        @api.registry.implements("fix")
        async def it(text: str):
            try:
                await asyncio.sleep(len(text))
            except asyncio.CancelledError:
                note("cancelled")
                raise
            return "done"
    """
    world.plugin("slow", source)
    async with world.open_async(app=application()) as wb:
        assert outcomes(await wb.extensions(fix).all("")) == [("slow", "done")]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(wb.extensions(fix).all("a long wait"), 0.1)
    assert "cancelled" in world.journal()


def test_a_default_of_the_point_arrives_as_its_declared_type(world):
    @extension_point
    def scale(factor: float = 1) -> str: ...

    source = FunctionToolSource()

    @source.implements(scale)
    def shown(factor: float) -> str:
        return repr(factor)

    with world.open(app=Application(extension_points=[scale]), sources=[source]) as wb:
        assert wb.extensions(scale).first().unwrap() == "1.0"
