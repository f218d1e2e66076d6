"""Saved checks from before and after files, streams and points. Never change a sample."""

import json
import shutil

from typer.testing import CliRunner

from plughost.cli import build
from support.acme import application
from support.ledger import SAMPLES, ledger_source


def breaking(module, sample):
    command = ["plugins", "check", str(module.parent), "--against", str(SAMPLES / sample), "--json"]
    result = CliRunner().invoke(build(application()), command, catch_exceptions=False)
    [plugin] = json.loads(result.stdout)["plugins"]
    assert plugin["operations"], result.output
    return [one["message"] for one in plugin["findings"] if one["rule"] == "breaking"]


def edit(module, old, new):
    source = module.read_text()
    assert old in source
    module.write_text(source.replace(old, new))


def test_a_check_from_before_files_lets_a_parameter_take_one_too(world):
    module = ledger_source(world.cwd / "ledger") / "ledger.py"
    edit(module, 'memo: str = ""', 'memo: str | File = ""')
    edit(module, "from plughost import ", "from plughost import File, ")

    assert breaking(module, "check-1.json") == []


def test_a_saved_check_remembers_files_and_streams(world):
    module = shutil.copytree(SAMPLES / "scans", world.cwd / "scans") / "scans.py"
    assert breaking(module, "check-2.json") == []

    edit(module, "(scan: File) -> Iterator[File]", "(scan: dict) -> list[File]")

    assert breaking(module, "check-2.json") == [
        "'scans_pages' has a narrower input: 'scan' no longer takes a File.",
        "'scans_pages' no longer streams, so a reader gets its whole result as one item.",
    ]


def test_a_saved_check_remembers_implementations_and_commands(world):
    module = shutil.copytree(SAMPLES / "clerk", world.cwd / "clerk") / "clerk.py"
    assert breaking(module, "check-3.json") == []

    edit(module, '["file_read"]', '["file_read", "network_access"]')
    edit(module, 'command="receipt"', "")

    assert breaking(module, "check-3.json") == [
        "'clerk_receipt' no longer has the command 'receipt'.",
        "'clerk:fix' has a new capability to be granted: network_access.",
    ]
