"""What a plain function costs, called from code that is not async, in each mode."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pluggy
from harness import installation
from harness.answers import check_data, check_envelope, check_model
from harness.figures import Figure, at_most_times
from harness.options import Options
from harness.timing import call_trial, expect, expect_no_failures, medians
from programs.workload import ARGUMENTS, add, add_sync
from pydantic import validate_call

from plughost import Application, FunctionToolSource, Workbench, extension_point

IMPLEMENTATIONS = 10
THREAD = "`ThreadPoolExecutor.submit(…).result()`"
VALIDATED = "`pydantic.validate_call`, result checked"
SOCKET = "a blocking JSON round trip on a socket pair"
LOOP = "bare `run_coroutine_threadsafe`"


def measure(options: Options) -> Iterator[Figure]:
    plain = installation.workload()
    plain.activate()
    rounds = options.size(61, quick=3)
    homes = {"none": plain.home} | installation.isolated_homes()
    with ExitStack() as stack:
        opened = {mode: stack.enter_context(Workbench.open(home=homes[mode])) for mode in homes}
        threads, loop = stack.enter_context(ThreadPoolExecutor(1)), stack.enter_context(_loop())
        calls = {mode: (workbench, "add_sync") for mode, workbench in opened.items()}
        calls |= {
            name: (opened["none"], name) for name in ("add_inline", "add_sync_audited", "add")
        }
        trials = {
            key: call_trial(partial(workbench.call, name, **ARGUMENTS), check_envelope)
            for key, (workbench, name) in calls.items()
        }
        for mode in opened.keys() - {"process"}:
            count = partial(opened[mode].call, "words_count", text="one two three")
            trials["words", mode] = call_trial(count, lambda answer: expect(answer.unwrap(), 3))
        floors = {
            THREAD: lambda: threads.submit(add_sync, **ARGUMENTS).result(),
            VALIDATED: partial(validate_call(add_sync, validate_return=True), **ARGUMENTS),
            LOOP: lambda: asyncio.run_coroutine_threadsafe(add(**ARGUMENTS), loop).result(),
        }
        trials |= {name: call_trial(call, check_model) for name, call in floors.items()}
        if sys.platform != "win32":
            trials[SOCKET] = call_trial(stack.enter_context(_socket_peer()), check_data)
        took = medians(trials, rounds)
        for workbench in opened.values():
            expect_no_failures(workbench)

    for measured, ours, floor, target in (
        ("in the host's process", "none", THREAD, at_most_times(1.5)),
        ("with side effects, and so audited", "add_sync_audited", THREAD, None),
        ("with `inline=True`", "add_inline", VALIDATED, at_most_times(10)),
        ('with `isolation = "process"`', "process", SOCKET, None),
        ('with `isolation = "sandbox"`', "sandbox", SOCKET, at_most_times(4)),
        ("of the README's example, in the host's process", ("words", "none"), THREAD, None),
        ("of the README's example, in a sandbox", ("words", "sandbox"), SOCKET, None),
        ("of an async handler, for comparison", "add", LOOP, at_most_times(1.3)),
    ):
        if ours in took:
            label = f"`Workbench.call` {measured}"
            yield Figure(
                label, "µs", took[ours], took.get(floor), floor, took.get(floor) and target
            )
    yield _extension_point(rounds)


@contextmanager
def _loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def _socket_peer() -> Iterator[Callable[[], Any]]:
    ours, theirs = socket.socketpair()
    command = [*installation.program("socket_peer"), str(theirs.fileno())]

    def round_trip() -> Any:
        ours.sendall(json.dumps(ARGUMENTS).encode())
        return json.loads(ours.recv(65536))

    with theirs, subprocess.Popen(command, pass_fds=[theirs.fileno()]), ours:
        yield round_trip


@extension_point(read_only=True)
def total(a: int, b: int) -> int:
    """Add two numbers."""
    raise NotImplementedError


class _Hooks:
    @pluggy.HookspecMarker("bench")
    def total(self, a: int, b: int) -> int: ...


class _Hook:
    @pluggy.HookimplMarker("bench")
    def total(self, a: int, b: int) -> int:
        return a + b


def _extension_point(rounds: int) -> Figure:
    manager = pluggy.PluginManager("bench")
    manager.add_hookspecs(_Hooks)
    sources = [FunctionToolSource(f"plugin{number}") for number in range(IMPLEMENTATIONS)]
    for source in sources:
        manager.register(_Hook())

        @source.implements(total, inline=True)
        def add_up(a: int, b: int) -> int:
            return a + b

    check = partial(expect, expected=[5] * IMPLEMENTATIONS)
    with Workbench.open(app=Application(extension_points=[total]), sources=sources) as workbench:
        trials = {
            "ours": call_trial(
                partial(workbench.extensions(total).all, a=2, b=3),
                lambda answers: check([answer.unwrap() for answer in answers]),
            ),
            "pluggy": call_trial(partial(manager.hook.total, a=2, b=3), check),
        }
        took = medians(trials, rounds)
        expect_no_failures(workbench)
    measured = f"an extension point with {IMPLEMENTATIONS} inline implementations"
    return Figure(measured, "µs", took["ours"], took["pluggy"], "pluggy", at_most_times(15))
