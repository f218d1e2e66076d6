"""What the host adds to a published MCP server: to a call, and to listing the tools of ten."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal
from harness.figures import Figure, at_most_times, times_faster
from harness.installation import PLUGHOST, program
from harness.options import Options
from harness.timing import (
    async_call_trial,
    command_trial,
    expect,
    expect_no_failures,
    medians,
    output_of,
)
from mcp import Client, StdioServerParameters

from plughost import AsyncWorkbench

SERVER = "mcp-server-time"
SERVERS, TOOLS_EACH = 10, 2
TOOL, ARGUMENTS = "get_current_time", {"timezone": "Europe/Paris"}
OPERATION = f"time0_{TOOL}"
MODES = {"process": ()}
if sys.platform == "linux":
    MODES["sandbox"] = ("--isolation", "sandbox", "--pin")


def measure(options: Options) -> Iterator[Figure]:
    count = options.size(SERVERS, quick=2)
    homes = {mode: _home(mode, count) for mode in MODES}
    took = _time_calls(homes, options.size(101, quick=3))
    for mode in homes:
        call = f"`{mode}`: `AsyncWorkbench.call` of {SERVER}"
        direct = "the SDK's client, directly"
        yield Figure(call, "µs", took[mode], took["direct"], direct, at_most_times(1.3))
        proxied = "the SDK's client, through fastmcp's proxy"
        yield Figure(call, "µs", took[mode], took["proxy"], proxied, times_faster(1))
        yield Figure(
            f"`{mode}`: the SDK's client, through `plughost mcp`",
            "µs",
            took[mode, "served"],
            took["proxy"],
            "through fastmcp's proxy",
            times_faster(1),
        )

    listing = [PLUGHOST, "tools", "list", "--json"]
    trials = {
        mode: command_trial(listing, _variables(home), partial(_check_list, count))
        for mode, home in homes.items()
    }
    empty = Path("none").absolute()
    output_of([PLUGHOST, "settings", "set", "plugins.enabled", "true"], _variables(empty))
    trials["none"] = command_trial(listing, _variables(empty), partial(_check_list, 0))
    took = medians(trials, options.size(21, quick=1))
    for mode in homes:
        label = f"`plughost tools list --json`, {count} servers"
        label += ", pinned and sandboxed" * (mode == "sandbox")
        yield Figure(label, "ms", took[mode], took["none"], "none", at_most_times(1.3))


def _variables(home: Path) -> dict[str, str]:
    return os.environ | {"PLUGHOST_HOME": str(home)}


def _home(mode: str, count: int) -> Path:
    """The servers share one private environment, which their pins cover."""
    home = Path(mode).absolute()
    names = [f"time{number}" for number in range(count)]
    for name in names:
        add = ["add-mcp", name, "--package", f"{SERVER}=={version(SERVER)}", "--", SERVER]
        output_of([PLUGHOST, "plugins", *add], _variables(home))
    output_of([PLUGHOST, "plugins", "allow", *names, *MODES[mode]], _variables(home))
    output_of([PLUGHOST, "tools", "list"], _variables(home))  # fills the catalog
    return home


def _time_calls(homes: dict[str, Path], rounds: int) -> dict[Any, float]:
    server = PLUGHOST.with_name(SERVER)
    with start_blocking_portal() as portal, ExitStack() as stack:

        def enter(resource):
            return stack.enter_context(portal.wrap_async_context_manager(resource))

        def run(coroutine):
            return portal.call(lambda: coroutine)

        def client_trial(words, tool, variables=None):
            command, *arguments = map(str, words)
            parameters = StdioServerParameters(command=command, args=arguments, env=variables)
            call = partial(enter(Client(parameters)).call_tool, tool, ARGUMENTS)
            return async_call_trial(run, call, _check_result)

        trials = {
            "direct": client_trial([server], TOOL),
            "proxy": client_trial([*program("fastmcp_proxy"), server], TOOL),
        }
        workbenches = {mode: enter(AsyncWorkbench.open(home=home)) for mode, home in homes.items()}
        for mode, workbench in workbenches.items():
            call = partial(workbench.call, OPERATION, **ARGUMENTS)
            trials[mode] = async_call_trial(run, call, _check_envelope)
            variables = _variables(homes[mode])
            trials[mode, "served"] = client_trial([PLUGHOST, "mcp"], OPERATION, variables)
        took = medians(trials, rounds)
        for workbench in workbenches.values():
            expect_no_failures(workbench)
        return took


def _check_envelope(envelope: Any) -> None:
    expect(envelope.unwrap()["timezone"], ARGUMENTS["timezone"])


def _check_result(result: Any) -> None:
    expect(result.is_error, False)
    expect(result.structured_content["timezone"], ARGUMENTS["timezone"])


def _check_list(servers: int, output: str) -> None:
    expect(len(json.loads(output)["tools"]), servers * TOOLS_EACH)
