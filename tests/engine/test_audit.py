import json
import os

import pytest

from plughost import ExecutionContext
from plughost._engine.telemetry import audit, audit_files
from support.functions import serving


def test_the_log_holds_loads_refusals_and_side_effects_but_no_arguments(world):
    register = """
        @tool(read_only=True)
        def look(text: str): return text
        @tool
        def change(text: str): raise ValueError(f"cannot take {text!r}")
        @tool(read_only=True, required_capabilities=["llm_call"])
        def ask(text: str): pass
    """
    world.plugin("store", register)
    with world.open() as wb:
        results = [wb.call(name, text="a private\nword") for name in ("look", "change", "ask")]
        journal = list(wb._host.metrics.errors)
    entries = world.audit()
    assert [(e["event"], e.get("operation"), e.get("code")) for e in entries] == [
        ("load", None, None),
        ("call", "change", "plugin_error"),
        ("refusal", "ask", "not_permitted"),
    ]
    assert entries[1]["correlation_id"] == results[1].meta["correlation_id"]
    assert "private" in results[1].error.message
    assert "private" not in json.dumps([entries, journal])


def test_several_processes_rotate_one_log_and_lose_nothing(world):
    program = """
        import os, sys, time
        from plughost import FunctionToolSource, Workbench
        from plughost._engine.telemetry import audit_files

        audit_files.ROTATE_BYTES = 100_000
        source = FunctionToolSource()
        source.tool(name="change")(lambda: None)
        with Workbench.open(sources=[source]) as wb:
            os.mkdir(sys.argv[1])
            while len(os.listdir()) < 4:  # so that they all write at the same time
                time.sleep(0.001)
            for _ in range(400):
                wb.call("change")
    """
    assert [result.text for result in world.at_once(4, program)] == [""] * 4
    assert len({entry["correlation_id"] for entry in world.audit()}) == 1600
    assert (world.home / "audit.jsonl.2").exists()


def test_the_log_rotates_while_an_idle_host_has_it_open(world, monkeypatch, caplog):
    monkeypatch.setattr(audit_files, "ROTATE_BYTES", 1)
    with serving(lambda: 1, name="change") as idle, serving(lambda: 1, name="change") as busy:
        made = [wb.call("change").meta["correlation_id"] for wb in (idle, busy, busy, busy, idle)]
    assert [entry["correlation_id"] for entry in world.audit()] == made
    assert (world.home / "audit.jsonl.4").exists()
    assert caplog.text == ""


def test_only_so_many_old_files_are_kept(world, monkeypatch):
    monkeypatch.setattr(audit_files, "ROTATE_BYTES", 1)
    with serving(lambda: None, name="change") as wb:
        made = [wb.call("change").meta["correlation_id"] for _ in range(20)]
    assert [entry["correlation_id"] for entry in world.audit()] == made[-6:]


def test_a_log_that_cannot_be_written_is_reported_once(world, caplog):
    (world.home / "audit.jsonl").mkdir()
    with serving(lambda: 1, name="change") as wb:
        assert [wb.call("change").data for _ in range(3)] == [1, 1, 1]
    assert caplog.text.count("Cannot write the audit log") == 1


def test_no_user_name_keeps_a_call_out_of_the_log(world):
    with serving(lambda: None, name="change") as wb:
        wb.invoke("change", context=ExecutionContext(user_id="\udc80"))
    assert [entry["user"] for entry in world.audit()] == ["\\udc80"]


def test_a_torn_line_costs_no_other_entry(world):
    log = world.home / "audit.jsonl"
    log.write_text('{"format":1,"time":"2026-')
    with serving(lambda: None, name="change") as wb:
        made = [wb.call("change").meta["correlation_id"]]
        with log.open("a") as other_process:
            other_process.write('{"format":1,"ti')
        made.append(wb.call("change").meta["correlation_id"])
    assert [entry["correlation_id"] for entry in world.audit()] == made
    assert len(log.read_text().splitlines()) == 4


@pytest.mark.parametrize("stuck", ["", ".0", ".1", ".3", ".5"])
def test_a_rotation_that_cannot_rename_a_file_loses_nothing(world, monkeypatch, caplog, stuck):
    monkeypatch.setattr(audit_files, "ROTATE_BYTES", 1)
    monkeypatch.setattr(audit, "_REOPEN_SECONDS", 0)
    replace = os.replace

    def refusing(source, target):
        if source.name == f"audit.jsonl{stuck}":
            raise PermissionError("another program has it open")
        replace(source, target)

    def call(times):
        made.extend(wb.call("change").meta["correlation_id"] for _ in range(times))
        return [entry["correlation_id"] for entry in world.audit()]

    made = []
    with serving(lambda: None, name="change") as wb:
        call(6)
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", refusing)
            assert call(8) == made
        assert call(8) == made[-6:]
    assert caplog.text.count("Cannot rotate") == 1
