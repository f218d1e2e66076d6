"""The sandbox needs no privileges. Where the suite runs as root, nothing else would show that."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import plughost
from support.world import World

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0,
    reason="only root on Linux can become another user, and the other files cover the rest",
)

NOBODY = 65534
SYSTEM_PYTHON = "/usr/bin/python3"

REGISTER = """
    @tool
    def own_user():
        return {"uid": os.geteuid()}

    @tool
    def read_file(path: str):
        return open(path).read()

    @tool
    def write_file(path: str):
        with open(path, "w") as file:
            return file.write("changed")

    @tool
    def connect(port: int):
        import socket
        socket.create_connection(("127.0.0.1", port)).close()

    @tool
    def run_program():
        import subprocess
        return subprocess.run(["/bin/true"]).returncode
"""

HOST = """
import json, sys
from plughost import Workbench

with Workbench.open() as wb:
    calls = json.loads(sys.argv[1])
    print(json.dumps({name: wb.invoke(name, calls[name]).to_dict() for name in calls}))
"""


def with_dependencies(name, extra=""):
    yield name
    for needed in map(Requirement, distribution(name).requires or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": extra}):
            yield from with_dependencies(needed.name)


def copy_plughost(packages):
    """The checkout and its environment may lie where only root can read."""
    shutil.copytree(Path(plughost.__file__).parent, packages / "plughost")
    for name in set(with_dependencies("plughost", "sandbox")):
        for file in distribution(name).files:
            if file.parts[0] != ".." and file.suffix != ".pth" and file.locate().exists():
                (packages / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), packages / file)


def as_nobody(command, world):
    variables = {
        "PATH": os.defpath,
        "HOME": str(world.cwd),
        "PLUGHOST_HOME": str(world.home),
        "PYTHONPATH": str(world.site),
    }
    return subprocess.run(
        command,
        user=NOBODY,
        group=NOBODY,
        extra_groups=[],
        cwd=world.cwd,
        env=variables,
        capture_output=True,
        text=True,
        timeout=200,
    )


def hand_over(world):
    for path in (world.root, *world.root.rglob("*")):
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)


@pytest.fixture
def world():
    """Not under `tmp_path`, which only its owner may enter."""
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder))
        copy_plughost(world.site)
        hand_over(world)
        yield world


@pytest.fixture
def python(world):
    """An interpreter of this minor version that the user can run."""
    fits = f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
    for candidate in filter(shutil.which, (sys.executable, SYSTEM_PYTHON)):
        try:
            if as_nobody([candidate, "-c", fits], world).returncode:
                continue
        except PermissionError:
            continue
        imported = as_nobody([candidate, "-c", "from plughost import Workbench"], world)
        if imported.returncode == 0:
            return candidate
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"uid {NOBODY} cannot import plughost with {candidate}:\n{imported.stderr}")
    pytest.skip(f"uid {NOBODY} can run no Python of this minor version")


def test_a_user_who_is_not_root_gets_the_same_sandbox(world, python):
    file = world.cwd / "private.txt"
    file.write_text("private")
    world.plugin("boxed", REGISTER, allow=False)
    hand_over(world)

    with socket.create_server(("127.0.0.1", 0)) as server:
        calls = {
            "own_user": {},
            "read_file": {"path": str(file)},
            "write_file": {"path": str(world.cwd / "new.txt")},
            "connect": {"port": server.getsockname()[1]},
            "run_program": {},
        }

        def answers(isolation):
            allow = ["plugins", "allow", "boxed", "--isolation", isolation]
            assert as_nobody([python, "-m", "plughost", *allow], world).returncode == 0
            done = as_nobody([python, "-c", HOST, json.dumps(calls)], world)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        boxed = answers("sandbox")
        assert list(world.cwd.iterdir()) == [file]
        unboxed = answers("process")

    assert boxed["own_user"]["data"] == {"uid": NOBODY}, boxed["own_user"]
    for name, grant in {
        "read_file": "file_read",
        "write_file": "file_write",
        "connect": "network_access",
        "run_program": "system_call",
    }.items():
        assert unboxed[name]["ok"], "the user alone may do it, so the refusal is the sandbox's"
        assert "PermissionError" in boxed[name]["error"]["message"]
        assert f"--grant {grant}" in boxed[name]["error"]["hint"]
