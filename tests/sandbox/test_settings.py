"""The commands and settings that shape a sandbox."""

import sys
import tomllib

import pytest

from plughost.testing import open_plugin
from support.functions import record_of
from support.sandboxes import ATTEMPT, boxed, follow, refusal, value


def test_allow_adds_hosts_to_several_plugins_or_to_none(world):
    for name in ("one", "two"):
        world.plugin(name, allow=False)
    allow = ["plugins", "allow", "one", "two", "--isolation", "sandbox", "--host", "A.test"]
    assert "a.test" in world.cli(*allow).stdout
    assert world.cli("plugins", "allow", "two", "--host", "*.b.test:8443").exit_code == 0
    before = world.settings_file.read_text()
    tables = tomllib.loads(before)["plugin"]
    assert [tables["one"]["hosts"], tables["two"]["hosts"]] == [
        ["a.test"],
        ["a.test", "*.b.test:8443"],
    ]
    assert tables["one"]["grant"] == ["network_access"]
    for arguments, cause in {
        "one absent --host c.test": "No installed package",
        "one --host https://c.test/v1": "Did you mean 'c.test'?",
        "one --host https://ann:s3cret@c.test": "Did you mean 'c.test'?",
        "one --host 10.0.0.0/8:": "not a host name",
        "one --isolation process --host c.test": "not in a sandbox",
    }.items():
        result = world.cli("plugins", "allow", *arguments.split())
        assert (result.exit_code, cause in result.stderr) == (1, True), result.text
        assert "s3cret" not in result.text
    assert world.settings_file.read_text() == before


def test_hosts_open_nothing_without_the_grant_and_doctor_says_so(world):
    with boxed(world, hosts=["127.0.0.1:9"]) as wb:
        assert "--grant network_access" in refusal(wb, "socket.socket()")
    assert "none of its hosts" in world.cli("plugins", "doctor", "boxed").stdout


def test_the_test_kit_takes_hosts_and_variables(world, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    world.plugin("boxed", ATTEMPT, allow=False)
    options = {"grant": ["network_access"], "hosts": ["a.test"], "pass_env": ["REGION"]}
    with open_plugin("boxed", isolation="sandbox", **options) as wb:
        assert value(wb, "os.environ['REGION']") == "north"
        assert (
            wb.call("attempt", code="socket.gethostbyname('b.test')").error.code == "not_permitted"
        )


@pytest.fixture
def program(world):
    """The folder of an application, first on the import path as its script's would be."""
    for file in ("main.py", "package/__init__.py", "spread/deep/tool.py", "data/table.csv"):
        (world.cwd / file).parent.mkdir(parents=True, exist_ok=True)
        (world.cwd / file).touch()
    sys.path.insert(0, str(world.cwd))
    return world.cwd


@pytest.mark.parametrize("place", ["out", "data", "out/json", "my-reports", ".cache/x"])
def test_an_output_folder_may_lie_beside_the_program(world, program, place):
    for _ in range(2):  # the second time, the folder exists
        with boxed(world, grant=["file_write"], write=[str(program / place)]) as wb:
            assert value(wb, f"pathlib.Path('{place}/report.txt').write_text('x')") == 1


def test_a_hint_offers_no_path_that_the_program_would_refuse(world, program):
    with boxed(world) as wb:
        follow(world, wb, refusal(wb, "open('report.txt', 'w')"))
        assert value(wb, "pathlib.Path('out/report.txt').write_text('x')") == 1


def test_doctor_says_that_localhost_needs_its_address(world):
    world.plugin("boxed", isolation="sandbox", grant=["network_access"], hosts=["localhost:81"])
    assert "allow boxed --host 127.0.0.1:81" in world.cli("plugins", "doctor").stdout
    world.set("plugin.boxed.hosts", ["localhost:81", "127.0.0.1:81"])
    assert "only if its address" not in world.cli("plugins", "doctor").stdout


@pytest.mark.parametrize(
    "place",
    [
        *(".", "..", "main.py", "main", "package", "package/static", "spread", "spread/new"),
        *("json", "winreg", "pydantic", "plughost", "__pycache__", "fake.dist-info", "new.py"),
    ],
)
def test_but_not_where_it_could_plant_code_that_is_imported(world, program, place):
    with boxed(world, grant=["file_write"], write=[str(program / place)]) as wb:
        assert "overlaps" in record_of(wb, "boxed").error
    assert not (program / "json").exists()


def test_nor_where_the_worker_looks_for_libraries_before_it_is_confined(
    world, outside, monkeypatch
):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(outside))
    with boxed(world, write=[str(outside)], pass_env=["LD_LIBRARY_PATH"]) as wb:
        assert "overlaps" in record_of(wb, "boxed").error


def test_a_second_leading_slash_does_not_hide_an_overlap(world, outside):
    (outside / "link").symlink_to(f"/{world.home}")
    for path in (f"/{world.home}", str(outside / "link")):
        for key in ("read", "write"):
            with boxed(world, grant=[f"file_{key}"], **{key: [path]}) as wb:
                assert "overlaps the host's own folder" in record_of(wb, "boxed").error
            world._home.unset(("plugin", "boxed", key))
