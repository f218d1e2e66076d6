import shutil
from xml.etree import ElementTree

import pytest

from support.world import REPOSITORY

SUBMISSION = REPOSITORY / "examples/workflows/submission.toml"
AWKWARD = '<b a="1">&amp;]]> [red]é\x1b[2J\x00\ufffe'
NOISY = f"""
    @tool(read_only=True)
    def noisy_fail() -> None:
        print("chatter")
        return api.failure("bad<code>", {AWKWARD!r}, "Try less.")

    @tool(read_only=True)
    def noisy_key() -> str:
        return api.config["key"]
"""


@pytest.fixture
def tower(world):
    world.pip_install(REPOSITORY / "examples/plugins/company_checks")
    world.allow("company_checks")
    return shutil.copyfile(REPOSITORY / "examples/tower.ifc", world.cwd / "tower.ifc")


def test_the_example_passes_a_good_model_and_fails_a_bad_one(world, tower):
    good = world.cli("run", SUBMISSION, "--open", tower)
    assert good.exit_code == 0
    assert good.stdout.splitlines()[1].split()[:3] == ["status", "company_checks_status", "passed"]
    assert good.stdout.endswith("Submission checks: 4 passed\n")

    tower.write_bytes(tower.read_bytes().replace(b"(('IFC4'))", b"(('IFC2X3'))"))
    bad = world.cli("run", SUBMISSION, "--open", tower, "--json", "--junit", "reports/out.xml")
    assert bad.exit_code == 1
    assert bad.json["counts"] == {"passed": 3, "failed": 1, "error": 0, "skipped": 0}
    assert bad.json["steps"][3]["shown"] == "IFC2X3"
    suite = ElementTree.parse("reports/out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "1")
    assert suite.find("testcase[@name='schema']/failure").text.startswith("Export as IFC4")


def test_text_from_a_plugin_stays_text_and_secrets_stay_hidden(world, workflow):
    world.plugin("noisy", NOISY, config={"key": {"env": "NOISY_KEY"}})
    path = workflow("""
        steps.fail.call = "noisy_fail"
        steps.after = { call = "noisy_key", needs = "fail" }
        steps.key = { call = "noisy_key", expect = "data == 'other'" }
    """)
    result = world.cli("run", path, "--junit", "out.xml", env={"NOISY_KEY": "hunter2-hunter2"})

    assert result.exit_code == 1
    assert '<b a="1">&amp;]]> [red]é\\x1b[2J\\x00' in result.stdout
    assert "chatter" not in result.stdout
    assert "hunter2" not in result.text + (world.cwd / "out.xml").read_text(encoding="utf-8")
    fail, after, key = ElementTree.parse("out.xml").iter("testcase")
    assert fail.find("error").get("type") == "bad<code>"
    assert '<b a="1">&amp;]]> [red]é\\x1b[2J\\x00\\ufffe' in fail.find("error").text
    assert after.find("skipped").get("message") == "It needs fail, which did not pass."
    assert key.find("failure").text.startswith("Expected data == 'other', but data is")


def test_a_faulty_file_exits_1_and_replaces_an_old_junit_report(world, workflow):
    (world.cwd / "out.xml").write_text("<testsuites/>")
    result = world.cli("run", workflow("steps.a.call = 'absent'"), "--json", "--junit", "out.xml")
    assert result.exit_code == 1
    assert result.json["error"]["code"] == "invalid_workflow"
    assert "no operation named 'absent'" in ElementTree.parse("out.xml").find(".//error").text


def test_check_runs_no_step(world, workflow):
    world.plugin("quiet", "@tool(read_only=True)\ndef quiet_look() -> None: note('ran')")
    result = world.cli("run", workflow("steps.a.call = 'quiet_look'"), "--check", "--json")
    assert (result.exit_code, result.json) == (0, {"ok": True, "steps": ["a"]})
    assert "ran" not in world.journal()


def test_the_report_never_overwrites_the_workflow(world, workflow):
    path = workflow("steps.a.call = 'absent'")
    assert world.cli("run", path, "--junit", path.name).exit_code == 2
    assert path.read_text().startswith("version = 1")


def test_a_report_that_cannot_be_written_is_a_clear_failure(world, workflow):
    world.plugin("quiet", "@tool(read_only=True)\ndef quiet_look() -> None: pass")
    result = world.cli("run", workflow("steps.a.call = 'quiet_look'"), "--junit", ".", "--json")
    assert result.exit_code == 1
    assert result.json["error"]["message"].startswith("Cannot write .")
