"""The example plugin `images`, installed, as its README has it."""

import re
import sys

import pytest
from PIL import Image

from support.systems import needs_sandbox, split_command
from support.world import REPOSITORY

IMAGES = REPOSITORY / "examples/plugins/images"


@pytest.fixture(autouse=True)
def _installed(world):
    world.pip_install(IMAGES)


def test_its_own_tests_pass(world):
    pytest_run = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider"]

    result = world.run([*pytest_run, "--basetemp", world.root / "inner", IMAGES / "tests"])

    assert result.exit_code == 0, result.text


@needs_sandbox
def test_the_readme_works_in_a_sandbox_with_no_grant(world):
    [block] = re.findall(r"```sh\n(.*?)```", (IMAGES / "README.md").read_text(), re.DOTALL)
    _install, *commands = map(split_command, block.splitlines())

    for program, *words in commands:
        done = world.cli(*words) if program == "plughost" else world.run([sys.executable, *words])
        assert done.exit_code == 0, done.text

    found = {}
    for file in (world.cwd / "out").iterdir():
        with Image.open(file) as image:
            found[file.name] = image.format, image.width
    frames = {f"spin-000{number}.png": ("PNG", 256) for number in (1, 2, 3)}
    assert found == {"spin-64.png": ("PNG", 64), "spin.jpg": ("JPEG", 256), **frames}
    settings = world.cli("settings", "list", "--json").json["plugin"]["images"]
    assert settings["isolation"] == "sandbox"
    assert not any(settings.get(key) for key in ("grant", "read", "write"))
