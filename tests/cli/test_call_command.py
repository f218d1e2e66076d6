import os
import subprocess

import pytest

from support.processes import CTRL_C, in_own_terminal, send
from support.systems import needs_posix
from support.world import eventually

ECHO = """
from decimal import Decimal

@tool(read_only=True)
def demo_echo(
    text: str = "", count: int = 0, ratio: float = 0, flag: bool = False, items: list[int] = [],
    maybe: str | None = "", either: int | str = 0, price: Decimal = Decimal(0), anything=None,
):
    print("from Python")
    os.system("echo from a child")
    return {**locals(), "price": str(price)}
"""
WIPE = """
@tool(confirm=True)
def demo_wipe(what: str):
    note("wiped")
"""
STUCK = """
@tool
def demo_sync():
    note("started")
    time.sleep(1000)

@tool
async def demo_executor():
    note("started")
    await asyncio.to_thread(time.sleep, 1000)

@tool
async def demo_loop():
    note("started")
    time.sleep(1000)

@tool
def demo_thread():
    import threading
    threading.Thread(target=time.sleep, args=[1000], daemon=False).start()
    return "done"
"""


def test_each_value_is_read_by_the_schema(world):
    world.plugin("demo", ECHO)
    words = "text=007 count=7 ratio=1.5 flag=true items=[1,2] maybe=null either=5 price=1.10"
    result = world.cli("call", "demo_echo", *words.split(), "anything=a=b", "--json")

    assert result.json["data"] == {
        "text": "007",
        "count": 7,
        "ratio": 1.5,
        "flag": True,
        "items": [1, 2],
        "maybe": None,
        "either": 5,
        "price": "1.10",
        "anything": "a=b",
    }
    assert "from Python" in result.stderr
    assert "from a child" in result.stderr
    data = world.cli("call", "demo_echo", "text=true", "maybe=12", "either=007").json
    assert (data["text"], data["maybe"], data["either"]) == ("true", "12", "007")


def test_arguments_come_from_text_a_file_or_a_pipe_and_pairs_win(world):
    world.plugin("demo", ECHO)
    given = '{"text": "café",\r\n "count": 1}'
    (world.cwd / "args.json").write_bytes(given.encode("utf-8-sig"))
    for source in (given, "@args.json", "-"):
        data = world.cli("call", "demo_echo", "count=2", "--args", source, input=given).json
        assert (data["text"], data["count"]) == ("café", 2)


@pytest.mark.parametrize(
    ("words", "exit_code", "code", "cause"),
    [
        ("demo_ecko", 1, "unknown_operation", "Did you mean 'demo_echo'?"),
        ("demo_echo cuont=1", 1, "invalid_arguments", "Did you mean 'count'?"),
        ("demo_echo ratio=NaN", 1, "invalid_arguments", "'ratio'"),
        ("demo_echo items=[1,", 1, "invalid_arguments", "'items' takes JSON"),
        ("demo_echo --args {broken", 1, "invalid_arguments", "not valid JSON"),
        ("demo_echo --args -", 1, "invalid_arguments", "not valid JSON"),
        ("demo_echo --args @absent.json", 1, "invalid_arguments", "@absent.json"),
        ("demo_echo --open absent.ifc", 1, "os_error", "absent.ifc"),
        ("demo_echo count", 2, "invalid_arguments", "KEY=VALUE"),
        ("demo_echo count=1 count=2", 2, "invalid_arguments", "twice"),
    ],
)
def test_every_failure_is_an_envelope(world, words, exit_code, code, cause):
    world.plugin("demo", ECHO)
    result = world.cli("call", *words.split(), "--json")

    envelope = result.json
    assert (result.exit_code, envelope["ok"], envelope["data"]) == (exit_code, False, None)
    assert envelope["error"]["code"] == code
    assert cause in envelope["error"]["message"] + envelope["error"]["hint"]
    assert envelope["meta"]["operation"] == words.split()[0]


@pytest.mark.parametrize("filler", [b"[", b" "])
def test_a_stream_that_never_ends_is_refused_at_the_limit(world, filler):
    world.plugin("demo", ECHO)
    world.set("limits.input_bytes", 100)
    command = world.command("call", "demo_echo", "--args", "-", "--json")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(filler * 200)
        process.stdin.flush()
        assert b'"input_too_large"' in process.stdout.read()


def test_a_plugin_that_fails_to_load_is_reported_once(world):
    world.plugin("demo", "raise ValueError('no licence')")
    assert world.cli("call", "demo_echo").stderr.count("no licence") == 1


def test_a_script_must_confirm_with_yes(world):
    world.plugin("demo", WIPE)
    refused = world.cli("call", "demo_wipe", "what=all", input="y\n")
    assert "needs_confirmation" in refused.stderr
    assert "wiped" not in world.journal()

    assert world.cli("call", "demo_wipe", "what=all", "--yes").exit_code == 0
    assert "wiped" in world.journal()


@needs_posix("a pseudo-terminal")
@pytest.mark.parametrize(("answer", "exit_code"), [(b"y\n", 0), (b"\n", 1), (None, 130)])
def test_a_terminal_asks(world, answer, exit_code):
    world.plugin("demo", WIPE)
    screen, terminal = os.openpty()
    command = world.command("call", "demo_wipe", "what=all")
    with in_own_terminal(command, stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(screen, 1024)
        if answer:
            os.write(screen, answer)
        else:
            send(process, CTRL_C)
        process.wait(timeout=100)
    os.close(screen)

    assert b'Run demo_wipe with {"what": "all"}?' in shown
    assert process.returncode == exit_code
    assert ("wiped" in world.journal()) == (exit_code == 0)


@pytest.mark.parametrize("operation", ["demo_sync", "demo_executor"])
def test_the_program_ends_after_a_timeout(world, operation):
    world.plugin("demo", STUCK, timeout=0.2)
    result = world.cli("call", operation, "--json")
    assert (result.exit_code, result.json["error"]["code"]) == (1, "timeout")


def test_the_program_ends_though_a_plugin_left_a_thread(world):
    world.plugin("demo", STUCK)
    result = world.cli("call", "demo_thread")
    assert (result.exit_code, result.stdout) == (0, "done\n")


@pytest.mark.parametrize("operation", ["demo_sync", "demo_loop"])
def test_ctrl_c_ends_a_blocked_call(world, operation):
    world.plugin("demo", STUCK, timeout=1000)
    with in_own_terminal(world.command("call", operation), stderr=subprocess.PIPE) as process:
        eventually(lambda: "started" in world.journal(), seconds=100)
        send(process, CTRL_C)
        assert b"Traceback" not in process.communicate(timeout=100)[1]
    assert process.returncode == 130


def test_progress_is_a_bar_and_plugin_text_stays_text(world):
    register = """
    @tool(read_only=True)
    def demo_work(context: ExecutionContext):
        context.report_progress(float("nan"), float("inf"))
        context.report_progress(3, 4, "[red]{walls} \\x1b[2J")
        return "[/done] \\x1b[2J"
    """
    world.plugin("demo", register)
    result = world.cli("call", "demo_work", env={"COLUMNS": "120"})
    assert r"75% [red]{walls} \x1b[2J" in result.stderr
    assert result.stdout == "[/done] \\x1b[2J\n"
