import importlib

import pytest

from plughost import File
from plughost.testing import assert_contract, open_plugin
from support.modes import in_every_mode

OPERATIONS = '''
    @tool
    def tape_reverse(file: File) -> File:
        """Reverse a file."""
        return File(file.data[::-1], name=file.name)
    @tool
    def tape_loop(file: File) -> Iterator[File]:
        """Give a file again and again."""
        try:
            while True:
                yield file
        finally:
            open(api.config["closed"], "x").close()
'''
TOP = "from collections.abc import Iterator\nfrom plughost import File"
TAPE = File(b"\0\xff", name="tape.wav")


@pytest.fixture
def tape(world):
    world.plugin("tape", OPERATIONS, top=TOP, manifest="description='Tapes.'", allow=False)
    return importlib.import_module("tape_plugin")


@in_every_mode
def test_a_file_goes_there_and_back_with_no_grant(tape, load_plugin, isolation):
    assert_contract(tape, isolation=isolation)

    result = load_plugin(tape, isolation=isolation).call("tape_reverse", file=TAPE)

    assert File.from_dict(result.unwrap()) == File(b"\xff\0", name="tape.wav")


@in_every_mode
def test_a_stream_that_a_test_leaves_open_is_closed_with_the_host(world, tape, isolation):
    closed = world.cwd / "closed"
    options = {"config": {"closed": closed}, "grant": ["file_write"], "write": [world.cwd]}

    with open_plugin(tape, isolation=isolation, **options) as host:
        items = host.stream("tape_loop", {"file": TAPE})
        assert [File.from_dict(next(items).unwrap()) for _ in range(3)] == [TAPE] * 3
        assert not closed.exists()

    assert closed.exists()
