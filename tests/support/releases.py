"""The plugin `app` in several releases, with its dependency `shared-lib`, on an index."""

import textwrap

import pytest

from support.indexes import only_loopback, serving
from support.world import build_wheel

VERSIONS = """
@tool(read_only=True)
def versions():
    '''Tell the versions.'''
    import shared_lib
    return [VERSION, shared_lib.V]
"""


@pytest.fixture
def index(world, monkeypatch):
    only_loopback(monkeypatch)
    with serving(world.root / "wheels") as index:
        monkeypatch.setenv("UV_INDEX_URL", index.url)
        library(world, "1.0")
        yield index


def library(world, version, folder="wheels", **files):
    files = {"shared_lib.py": f"V = {version!r}", **files}
    return build_wheel(world.root / folder, "shared-lib", version, files, "")


def release(world, version, register="", *, name="app", top="", manifest="", needs=(), **options):
    top = f"VERSION = {version!r}\n{textwrap.dedent(top)}"
    own = VERSIONS.replace("def versions", f"def {name}_versions")
    source = world.source(name, own + textwrap.dedent(register), top=top, manifest=manifest)
    requires = ["plughost", "shared-lib", *needs]
    return world.wheel(name, source, version=version, requires=requires, **options)


def ok(result):
    assert result.exit_code == 0, result.text
    return result


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def start_with(world, register="", *, name="app", pin=True, settings=None, **options):
    """Version 1.0, installed and allowed."""
    release(world, "1.0", register, name=name, **options)
    world._home.install(f"{name}-dist", False)
    world.allow(name, pin=pin, **(settings or {}))


def running(world, name="app"):
    """The versions of the plugin and of its dependency, or else why it does not run."""
    with world.open() as wb:
        answer = wb.call(f"{name}_versions")
        return answer.data if answer.ok else answer.error.message


def environments(world):
    return sorted(world.home.glob("envs/env-*"))


def current(world, name="app"):
    return next(one.environment for one in world._home.installed() if one.name == name)


def state(world):
    """All that a command which changes nothing must leave as it is."""
    files = [world.settings_file, *world.home.glob("envs/*.json")]
    return environments(world), {file: file.read_bytes() for file in files if file.exists()}


def killed_at_rename(world, number, *arguments):
    """Run a command, which dies just before it has renamed so many files. Say whether it did."""
    code = f"""
        import os, sys
        from plughost.cli import main
        replace, count = os.replace, 0
        def dying(source, target):
            global count
            if os.path.dirname(target) in {(str(world.home), str(world.home / "envs"))!r}:
                if (count := count + 1) == {number}:
                    os._exit(99)
            replace(source, target)
        os.replace = dying
        sys.argv[1:] = {[*map(str, arguments)]!r}
        main()
    """
    result = world.python(code)
    assert result.exit_code in (0, 99), result.text
    return result.exit_code == 99
