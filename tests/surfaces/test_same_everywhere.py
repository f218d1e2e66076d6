"""One registration gives the same data, error code and audit entry from every surface."""

from typing import NamedTuple

import pytest

from support.surfaces import open_surfaces
from support.world import World, build_wheel

LIMIT = 2000

PLUGINS = """\
import asyncio
from plughost import *

async def work(job, count):
    if job == "hang":
        await asyncio.Event().wait()
    if job == "raise":
        raise RuntimeError("the kiln is cold")
    if job == "garble":
        return {"bricks": object()}
    return {"bricks": ["tuilé"] * count}

def function_style(name, reads, capability, confirm):
    class Plugin:
        manifest = PluginManifest(name=name, version="1.0.0")

        def register(self, api):
            @api.registry.tool(
                name=name, read_only=reads, required_capabilities=[capability], confirm=confirm
            )
            async def fire(job: str, count: int = 1):
                return await work(job, count)

    return Plugin

def class_style(name, reads, capability, confirm):
    class Plugin(ToolPlugin if reads else ActionPlugin):
        METADATA = PluginMetadata(
            name, "1.0.0", "tests", "Fire bricks.",
            permissions=[capability],
            input_schema=[
                SchemaProperty("job", "string", "What to do."),
                SchemaProperty("count", "integer", "How many.", required=False, default=1),
            ],
        )
        REQUIRES_CONFIRMATION = confirm

        async def execute(self, input_data, context):
            return await work(**input_data)

    return Plugin
"""


class Case(NamedTuple):
    arguments: dict
    code: str | None
    data: dict | None = None
    faulty: str | None = None


CASES = {
    "success": Case({"job": "fire", "count": 2}, None, data={"bricks": ["tuilé", "tuilé"]}),
    "bad": Case({"job": "fire", "count": "many"}, "invalid_arguments", faulty="count"),
    "misspelt": Case({"job": "fire", "cuont": 2}, "invalid_arguments", faulty="cuont"),
    "unknown": Case({"job": "fire"}, "unknown_operation"),
    "locked": Case({"job": "fire"}, "not_permitted"),
    "unconfirmed": Case({"job": "fire"}, "needs_confirmation"),
    "slow": Case({"job": "hang"}, "timeout"),
    "raising": Case({"job": "raise"}, "plugin_error"),
    "garbled": Case({"job": "garble"}, "invalid_output"),
    "large_output": Case({"job": "fire", "count": LIMIT}, "output_too_large"),
    "large_input": Case({"job": "x" * LIMIT}, "input_too_large"),
}

# A plugin for each, since a class-style plugin that keeps failing is given a rest.
CALLS = {
    f"{style}_{effect}_{case}": (style, effect == "reads", case)
    for style in ("function", "class")
    for effect in ("reads", "writes")
    for case in CASES
}


@pytest.fixture(scope="module")
def kilns(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("kilns"))
    installed = [name for name, (*_, case) in CALLS.items() if case != "unknown"]
    source, entry_points = PLUGINS, "[plughost.plugins]\n"
    settings = f"[plugins]\nenabled = true\nallow = {installed}\n"
    settings += f"[limits]\ninput_bytes = {LIMIT}\noutput_bytes = {LIMIT}\n"
    for name in installed:
        style, reads, case = CALLS[name]
        capability = "file_read" if case == "locked" else "document_read"
        source += f"{name} = {style}_style{(name, reads, capability, case == 'unconfirmed')}\n"
        entry_points += f"{name} = kilns:{name}\n"
        settings += f"[plugin.{name}]\ndistribution = 'kilns'\n"
        settings += f"timeout = {0.02 if case == 'slow' else 120}\n"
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
    _, code, data, faulty = CASES[case]
    # A workflow is checked whole first, and then makes no call at all.
    if surface == "workflow" and (not reads or case in ("unknown", "misspelt", "large_input")):
        return Outcome("invalid_workflow")

    if case in ("locked", "unconfirmed"):
        audit = (("refusal", code),)
    else:
        audit = () if reads or case == "unknown" else (("call", code),)
    return Outcome(code, data, (faulty,) if faulty else (), audit)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_ends_the_same_on_every_surface(kilns, surfaces, name):
    _, reads, case = CALLS[name]
    arguments = CASES[case].arguments

    outcomes = {
        surface: observe(kilns, call, name, arguments) for surface, call in surfaces.items()
    }

    assert outcomes == {surface: expected(surface, reads, case) for surface in surfaces}
