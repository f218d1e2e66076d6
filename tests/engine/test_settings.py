import threading
import tomllib

import pytest

from plughost import Application, SettingsError
from plughost._engine.settings.reading import MAX_FILE_BYTES
from support.systems import (
    needs_links,
    windows_only,
)

CLEAN = '[plugins]\nenabled = true\nallow = ["é"]\n\n[plugin."é"]\ntimeout = 5\n'
SPELLINGS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "inline": 'plugins = {enabled = true, allow = ["é"]}\nplugin = {"é" = {timeout = 5}}',
    "dotted": 'plugins.enabled = true\nplugin."é".timeout = 5\nplugins.allow = ["é"]\n',
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n \n"),
}


def read():
    return Application()._home().settings()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_and_edits_like_a_clean_one(world, spelling):
    results = []
    for text in (CLEAN, SPELLINGS[spelling]):
        world.settings_file.write_bytes(text.encode())
        before = read()
        world.set("plugins.deny", ["x"])
        world.set('plugin."é".config.key', {"env": "KEY"})
        world.set("plugin.other.grant", ["file_read"])
        world.set("limits.timeout", 9)
        results.append((before, read()))
    assert results[0] == results[1]
    assert results[0][1].plugin("é").config == {"key": {"env": "KEY"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[plugins]\nenabled = tru\n", "line 2"),
        (b'[plugins]\nenabled = "yes"\n', "plugins.enabled must be true or false"),
        (b'[plugins]\nallow = "a"\n', "plugins.allow must be a list"),
        (b"[plugins]\nalow = []\n", "Did you mean plugins.allow"),
        (b'[plugin.a]\nisolation = "sandbx"\n', "plugin.a.isolation must be one of"),
        (b"[limits]\ntimeout = nan\n", "limits.timeout must be"),
        (b"plugins = 3\n", "plugins must be a table"),
        ("# café\n".encode("cp1252"), "not UTF-8"),
        (b"a = " + b"[" * 100_000, "not valid TOML"),
        (b"#" * (MAX_FILE_BYTES + 1), "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_named_and_never_overwritten(world, content, cause):
    world.settings_file.write_bytes(content)
    for attempt in (world.open, lambda: world.set("plugins.enabled", True)):
        with pytest.raises(SettingsError, match=cause) as raised:
            attempt()
        assert str(world.settings_file) in str(raised.value)
    assert world.settings_file.read_bytes() == content


def test_a_wrong_value_changes_nothing(world):
    world.set("limits.timeout", 5)
    with pytest.raises(SettingsError, match="seconds above 0"):
        world.set("limits.timeout", -1)
    assert read().limits.timeout == 5


@pytest.mark.parametrize("is_link", [False, pytest.param(True, marks=needs_links)])
def test_edits_keep_comments_line_endings_and_links(world, is_link):
    real = world.root / "dotfiles.toml" if is_link else world.settings_file
    text = '# mine\n[plugins] # gate\nenabled = false # off\nallow = [\n  "a", # trusted\n]\n'
    real.write_bytes(text.replace("\n", "\r\n").encode())
    if is_link:
        world.settings_file.symlink_to(real)
    world.set("plugins.enabled", True)
    world.set("plugins.allow", ["a", "b"])
    saved = real.read_bytes().decode()
    assert all(comment in saved for comment in ("# mine", "# gate", "# off", "# trusted"))
    assert saved.count("\n") == saved.count("\r\n")
    assert tomllib.loads(saved)["plugins"] == {"enabled": True, "allow": ["a", "b"]}


def test_writers_in_several_processes_lose_nothing(world):
    program = """
        import sys
        from plughost import Application

        for n in range(15):
            Application()._home().set({("plugin", f"p{sys.argv[1]}_{n}", "timeout"): 1})
            Application()._home().settings()
    """
    assert [result.text for result in world.at_once(4, program)] == [""] * 4
    assert len(read().plugins) == 60


def test_a_write_waits_for_a_program_that_has_the_file_open(world):
    world.set("limits.timeout", 5)
    with world.settings_file.open() as reader:
        threading.Timer(0.5, reader.close).start()
        world.set("limits.timeout", 6)
    assert read().limits.timeout == 6


@windows_only
def test_a_file_that_stays_open_is_left_whole(world):
    world.set("limits.timeout", 5)
    refusal = pytest.raises(SettingsError, match="another program has it open, or access")
    with world.settings_file.open(), refusal:
        world.set("limits.timeout", 6)
    assert read().limits.timeout == 5
    assert list(world.home.glob("*draft")) == []


def test_a_project_only_lowers_limits(world):
    project = "[limits]\ntimeout = 2\noutput_bytes = 99999999\n[chat]\nbase_url = 'x'\n"
    (world.cwd / "plughost.toml").write_text(project)
    settings = read()
    assert (settings.limits.timeout, settings.limits.output_bytes) == (2, 8388608)
    assert settings.chat.base_url is None
    assert [("output_bytes" in w, "chat.base_url" in w) for w in settings.warnings] == [
        (True, False),
        (False, True),
    ]


def test_a_project_file_that_does_not_parse_is_not_guessed_at(world):
    (world.cwd / "plughost.toml").write_text('[plugins]\ndeny = ["a"\n')
    with pytest.raises(SettingsError, match=r"plughost\.toml"):
        world.open()


@pytest.mark.parametrize("path", [r"C:\Users\me", r"D:\work"])
def test_a_windows_path_in_double_quotes_is_explained(world, path):
    world.settings_file.write_text(f'[selection]\nmodel = "{path}"\n')
    with pytest.raises(SettingsError, match="backslashes in single quotes"), world.open():
        pass
