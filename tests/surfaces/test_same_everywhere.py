"""One registration gives the same data, error code and audit entry everywhere.

That is: in each isolation mode, in both plugin styles, and from every surface.
"""

import tomllib
from typing import NamedTuple
from uuid import uuid4

import pytest

from plughost import Application, PluginError, PluginManager
from support.class_plugins import skip_backoff
from support.modes import MODES
from support.surfaces import open_surfaces
from support.world import World, build_wheel

LIMIT = 2000
STYLES = ("function", "class")

PLUGINS = """\
import asyncio
from collections import Counter
from plughost import *

runs = Counter()

async def work(job, count, key, load):
    runs[key] += 1
    is_first = runs[key] == 1
    if job == "hang" or (job == "hang once" and is_first):
        await asyncio.Event().wait()
    if job == "raise":
        raise RuntimeError("the kiln is cold")
    if job == "cancel":
        asyncio.current_task().cancel()
        await asyncio.sleep(1)
    if job == "cancel and return":
        asyncio.current_task().cancel()
    if job == "garble":
        return {"bricks": object()}
    if job == "decline" or (job == "decline once" and is_first):
        return PluginAPI.failure("timeout", "The clay is still wet.", data={"hours": 3})
    if job == "unload":
        total = sum(load[0])
        load[0].pop()
        if is_first:
            raise RuntimeError("a pot fell")
        return {"total": total}
    if key:
        return {"run": runs[key]}
    return {"bricks": ["tuilé"] * count}

def function_style(name, reads, variant):
    class Plugin:
        manifest = PluginManifest(name=name, version="1.0.0")

        def register(self, api):
            @api.registry.tool(
                name=name,
                read_only=reads,
                required_capabilities=["file_read" if variant == "locked" else "document_read"],
                confirm=variant == "careful",
                retries=int(variant == "retrying"),
                cache_ttl=600 if variant == "caching" else None,
            )
            async def fire(job: str, count: int = 1, key: str = "", load: list = []):
                return await work(job, count, key, load)

    return Plugin

def class_style(name, reads, variant):
    class Plugin(ToolPlugin if reads else ActionPlugin):
        METADATA = PluginMetadata(
            name, "1.0.0", "tests", "Fire bricks.",
            permissions=["file_read" if variant == "locked" else "document_read"],
            input_schema=[
                SchemaProperty("job", "string", "What to do."),
                SchemaProperty("count", "integer", "How many.", required=False, default=1),
                SchemaProperty("key", "string", "Whose runs to count.", required=False, default=""),
                SchemaProperty("load", "array", "Shelves of pots.", required=False, default=[]),
            ],
        )
        REQUIRES_CONFIRMATION = variant == "careful"

        def __init__(self):
            super().__init__(PluginConfig(max_retries=1, cache_results=variant == "caching"))
            self.config.enabled = variant != "disabled"

        async def execute(self, input_data, context):
            return await work(**input_data)

    return Plugin
"""


class Case(NamedTuple):
    variant: str
    arguments: dict
    code: str | None
    data: dict | None = None
    faulty: str | None = None


CASES = {
    "success": Case("plain", {"job": "fire", "count": 2}, None, {"bricks": ["tuilé", "tuilé"]}),
    "bad": Case("plain", {"job": "fire", "count": "many"}, "invalid_arguments", faulty="count"),
    "misspelt": Case("plain", {"job": "fire", "cuont": 2}, "invalid_arguments", faulty="cuont"),
    "unknown": Case("absent", {"job": "fire"}, "unknown_operation"),
    "locked": Case("locked", {"job": "fire"}, "not_permitted"),
    "unconfirmed": Case("careful", {"job": "fire"}, "needs_confirmation"),
    "slow": Case("slow", {"job": "hang"}, "timeout"),
    "raising": Case("plain", {"job": "raise"}, "plugin_error"),
    "declared": Case("plain", {"job": "decline"}, "timeout", {"hours": 3}),
    "garbled": Case("plain", {"job": "garble"}, "invalid_output"),
    "large_output": Case("plain", {"job": "fire", "count": LIMIT}, "output_too_large"),
    "large_input": Case("plain", {"job": "x" * LIMIT}, "input_too_large"),
}
VARIANTS = [
    *(
        (effect, v)
        for effect in ("reads", "writes")
        for v in ("plain", "locked", "careful", "slow")
    ),
    ("reads", "retrying"),
    ("reads", "caching"),
]
TIMEOUTS = {"slow": 0.02, "retrying": 0.5}


