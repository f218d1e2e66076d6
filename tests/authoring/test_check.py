import json

import pytest

PYPROJECT = """\
[project]
name = "notes-dist"
version = "1.0.0"
description = "Notizen für alle"

[project.entry-points."plughost.plugins"]
notes = "notes_plugin"
"""
COUNT = """
    @tool(read_only=True, use_cases=["How many notes do I have?"])
    def notes_count() -> int:
        "Count the notes."
        return 3
"""
CONFIG = """
    from pydantic import BaseModel, SecretStr
    class Config(BaseModel):
        token: SecretStr
        size: int = 5
"""


@pytest.fixture
def write(world):
    def write(register=COUNT, *, top="", manifest="", root="src"):
        folder = world.cwd / "notes"
        (folder / root).mkdir(parents=True, exist_ok=True)
        (folder / "pyproject.toml").write_text(PYPROJECT)
        source = world.source("notes", register, top=top, manifest=f"description='N', {manifest}")
        (folder / root / "notes_plugin.py").write_text(source)
        return folder

    return write


@pytest.fixture
def check(world):
    return lambda *options, **more: world.cli("plugins", "check", "notes", *options, **more)


def findings(result):
    [plugin] = result.json["plugins"]
    return [(f["level"], f["rule"], f"{f['message']} {f['hint']}") for f in plugin["findings"]]


@pytest.mark.parametrize("root", ["src", ".", "lib"])
def test_a_folder_is_checked_without_a_trace(world, write, check, root):
    folder = write(root=root, top="import importlib.metadata as m; m.version('notes-dist')")
    before = sorted(folder.rglob("*"))

    result = check()

    assert result.stdout == "notes 1.0.0\n  notes_count: read-only\nThe check passed.\n"
    assert (result.exit_code, "Running the code" in result.stderr) == (0, True)
    assert sorted(folder.rglob("*")) == before
    assert not list(world.home.iterdir())


def test_the_folder_wins_over_an_installed_copy_and_the_users_settings(world, write, check):
    world.plugin("notes", "tool(name='notes_installed')(lambda: 1)")
    (world.cwd / "plughost.toml").write_text("plugins.deny = ['notes']")
    write(top="print('noise')")

    [plugin] = check("--json").json["plugins"]

    assert [operation["name"] for operation in plugin["operations"]] == ["notes_count"]


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero ({folder}/src/notes_plugin.py:"),
        ("import absent_library", "Install the package that provides 'absent_library'"),
        ("os._exit(3)", "exited with code 3"),
        ("def startup(api): raise OSError('no database')", "no database"),
    ],
)
def test_a_broken_plugin_fails_with_its_cause(write, check, top, cause):
    folder = write(top=top)

    result = check("--json")

    [(level, rule, text)] = findings(result)
    assert (result.exit_code, level, rule) == (1, "error", "contract")
    assert cause.format(folder=folder) in text
    assert "author" not in result.text
    assert result.json["plugins"][0]["not_checked"] == [
        "its operations, since it did not register them"
    ]


def test_a_plugin_that_hangs_is_cut_off(write, check):
    write(top="time.sleep(600)")

    assert "timed out" in check("--timeout", "0.5").stdout


def test_warnings_fail_only_a_strict_check(write, check):
    folder = write("""
        @tool(required_capabilities=["network_acess", "file_write", "billing"], read_only=True)
        def search(filters: dict[str, str]): ...
    """)
    (folder / "pyproject.toml").write_text(PYPROJECT.replace("1.0.0", "2.0.0"))

    result = check("--json")

    assert (result.exit_code, check("--strict").exit_code) == (0, 1)
    expected = [
        ("note", "schema", "cannot use strict mode"),
        ("warning", "description", "'search' has no description"),
        ("note", "description", "does not describe 'filters'"),
        ("warning", "prefix", "Rename it to 'notes_search'"),
        ("warning", "capability", "Did you mean 'network_access'?"),
        ("note", "capability", "'billing', which plughost does not define"),
        ("warning", "capability", "read-only, but asks for file_write"),
        ("note", "use_cases", "will often miss 'search'"),
        ("warning", "version", "says 1.0.0, but pyproject.toml 2.0.0"),
    ]
    for found, wanted in zip(findings(result), expected, strict=True):
        assert found[:2] == wanted[:2]
        assert wanted[2] in found[2]


def test_a_schema_that_a_provider_refuses_is_an_error(write, check):
    write("tool(name='notes_size', description='Size.')(lambda größe: 1)")

    result = check("--json")

    assert (result.exit_code, findings(result)[0][:2]) == (1, ("error", "schema"))


