"""Class-style plugins for tests: made in memory, or written to a plugin directory."""

import asyncio
import inspect
import textwrap
import time

from plughost import PluginConfig, PluginMetadata, SchemaProperty, ToolPlugin


def metadata(name="probe", description="A plugin under test.", **more):
    return PluginMetadata(name, more.pop("version", "1.0.0"), "tests", description, **more)


def field(name, type="string", **more):
    return SchemaProperty(name, type, f"The {name}.", **more)


def plugin(name="probe", run=dict, *, base=ToolPlugin, config=None, members=None, **described):
    """An instance whose `execute` is `run(input_data)`, sync or async.

    It keeps its inputs in `.seen`, and its starts and stops in `.life`. `config` holds arguments
    for `PluginConfig`, `members` more class attributes, and `described` more metadata.
    """

    class Probe(base):
        METADATA = metadata(name, **described)

        async def initialize(self):
            self.life.append("initialize")
            return True

        async def execute(self, input_data, context):
            self.seen.append(dict(input_data))
            self.context = context
            result = run(input_data)
            return await result if inspect.isawaitable(result) else result

        async def cleanup(self):
            self.life.append("cleanup")

    made = type("Probe", (Probe,), members or {})(PluginConfig(**config or {}))
    made.seen, made.life = [], []
    return made


def fail(input_data):
    raise RuntimeError("the kiln is cold")


def failing(times, error=RuntimeError):
    """A `run` that raises so many times, and then works."""
    left = iter(range(times))

    def run(input_data):
        if next(left, None) is not None:
            raise error("not yet")
        return {"done": True}

    return run


async def hang(input_data):
    await asyncio.Event().wait()


class Gate:
    """A `run` that holds every call until `open()`."""

    def __init__(self):
        self.waiting = 0
        self._opened = asyncio.Event()
        self.open = self._opened.set

    async def __call__(self, input_data):
        self.waiting += 1
        await self._opened.wait()
        return {"passed": True}


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.005)


def skip_backoff(monkeypatch):
    """Make the waits between retries end at once, and return the list that collects them."""
    waits, sleep = [], asyncio.sleep

    async def shortened(seconds):
        if seconds >= 1:
            waits.append(seconds)
        await sleep(seconds if seconds < 1 else 0)

    monkeypatch.setattr(asyncio, "sleep", shortened)
    return waits


def source(name, returns="{}", *, members="", described=""):
    """The text of a plugin file with one class, named as `name.title()`."""
    return (
        "from plughost import *\n"
        f"class {name.title()}(ToolPlugin):\n"
        f"    METADATA = PluginMetadata({name!r}, '1.0.0', 'tests', 'From a file.', {described})\n"
        "    cleanups = 0\n"
        "    async def cleanup(self):\n"
        "        self.cleanups += 1\n"
        "    async def execute(self, input_data, context):\n"
        f"        return {returns}\n" + textwrap.indent(textwrap.dedent(members), "    ") + "\n"
    )


def write(path, text):
    """Save in one step, so that a poll never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(text, encoding="utf-8")
    return draft.replace(path)