@pytest.fixture(scope="module", params=MODES)
def isolation(request):
    return request.param


@pytest.fixture(scope="module")
def kilns(tmp_path_factory, isolation):
    """A plugin STYLE_EFFECT_VARIANT for each variant, whose one operation has the same name."""
    world = World(tmp_path_factory.mktemp("kilns"))
    kinds = [(style, *variant) for style in STYLES for variant in VARIANTS]
    plugins = {"_".join(kind): kind for kind in [*kinds, ("class", "reads", "disabled")]}
    source, entry_points = PLUGINS, "[plughost.plugins]\n"
    settings = f"[plugins]\nenabled = true\nallow = {list(plugins)}\n"
    settings += f"[limits]\ninput_bytes = {LIMIT}\noutput_bytes = {LIMIT}\n"
    for name, (style, effect, variant) in plugins.items():
        source += f"{name} = {style}_style{(name, effect == 'reads', variant)}\n"
        entry_points += f"{name} = kilns:{name}\n"
        settings += f"[plugin.{name}]\ndistribution = 'kilns'\nisolation = {isolation!r}\n"
        settings += f"timeout = {TIMEOUTS.get(variant, 120)}\n"
    world.pip_install(build_wheel(world.root, "kilns", "1.0.0", {"kilns.py": source}, entry_points))
    world.settings_file.write_text(settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(world.site)
        patch.chdir(world.cwd)
        yield world
    world.forget_imports()


@pytest.fixture(scope="module")
def surfaces(kilns):
    with open_surfaces(kilns) as surfaces:
        yield surfaces


class Outcome(NamedTuple):
    code: str | None
    data: dict | None = None
    faulty: tuple = ()
    audit: tuple = ()


def observe(world, call, name, arguments):
    earlier = len(world.audit())
    answer = call(name, arguments)
    entries = [entry for entry in world.audit()[earlier:] if entry["event"] != "load"]
    meta = answer.get("meta", {})
    for entry in entries:
        assert (entry["plugin"], entry["operation"]) == (name, name)
        # The map command refuses a whole batch with a message, and so has no envelope.
        assert not meta or entry["correlation_id"] == meta["correlation_id"]
    return Outcome(
        code=None if answer["ok"] else answer["error"]["code"],
        data=answer.get("data"),
        faulty=tuple(meta.get("fields", ())),
        audit=tuple((entry["event"], entry["code"]) for entry in entries),
    )


def expected(surface, reads, case):
    _, _, code, data, faulty = CASES[case]
    # A workflow is checked whole first, and then makes no call at all.
    if surface == "workflow" and (not reads or case in ("unknown", "misspelt", "large_input")):
        return Outcome("invalid_workflow")

    if case in ("locked", "unconfirmed"):
        audit = (("refusal", code),)
    else:
        audit = () if reads or case == "unknown" else (("call", code),)
    return Outcome(code, data, (faulty,) if faulty else (), audit)


def servers(surfaces):
    """The surfaces whose host outlives a call. A command would start a new worker for each."""
    return {surface: call for surface, call in surfaces.items() if "command" not in surface}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("effect", ["reads", "writes"])
@pytest.mark.parametrize("style", STYLES)
def test_a_call_ends_the_same_on_every_surface(kilns, surfaces, isolation, style, effect, case):
    name, arguments = f"{style}_{effect}_{CASES[case].variant}", CASES[case].arguments
    if isolation != "none" and case != "success":
        surfaces = servers(surfaces)

    outcomes = {
        surface: observe(kilns, call, name, arguments) for surface, call in surfaces.items()
    }

    assert outcomes == {surface: expected(surface, effect == "reads", case) for surface in surfaces}


@pytest.mark.parametrize(("job", "code"), [("cancel", "plugin_error"), ("cancel and return", None)])
@pytest.mark.parametrize("style", STYLES)
def test_a_handler_that_cancels_its_own_task_gives_one_envelope(
    kilns, surfaces, isolation, style, job, code
):
    for surface, call in servers(surfaces).items():
        if (surface, isolation) == ("AsyncWorkbench", "none"):
            continue  # there the task is the caller's, as `AsyncWorkbench` says
        effect = "reads" if surface == "workflow" else "writes"
        outcome = observe(kilns, call, f"{style}_{effect}_plain", {"job": job})
        audit = (("call", code),) if effect == "writes" else ()
        assert (outcome.code, outcome.audit) == (code, audit), surface


@pytest.mark.parametrize("style", STYLES)
def test_a_result_is_cached_and_a_failure_is_not(surfaces, style):
    for surface, call in servers(surfaces).items():
        arguments = {"job": "decline once", "key": str(uuid4())}
        answers = [call(f"{style}_reads_caching", arguments)["data"] for _ in range(3)]
        assert answers == [{"hours": 3}, {"run": 2}, {"run": 2}], surface


RETRIES = {
    "unload": {"total": 6},
    "hang once": {"run": 2},
    "decline once": "timeout",
    "raise": "plugin_error",
}


@pytest.mark.parametrize("job", RETRIES)
@pytest.mark.parametrize("style", STYLES)
async def test_an_exception_or_a_timeout_is_retried_afresh_and_an_answer_is_not(
    only, monkeypatch, style, job
):
    skip_backoff(monkeypatch)
    name = f"{style}_reads_retrying"
    arguments = {"job": job, "key": str(uuid4()), "load": [[1, 2, 3]]}
    async with only(name) as manager:
        try:
            outcome = await manager.execute(name, arguments, use_retry=True)
        except PluginError as error:
            outcome = error.code
        assert manager.workbench.health()[name]["calls"] == 1
    assert (outcome, arguments["load"]) == (RETRIES[job], [[1, 2, 3]])


@pytest.mark.parametrize("agrees", [True, False])
@pytest.mark.parametrize("style", STYLES)
async def test_a_confirmation_is_asked_once_and_makes_one_call(kilns, only, style, agrees):
    name, asked = f"{style}_writes_careful", []
    async with only(name, confirm=lambda request: asked.append(request) or agrees) as manager:
        earlier = len(kilns.audit())
        refused = await manager.workbench.call(name, job="fire", count="many")
        answer = await manager.workbench.call(name, job="fire")
        assert manager.workbench.health()[name]["calls"] == 2
    assert (refused.error.code, answer.ok) == ("invalid_arguments", agrees)
    assert [request.arguments for request in asked] == [{"job": "fire"}]
    codes = [entry["code"] for entry in kilns.audit()[earlier:]]
    assert codes == ["invalid_arguments", None if agrees else "needs_confirmation"]


def test_a_disabled_plugin_is_never_offered(kilns, surfaces):
    name = "class_reads_disabled"
    for _ in ("before a call", "after it"):
        with kilns.open(home=kilns.home) as wb:
            assert name not in [tool.name for tool in wb.tools(permitted_only=True)]
            assert wb.call(name, job="fire").error.code == "plugin_unavailable"


@pytest.fixture
def only(kilns):
    """Makes a manager that loads one of the plugins. It loads all that are not denied."""
    project = kilns.cwd / "plughost.toml"

    def only(name, **options):
        allowed = tomllib.loads(kilns.settings_file.read_text())["plugins"]["allow"]
        project.write_text(f"plugins.deny = {[other for other in allowed if other != name]}")
        return PluginManager(app=Application(), home=kilns.home, **options)

    yield only
    project.unlink()
