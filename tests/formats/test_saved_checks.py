"""Saved checks from before and after files and streams. Never change or remake a sample."""

import shutil

from support.ledger import SAMPLES, ledger_source


def breaking(world, module, sample):
    result = world.cli("plugins", "check", module.parent, "--against", SAMPLES / sample, "--json")
    [plugin] = result.json["plugins"]
    assert plugin["operations"], result.text
    return [one["message"] for one in plugin["findings"] if one["rule"] == "breaking"]


def edit(module, old, new):
    source = module.read_text()
    assert old in source
    module.write_text(source.replace(old, new))


def test_a_check_from_before_files_lets_a_parameter_take_one_too(world):
    module = ledger_source(world.cwd / "ledger") / "ledger.py"
    edit(module, 'memo: str = ""', 'memo: str | File = ""')
    edit(module, "from plughost import ", "from plughost import File, ")

    assert breaking(world, module, "check-1.json") == []


def test_a_saved_check_remembers_files_and_streams(world):
    module = shutil.copytree(SAMPLES / "scans", world.cwd / "scans") / "scans.py"
    assert breaking(world, module, "check-2.json") == []

    edit(module, "(scan: File) -> Iterator[File]", "(scan: dict) -> list[File]")

    assert breaking(world, module, "check-2.json") == [
        "'scans_pages' has a narrower input: 'scan' no longer takes a File.",
        "'scans_pages' no longer streams, so a reader gets its whole result as one item.",
    ]
