import re
import shlex
import sys
import tomllib

import pytest

from plughost import Application, FunctionToolSource, PluginError
from plughost.authoring._scaffold import write_scaffold
from plughost.cli._authoring import Style


@pytest.mark.parametrize("style", Style)
def test_a_new_plugin_works_untouched(world, style):
    assert world.cli("plugins", "new", "my-notes", "--style", style).exit_code == 0
    folder = world.cwd / "my-notes"

    tests = world.run([sys.executable, "-m", "pytest", folder])
    assert tests.exit_code == 0, tests.text
    [checked] = world.cli("plugins", "check", folder, "--json").json["plugins"]
    assert (checked["findings"], checked["not_checked"]) == ([], [])

    world.pip_install(folder)
    usage = re.search(r"pip install \.\n(.*?)\n```", (folder / "README.md").read_text(), re.S)
    allow, call = map(shlex.split, usage[1].splitlines())
    piped, call = (call[1], call[3:]) if call[0] == "echo" else ("", call)
    assert world.cli(*allow[1:]).exit_code == 0
    assert world.cli(*call[1:], "--json", input=piped).json["ok"]
    [record] = world.cli("plugins", "doctor", "my-notes", "--json").json["plugins"]
    assert (record["status"], record["hint"]) == ("loaded", None)


def test_it_depends_on_the_host_and_cannot_shadow_a_module(tmp_path):
    write_scaffold(Application(), "json", "function", tmp_path)

    project = tomllib.loads((tmp_path / "json/pyproject.toml").read_text())["project"]

    assert project["dependencies"][0].startswith("plughost>=")
    assert project["entry-points"] == {"plughost.plugins": {"json": "plughost_json:Plugin"}}


@pytest.mark.parametrize("name", ["", "../up", "9lives", "two words", 'a"b', "a-", "é", "a" * 49])
def test_an_unfit_name_writes_nothing(tmp_path, name):
    with pytest.raises(PluginError, match="cannot name a plugin"):
        write_scaffold(Application(), name, "function", tmp_path)

    assert not list(tmp_path.iterdir())


def test_the_longest_name_still_gives_a_valid_operation(world):
    world.cli("plugins", "new", "a" * 48)

    assert world.cli("plugins", "check", "a" * 48, "--strict").exit_code == 0


def test_the_name_of_a_built_in_is_refused(tmp_path):
    app = Application("acme", sources=[FunctionToolSource("notes")])

    with pytest.raises(PluginError, match="acme has a built-in plugin 'notes'"):
        write_scaffold(app, "notes", "function", tmp_path)


def test_existing_work_is_left_alone(world):
    (world.cwd / "notes").mkdir()
    (world.cwd / "notes/README.md").write_text("mine")

    result = world.cli("plugins", "new", "notes")

    assert (result.exit_code, "already exists" in result.stderr) == (1, True)
    assert [file.read_text() for file in (world.cwd / "notes").iterdir()] == ["mine"]
