"""A refusal names what was refused, and the one command that grants it."""

import os
import shutil

import pytest

from support.sandboxes import EVERYTHING, boxed, command_in, failure, follow, refusal, value


@pytest.mark.parametrize(
    ("code", "option", "place"),
    [
        ("open('FILE').read()", "--read", "file"),
        ("os.listdir('FOLDER')", "--read", ""),
        ("open('FILE', 'a').close()", "--write", ""),
        ("open('FILE', 'r+').close()", "--write", ""),
        ("pathlib.Path('FOLDER/new').write_text('x')", "--write", ""),
        ("os.makedirs('FOLDER/new', exist_ok=True)", "--write", "new"),
        ("os.remove('FILE')", "--write", ""),
        ("os.rename('FILE', 'FOLDER/new')", "--write", ""),
        ("os.symlink('/', 'FOLDER/new')", "--write", ""),
        ("os.link('FILE', 'FOLDER/new')", "--write", ""),
        ("os.chmod('FILE', 0o600)", "--write", "file"),
        ("os.utime('FILE')", "--write", "file"),
        ("import shutil; shutil.copy2(__file__, 'FOLDER')", "--write", ""),
    ],
)
def test_the_command_in_the_hint_is_enough(world, outside, code, option, place):
    code = code.replace("FILE", str(outside / "file")).replace("FOLDER", str(outside))
    with boxed(world) as wb:
        hint = refusal(wb, code)
        assert command_in(hint)[-2:] == [option, str(outside / place)]
        follow(world, wb, hint)
        value(wb, code)


def test_a_link_into_a_write_path_is_a_refusal_and_not_another_device(world, outside):
    with boxed(world, grant=EVERYTHING, read=[str(outside)]) as wb:
        error = failure(wb, f"os.link('{outside}/file', tempfile.mktemp())")
    assert error.code == "not_permitted"
    assert command_in(error.hint)[-2:] == ["--write", str(outside)]


def test_a_stored_write_path_gives_no_reading_and_pillow_is_told_so(world, outside):
    save = f"from PIL import Image; Image.new('L', (1, 1)).save('{outside}/dot.png')"
    with boxed(world, grant=["file_write"], write=[str(outside)]) as wb:
        refusal(wb, f"open('{outside}/file')")
        hint = refusal(wb, save)
        assert command_in(hint)[-2:] == ["--read", str(outside)]
        follow(world, wb, hint)
        value(wb, save)


def test_a_program_outside_the_system_is_named(world, outside):
    program = shutil.copy(shutil.which("true"), outside / "true")
    with boxed(world) as wb:
        for wanted in (["--grant", "system_call"], ["--read", str(program)]):
            hint = refusal(wb, f"subprocess.call(['{program}'])")
            assert command_in(hint)[-2:] == wanted
            follow(world, wb, hint)
        assert value(wb, f"subprocess.call(['{program}'])") == 0


def test_when_a_library_or_a_program_hides_the_cause_the_hint_says_how_to_check(world, outside):
    with boxed(world, grant=EVERYTHING) as wb:
        for code in (
            f"import sqlite3; sqlite3.connect('{outside}/new.db')",
            f"subprocess.run(['cat', '{outside}/file'], check=True)",
        ):
            hint = failure(wb, code).hint
            assert "sandbox, which may be the cause" in hint
            assert "plugins show boxed" in hint
        code = f"subprocess.run(['cat', '{outside}/file'], check=True, capture_output=True)"
        assert f"--read {outside}/file\n" in failure(wb, code).hint


def test_a_guess_at_the_cause_keeps_the_plugins_own_hint_and_fields(world, outside):
    error = f"PluginError('{outside}/file: Permission denied', 'Own.', fields={{'path': 'shut'}})"
    with boxed(world, grant=EVERYTHING) as wb:
        answer = wb.call("attempt", code=f"from plughost import PluginError; raise {error}; 0")
    assert f"--read {outside}/file\nOwn." in answer.error.hint
    assert answer.meta["fields"] == {"path": "shut"}


@pytest.mark.parametrize("code", ["open('absent')", "1 / 0", "int('x')", "{}['key']"])
def test_a_plain_fault_is_not_laid_to_the_sandbox(world, code):
    with boxed(world) as wb:
        error = failure(wb, code)
    assert error.code == "plugin_error"
    assert error.hint == "If the input was right, report this to the plugin's author."


def test_a_file_that_the_user_may_not_read_either_gets_no_command(world, outside):
    (outside / "file").chmod(0)
    with boxed(world, grant=EVERYTHING, read=[str(outside)]) as wb:
        error = failure(wb, f"open('{outside}/file')")
    assert (error.code, "--read" in error.hint) == ("plugin_error", False)


def test_pass_env_passes_a_variable_but_no_token_and_no_secret_of_another(world, monkeypatch):
    names = ["REGION", "OWN_KEY", "OTHERS_KEY", "PLUGHOST_TOKEN"]
    for name in names:
        monkeypatch.setenv(name, f"{name.lower()} value")
    world.set("plugin.other.config.key", {"env": "OTHERS_KEY"})
    with boxed(
        world, pass_env=[*names[1:], "HOME", "UNSET"], config={"k": {"env": "OWN_KEY"}}
    ) as wb:
        follow(world, wb, failure(wb, "os.environ['REGION']").hint)
        assert value(wb, f"[name for name in {names} if name in os.environ]") == names[:2]
        assert value(wb, "os.environ['HOME']") != os.environ["HOME"]
    warnings = " ".join(world.cli("plugins", "doctor", "boxed").stdout.split())
    for name in ("OTHERS_KEY", "PLUGHOST_TOKEN", "HOME"):
        assert f"never passes {name}" in warnings
    assert "UNSET, which is not set" in warnings
