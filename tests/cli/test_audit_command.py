import json

from typer.testing import CliRunner

from plughost.cli import build

LEDGER = """
@tool
def ledger_add(amount: int):
    return api.success() if amount > 0 else api.failure("negative", "Too [b]low\\x1b[2J.")

@tool(required_capabilities=["file_write"])
def ledger_export():
    pass
"""


def audit(*options):
    return CliRunner().invoke(build(), ["audit", *options])


def entries(*options):
    return json.loads(audit(*options, "--json").stdout)["entries"]


def test_the_log_is_read_and_filtered(world):
    assert "No entries" in audit().stdout
    world.plugin("ledger", LEDGER)
    with world.open() as wb:
        added = wb.call("ledger_add", amount=1)
        wb.call("ledger_add", amount=-1)
        wb.call("ledger_export")

    assert [entry["event"] for entry in entries()] == ["load", "call", "call", "refusal"]
    assert [entry["code"] for entry in entries("--failed")] == ["negative", "not_permitted"]
    assert [entry["code"] for entry in entries("--event", "call", "-n", "1")] == ["negative"]
    assert len(entries("--operation", "ledger_add", "--since", "1h")) == 2
    assert len(entries("--correlation-id", added.meta["correlation_id"])) == 1
    assert entries("--plugin", "other") == []
    assert r"negative: Too [b]low\x1b[2J." in audit().stdout


def test_rotated_files_are_read_and_damaged_lines_do_no_harm(world):
    (world.home / "audit.jsonl.1").write_text('{"time": "2020-01-01T00:00:00Z", "plugin": "old"}\n')
    lines = ['{"cut', '{"time": 5, "plugin": []}', '{"time": "2022-01-01T00:00Z", "plugin": "new"}']
    (world.home / "audit.jsonl").write_text("\n".join(lines))

    assert [entry["plugin"] for entry in entries()] == ["old", [], "new"]
    assert [entry["plugin"] for entry in entries("--since", "2021-06-01")] == ["new"]
    assert len(audit().stdout.splitlines()) == 4
    assert audit("--since", "yesterday").exit_code == 2


def test_a_nested_call_shows_its_caller(world):
    world.plugin("ledger", LEDGER)
    source = "tool(name='shop_sell')(lambda: api.call('ledger_add', amount=1))"
    world.plugin("shop", source, manifest="requires=['ledger']", grant=["call:ledger"])
    with world.open() as wb:
        wb.call("shop_sell").unwrap()

    assert [line.split()[3:] for line in audit("--event", "call").stdout.splitlines()] == [
        ["OPERATION", "CALLER", "RESULT"],
        ["ledger_add", "shop", "ok"],
        ["shop_sell", "-", "ok"],
    ]
    assert "CALLER" not in audit("--event", "load").stdout
