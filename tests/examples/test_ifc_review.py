import shutil

import pytest

from support.overlay import Overlay
from support.world import REPOSITORY

EXAMPLE = REPOSITORY / "examples" / "hosts" / "ifc_review"
TOWER = REPOSITORY / "examples" / "tower.ifc"


@pytest.fixture(scope="module")
def overlay(tmp_path_factory):
    overlay = Overlay(tmp_path_factory.mktemp("environment"))
    overlay.install(EXAMPLE / "app", EXAMPLE / "door_checks")
    return overlay


@pytest.fixture
def run(world, overlay):
    def run(program, *arguments):
        variables = overlay.variables | {"IFC_REVIEW_HOME": str(world.root / "review-home")}
        return world.run([overlay.bin / program, *arguments], env=variables)

    return run


def test_the_application_reads_a_model_with_no_plugin(run):
    assert run("ifc-review", "summary", TOWER).stdout.split()[:2] == ["8", "IfcWall"]

    doors = run(
        "ifc-review", "call", "model_elements", "ifc_type=IfcDoor", "--open", TOWER, "--json"
    )

    assert [door["name"] for door in doors.json["data"]] == ["Entrance door", "Balcony door"]


def test_the_plugin_reviews_a_model_once_it_is_allowed_and_granted(run):
    assert "No plugin offers a check" in run("ifc-review", "review", TOWER).stderr

    run("ifc-review", "plugins", "allow", "doors")
    refused = run("ifc-review", "review", TOWER)
    assert refused.exit_code == 1
    assert "ifc-review plugins allow doors --grant review_checks" in refused.stderr

    run("ifc-review", "plugins", "allow", "doors", "--grant", "review_checks")
    passed = run("ifc-review", "review", TOWER)
    assert (passed.exit_code, passed.stdout) == (0, "Checks run: 1. Issues: 0.\n")

    run("ifc-review", "settings", "set", "plugin.doors.config.min_width", "1.2")
    failed = run("ifc-review", "review", TOWER)
    assert failed.exit_code == 1
    assert "16$DhMREjKhxWmHuloIXno  'Entrance door' is 1 m wide, and needs 1.2 m." in failed.stdout


def test_widths_are_read_in_the_models_own_unit(run, world):
    model = world.cwd / "millimetres.ifc"
    text = TOWER.read_text().replace(".LENGTHUNIT.,$,", ".LENGTHUNIT.,.MILLI.,")
    model.write_text(text.replace("2.1,1.,", "2100.,800.,", 1).replace("2.1,1.,", "2100.,900.,"))
    run("ifc-review", "plugins", "allow", "doors", "--grant", "review_checks")

    lines = run("ifc-review", "review", model).stdout.splitlines()

    assert lines[0].endswith("'Entrance door' is 0.8 m wide, and needs 0.9 m.")
    assert lines[1] == "Checks run: 1. Issues: 1."


def test_a_file_that_is_no_model_is_refused_in_plain_words(run, world):
    (world.cwd / "notes.ifc").write_text("not a model")

    result = run("ifc-review", "summary", "notes.ifc")

    assert result.exit_code == 1
    assert "ifc-review cannot open" in result.stderr
    assert "Traceback" not in result.stderr


def test_an_author_gets_the_applications_own_scaffold_and_check(run, world):
    shutil.copytree(EXAMPLE / "door_checks", "door_checks")
    assert run("ifc-review", "plugins", "check", "door_checks", "--strict").exit_code == 0

    run("ifc-review", "plugins", "new", "stairs")

    assert '"ifc-review>=1.0.0"' in (world.cwd / "stairs/pyproject.toml").read_text()
    assert "from ifc_review import app" in (world.cwd / "stairs/tests/test_stairs.py").read_text()
    tests = run("pytest", "stairs")
    assert "3 passed" in tests.stdout, tests.text
