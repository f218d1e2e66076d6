import typer
from typer.testing import CliRunner

from plughost import Application, __version__
from plughost.cli import build
from support.systems import needs_bash


def completions(world, line):
    variables = {
        "_PLUGHOST_COMPLETE": "complete_bash",
        "COMP_WORDS": f"plughost {line}",
        "COMP_CWORD": str(line.count(" ") + 1),
    }
    return world.cli(env=variables).stdout.split()


def test_the_version(world):
    assert world.cli("--version").stdout == f"plughost {__version__}\n"


def test_the_shell_completes_names_and_keys_without_importing_a_plugin(world):
    world.plugin("word_count")
    world.install("word$(odd)", "", distribution="odd", module="odd")

    assert completions(world, "plugins allow wor") == ["word_count"]
    assert completions(world, "plugins allow word_count --grant net") == ["network_access"]
    assert completions(world, "settings set plugin.word_count.g") == ["plugin.word_count.grant"]
    assert world.journal() == []


@needs_bash
def test_the_completion_script_is_printed_for_the_calling_shell(world):
    # Without the last command, bash would replace itself with ours.
    result = world.run(["bash", "-c", '"$@"; exit', "bash", *world.command("--show-completion")])
    assert "_PLUGHOST_COMPLETE=complete_bash" in result.stdout


def test_an_application_mounts_the_commands_under_its_own_name(world, monkeypatch, recwarn):
    monkeypatch.setenv("ACME_HOME", str(world.root / "acme"))
    register = "tool('press_print', required_capabilities=['printer_use'])(lambda: 'printed')"
    world.install("press", world.source("press", register), group="acme.plugins")
    program = typer.Typer(name="acme")
    program.add_typer(build(Application("acme", capabilities={"printer_use": "Print."})))

    def acme(line):
        output = CliRunner().invoke(program, line).output
        assert "plughost" not in output.replace(str(world.root), "").lower()
        return output

    assert "acme plugins allow press" in acme("plugins list")
    assert "Did you mean 'printer_use'?" in acme("plugins allow press --grant printer_us")
    assert "Allowed press" in acme("plugins allow press")
    assert "acme plugins allow press --grant printer_use" in acme("call press_print")
    acme("plugins allow press --grant printer_use")
    assert acme("call press_print") == "printed\n"
    assert "not_permitted" in acme("audit")
    for group in ("", "plugins", "settings", "tools", "call", "audit"):
        assert "Usage" in acme(f"{group} --help")
    assert not world.settings_file.exists()
    assert not [warning for warning in recwarn if "callback" in str(warning.message)]


def test_no_help_page_shows_a_flag_as_taking_a_value():
    for words in ("", "call", "audit", "settings", "settings get", "tools", "plugins allow"):
        page = CliRunner().invoke(build(), f"{words} --help").output
        assert ("--help" in page, "<bool>" in page) == (True, False)
