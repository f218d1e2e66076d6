"""The JSON part of the public surface, read from what the product really answers."""

import asyncio
import json
import re
import shutil
from collections import defaultdict

from typer.testing import CliRunner

from plughost import PluginManager, cli
from support import acme, class_plugins
from support.console_model import HttpError, UnreliableModelServer
from support.console_server import TOKEN, running_console
from support.ledger import SAMPLES, install_ledger, ledger_source
from support.mcp_servers import over_http
from support.model_server import Call
from support.public_surface import STEP
from support.surfaces import run_command

# What lies under these keys is the plugin's or the user's, and no promise of the host's.
_NOT_THE_HOSTS = re.compile(
    r"data|arguments|kept|fields|config|shown|parameters|structuredContent|\w+[sS]chema"
)
_KINDS = {dict: "an object", list: "a list", tuple: "a list", bool: "a boolean", str: "text"}
_WORKFLOW = "version = 1\n[steps.config]\ncall = 'ledger_config'\nexpect = '`false`'\nshow = 'data'"
_COMMANDS = [
    "plugins list --json",
    "plugins show ledger --json",
    "plugins doctor --json",
    "plugins check ledger --json",
    "settings get limits --json",
    "settings list --json",
    "settings path --json",
    "tools list --json",
    "tools list --format openai",
    "tools list --format anthropic",
    "tools list --format mcp",
    "tools show ledger_post --json",
    "tools show nothing --json",
    "tools find post --json",
    "call ledger_post entry=1 --json",
    "call ledger_post entry=x --json",
    "call ledger_send --json",
    "map ledger_config rows.jsonl --out out.jsonl --json",
    "run checks.toml --json",
    "run checks.toml --check --json",
    "run nothing.toml --json",
    "audit --json",
    "mcp --print-config",
]
_COMMANDS_OF_A_SECOND_PLUGIN = [
    "plugins points --json",
    "plugins check clerk --json",
    "call clerk_receipt entry=1 --save receipts --json",
    "call ledger_config --stream --json",
    "map clerk_receipt kept.jsonl --out kept-out.jsonl --keep id --save receipts --json",
    "audit --json",
]


def keys_of(documents):
    """From `(name, document)` pairs, each key's path and the kinds of value that it had."""
    surface = defaultdict(set)

    def walk(subject, value):
        traits = surface[subject]
        if _NOT_THE_HOSTS.fullmatch(subject.rpartition(STEP)[2]) or value is None:
            return
        traits.add(next((_KINDS[kind] for kind in _KINDS if isinstance(value, kind)), "a number"))
        if isinstance(value, dict):
            for key, member in value.items():
                walk(subject + STEP + key, member)
        elif isinstance(value, list):
            for item in value:
                if isinstance(item, dict):
                    walk(f"{subject}{STEP}[]", item)

    for name, document in documents:
        walk(f"json {name}", document)
    return dict(surface)


def document_surface(world):
    install_ledger(world.site)
    world.allow("ledger", pin=True)
    documents = [*_of_commands(world), *asyncio.run(_of_the_manager())]
    with UnreliableModelServer() as model:
        with running_console() as console:
            documents += [*_of_the_console(console), *asyncio.run(_of_mcp(console))]
            metrics = re.findall(
                r"^# TYPE (plughost_\S+) (\w+)", console.get("/metrics").text, re.M
            )
        world.set("chat.model", "scripted")
        world.set("chat.base_url", model.openai_url)
        with running_console() as console:
            documents += _of_a_chat(console, model)
    documents += _of_a_second_plugin(world)
    # The _created gauges are prometheus-client's own.
    own = [(name, kind) for name, kind in metrics if not name.endswith("_created")]
    return keys_of(documents) | {f"metric {name}": {f"a {kind}"} for name, kind in own}


