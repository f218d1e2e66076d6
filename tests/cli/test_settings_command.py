import pytest


def test_a_setting_is_set_read_and_removed_around_the_users_comments(world):
    world.settings_file.write_bytes(b"\xef\xbb\xbf# mine\r\nlimits.timeout = 5 # short\r\n")

    assert world.cli("settings", "set", "limits.timeout", "7").stdout == "limits.timeout = 7\n"
    assert b"# mine\r\nlimits.timeout = 7 # short\r\n" in world.settings_file.read_bytes()
    world.cli("settings", "set", "selection.model", "models/café")
    assert world.cli("settings", "get", "selection.model").stdout == "models/café\n"
    world.cli("settings", "unset", "limits.timeout")
    assert world.cli("settings", "get", "limits.timeout", "--json").json == 30
    assert world.cli("settings", "get", "plugin.other.isolation").stdout == "none\n"


def test_no_command_prints_a_literal_config_value(world):
    world.plugin("web")
    commands = [
        ("settings", "set", "plugin.web", '{ config = { key = "hunter22" } }'),
        ("settings", "set", "plugin.web.config.more", '[{ key = "hunter22" }]'),
        ("settings", "set", "plugin.web.config.dashed", "-hunter22"),
        ("settings", "get", "plugin.web.config.key"),
        ("settings", "get", "plugin", "--json"),
        ("settings", "list"),
        ("plugins", "show", "web"),
    ]
    for command in commands:
        result = world.cli(*command)
        assert "***" in result.stdout, result.text
        assert "hunter22" not in result.text
    assert '"-hunter22"' in world.settings_file.read_text()


def test_a_secret_reference_that_lost_its_quotes_is_pointed_out(world):
    result = world.cli("settings", "set", "plugin.web.config.key", "{env=WEB_KEY}")
    assert "saved as a string" in result.stderr


def test_a_misspelt_name_on_the_allowlist_is_pointed_out(world):
    world.plugin("word_count", allow=False)
    result = world.cli("settings", "set", "plugins.allow", '["word-count"]')
    assert "Did you mean 'word_count'?" in result.stderr


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [("limits.timout", "5", "Did you mean limits.timeout?"), ("limits.timeout", "-5", "above 0")],
)
def test_a_bad_key_or_value_changes_nothing(world, key, value, cause):
    result = world.cli("settings", "set", key, value)
    assert (result.exit_code, cause in result.stderr) == (1, True)
    assert not world.settings_file.exists()


def test_a_broken_file_is_named_found_and_left_alone(world):
    world.settings_file.write_text("[plugins]\nenabled = yes\n")

    assert "line 2" in world.cli("plugins", "list", "--json").json["error"]["message"]
    assert world.cli("settings", "set", "limits.timeout", "5").exit_code == 1
    assert world.cli("settings", "path").stdout == f"{world.settings_file}\n"
    assert world.settings_file.read_text() == "[plugins]\nenabled = yes\n"


def test_setting_a_limit_says_when_the_project_lowers_it(world):
    (world.cwd / "plughost.toml").write_text("limits.timeout = 2\n")
    result = world.cli("settings", "set", "limits.timeout", "60")
    assert result.stdout == "limits.timeout = 2\n"
    assert "Saved as 60" in result.stderr