def test_without_its_config_a_plugin_is_checked_as_far_as_it_can_be(write, check):
    top = CONFIG + "    def startup(api): note('started')"
    write("    assert api.config.size == 5" + COUNT, top=top, manifest="config_model=Config")

    result = check()

    assert result.exit_code == 0
    assert "notes_count: read-only" in result.stdout
    assert "'token' is required. Give its config with --config KEY=VALUE." in result.stdout
    assert "not checked: start-up" in result.stdout


def test_a_plugin_that_needs_its_config_to_register_is_given_it(write, check):
    register = "    print(api.config.token.get_secret_value())" + COUNT
    write(register, top=CONFIG, manifest="config_model=Config")

    without = check("--json")
    misspelt = check("--config", "tokn=x", "--json")
    given = check("--config", 'token={env="TOKEN"}', "--json", env={"TOKEN": "hunter2"})

    assert (without.exit_code, findings(without)[0][:2]) == (1, ("error", "config"))
    assert (misspelt.exit_code, findings(misspelt)[0][:2]) == (1, ("error", "config"))
    assert (given.exit_code, given.json["plugins"][0]["not_checked"]) == (0, [])
    assert "hunter2" not in given.text


def test_a_required_plugin_is_named_and_never_run(world, write, check):
    world.plugin("storage", allow=False)
    write(manifest="requires=['storage']")

    result = check()

    assert result.exit_code == 0
    assert "not checked: how it works with storage" in result.stdout
    assert world.journal() == ["import notes"]


def test_a_release_is_compared_with_the_saved_one(world, write, check):
    write("""
        @tool(read_only=True)
        def notes_find(text: str, limit: int = 5) -> list[str]: ...
        @tool
        def notes_clear(): ...
    """)
    saved = check("--json").stdout
    for encoding in ("utf-8-sig", "utf-16"):  # as editors and PowerShell save it
        (world.cwd / "old.json").write_text(saved, encoding=encoding, newline="\r\n")
        assert check("--against", "old.json").exit_code == 0

    write("""
        @tool(required_capabilities=["network_access"], confirm=True)
        def notes_find(text: str, limit: int) -> list[str] | None: ...
        @tool
        def notes_new(): ...
    """)
    result = check("--against", "old.json", "--json")

    assert result.exit_code == 1
    assert [text.strip() for _, rule, text in findings(result) if rule == "breaking"] == [
        "'notes_clear' was removed.",
        "'notes_find' has a narrower input: 'limit' is now required.",
        "'notes_find' has a weaker output: it may now hold null.",
        "'notes_find' has a new capability to be granted: network_access.",
        "'notes_find' now needs confirmation.",
        "'notes_find' is no longer read-only.",
    ]


def test_a_removed_plugin_breaks_unless_another_is_chosen(world, write, check):
    write()
    (world.cwd / "old.json").write_text('{"plugins": [{"name": "gone", "operations": []}]}')

    assert "gone\n  error: The plugin was removed." in check("--against", "old.json").stdout
    assert check("--against", "old.json", "--plugin", "notes").exit_code == 0


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "not a saved check"),
        ('{"plugins": [{"name": "notes", "operations": ["a"]}]}', "plugins.0.operations.0"),
        (json.dumps({"plugins": [{"name": "notes", "operations": None}]}), "did not load"),
    ],
)
def test_a_useless_baseline_is_refused_before_any_code_runs(world, write, check, saved, cause):
    write()
    (world.cwd / "old.json").write_text(saved)

    result = check("--against", "old.json", "--json")

    assert (result.exit_code, world.journal()) == (1, [])
    assert cause in result.json["error"]["message"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[project]", "[project", "not valid TOML"),
        ('."plughost.plugins"', ".plughost.plugins", "It has only 'plughost'"),
        ('"notes_plugin"', '"elsewhere:Plugin"', "names the module 'elsewhere'"),
        ('"notes_plugin"', '"a b"', "is not valid"),
        ('"notes-dist"', '"../up"', "no valid project name"),
    ],
)
def test_a_faulty_pyproject_is_explained(write, check, old, new, cause):
    (write() / "pyproject.toml").write_text(PYPROJECT.replace(old, new))

    result = check()

    assert (result.exit_code, cause in result.stderr) == (1, True), result.text


def test_a_pyproject_saved_on_windows_reads_the_same(write, check):
    (write() / "pyproject.toml").write_text(PYPROJECT, encoding="utf-8-sig", newline="\r\n")

    assert check().exit_code == 0