def _of_commands(world):
    ledger_source(world.cwd / "ledger")
    (world.cwd / "rows.jsonl").write_text("{}\n")
    (world.cwd / "checks.toml").write_text(_WORKFLOW)
    for command in _COMMANDS:
        document = run_command(world, *command.split()).json
        if command.startswith("mcp"):
            document["mcpServers"]["plughost"].pop("env", None)  # it follows this machine's
        yield command, document
    yield "a line of map's output", json.loads((world.cwd / "out.jsonl").read_bytes())


def _of_a_second_plugin(world):
    """It implements an extension point, calls the ledger, and returns a file."""
    source = shutil.copytree(SAMPLES / "clerk", world.cwd / "clerk") / "clerk.py"
    world.install("clerk", source.read_text())
    world.allow("clerk", grant=["call:ledger", "file_read"])
    (world.cwd / "kept.jsonl").write_text('{"entry": 1, "id": "a"}\n{"entry": "x", "id": "b"}\n')
    program = cli.build(acme.application())
    for command in _COMMANDS_OF_A_SECOND_PLUGIN:
        done = CliRunner().invoke(program, command.split(), catch_exceptions=False)
        yield command, json.loads(done.stdout)
    for line in (world.cwd / "kept-out.jsonl").read_bytes().splitlines():
        yield "a line of map's output", json.loads(line)


def _of_the_console(console):
    yield "POST /api/call", console.call("ledger_post", entry=1).json()
    yield "POST /api/call", console.call("ledger_post", entry="x").json()
    yield "POST /api/call?stream=true", console.post("/api/call/ledger_config?stream=true").json()
    yield "POST /api/snippets", console.post("/api/snippets/ledger_config").json()
    for path in ("tools", "find?q=post", "info", "plugins", "health", "errors", "audit", "nothing"):
        yield f"GET /api/{path}", console.get(f"/api/{path}").json()
    yield "GET /healthz", console.get("/healthz").json()
    answer = console.chat("post")
    yield from _of_events(answer)
    yield "POST /api/chat/stop", console.post(f"/api/chat/{answer.conversation}/stop").json()
    yield "GET /api/chat", console.get(f"/api/chat/{answer.conversation}").json()


def _of_a_chat(console, model):
    model.script([Call("ledger_close")], "Closed.", HttpError(400, "No."), [Call("ledger_close")])
    with console.chatting("Close the year") as answer:
        yield "POST /api/approvals", console.decide(answer.until("approval"), True).json()
        answer.until("done")
    failed = console.chat("Thanks")
    with console.chatting("Close it again") as stopped:
        stopped.until("approval")
        console.post(f"/api/chat/{stopped.conversation}/stop")
        stopped.until("done")
    for events in (answer, failed, stopped):
        yield from _of_events(events)


def _of_events(events):
    return [(f"chat event {event['type']}", event) for event in events.seen]


async def _of_mcp(console):
    async with over_http(f"{console.url}/mcp", token=TOKEN) as client:
        results = [await client.call_tool("ledger_post", {"entry": entry}) for entry in (1, "x")]
    return [("MCP plughost/envelope", result.meta["plughost/envelope"]) for result in results]


async def _of_the_manager():
    plugin = class_plugins.plugin(input_schema=[class_plugins.field("text")])
    async with PluginManager(auto_discover=False) as manager:
        await manager.register(plugin)
        await manager.execute("probe", {"text": "a"})
        manager.metrics.record_exec("probe", 0.1, success=False, error="it broke")
        return {
            "manager.dashboard()": manager.dashboard(),
            "manager.health_check_all()": manager.health_check_all(),
            "manager.list_plugins()": manager.list_plugins(),
            "manager.tool_descriptors()": manager.tool_descriptors(),
            "manager.anthropic_tools()": manager.anthropic_tools(),
            "manager.registry.snapshot()": manager.registry.snapshot(),
            "manager.metrics.plugin_report()": manager.metrics.plugin_report("probe"),
            "metadata.to_dict()": plugin.metadata.to_dict(),
        }.items()
