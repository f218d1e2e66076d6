import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

from support.modes import STRICTEST
from support.overlay import Overlay
from support.world import REPOSITORY, build_wheel

EXAMPLE = REPOSITORY / "examples" / "hosts" / "mdvet"

GUIDE = """\
---
title: a: b
---
# Guide\x20

A line break,\x20\x20
[here](#guide), [there](other%20page.md#café-2), [web](https://example.com/gone),
[gone](gone.md), [lost](other%20page.md#tea) and ![built](build/chart.png).

```yaml
kept: !Ref as it is\x20
```
The end."""

UNRULY = """
    from mdvet import Finding, fix, lint
    from plughost import PluginManifest

    manifest = PluginManifest(name="unruly", version="1.0.0")

    def register(api):
        @api.registry.implements(lint)
        def find(text: str):
            assert "raise" not in text, "it gave up"
            return [Finding(line=1, message="[red]a[/red]\\x1b[2K\\nb.md:1: forged")]

        api.registry.implements(fix, priority=1)(lambda text: 1 / 0)
"""


@pytest.fixture(scope="module")
def overlay(tmp_path_factory):
    overlay = Overlay(tmp_path_factory.mktemp("environment"))
    overlay.install(EXAMPLE / "app", EXAMPLE / "tidy", EXAMPLE / "links")
    return overlay


@pytest.fixture
def mdvet(world, overlay):
    variables = overlay.variables | {
        "MDVET_HOME": str(world.root / "mdvet-home"),
        "PYTHONPATH": str(world.site),
        "UV_FIND_LINKS": str(world.root / "wheels"),
        "UV_NO_CACHE": "1",
        "UV_NO_INDEX": "1",
    }
    return lambda *arguments: world.run([overlay.bin / "mdvet", *arguments], env=variables)


@pytest.fixture
def yaml_wheel(world):
    """The plugin's wheel, beside one of the installed PyYAML without its optional C part."""
    wheels, pyyaml = world.root / "wheels", distribution("pyyaml")
    modules = {str(file): file.read_text() for file in pyyaml.files if file.suffix == ".py"}
    build_wheel(wheels, "pyyaml", pyyaml.version, modules, "")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", wheels]
    subprocess.run(build, cwd=EXAMPLE / "yaml", check=True, capture_output=True)
    return next(wheels.glob("mdvet_yaml-*.whl"))


def test_three_plugins_in_three_places_check_and_fix_a_file(mdvet, world, yaml_wheel):
    guide = Path("guide.md")
    guide.write_text(GUIDE, encoding="utf-8-sig", newline="\r\n")
    Path("other page.md").write_text("# Café `2`\n", encoding="utf-8")
    assert "No plugin checks anything" in mdvet("check", guide).stderr

    installed = mdvet("plugins", "install", yaml_wheel)
    assert installed.exit_code == 0, installed.text
    brought = (world.root / "mdvet-home").rglob("*.dist-info")
    assert sorted(one.name.partition("-")[0] for one in brought) == ["mdvet_yaml", "pyyaml"]
    mdvet("plugins", "allow", "tidy", "yaml")
    mdvet("plugins", "allow", "links", "--isolation", STRICTEST)
    ungranted = mdvet("check", guide)
    assert ungranted.exit_code == 2
    assert "mdvet plugins allow links --grant follow_links" in ungranted.stderr

    mdvet("plugins", "allow", "links", "--grant", "follow_links")
    found = mdvet("check", guide, "other page.md")
    assert (found.exit_code, found.stderr) == (1, "")
    assert found.stdout.splitlines() == [
        "guide.md:2: Invalid YAML: mapping values are not allowed here. [yaml]",
        "guide.md:4: Trailing whitespace. [tidy]",
        "guide.md:8: Link to build/chart.png: There is no such file. [links]",
        "guide.md:8: Link to gone.md: There is no such file. [links]",
        "guide.md:8: Link to other page.md#tea: There is no such heading. [links]",
        "guide.md:13: No newline at the end. [tidy]",
    ]

    ignored = mdvet("ignore-link", "--pattern", "build/*")
    assert ignored.exit_code == 0, ignored.text
    fixed = mdvet("check", "--fix", guide)
    assert [line.split(":")[1] for line in fixed.stdout.splitlines()] == [" Fixed.", "2", "8", "8"]
    tidied = GUIDE.replace("# Guide ", "# Guide") + "\n"
    assert guide.read_bytes() == tidied.replace("\n", "\r\n").encode("utf-8-sig")

    clean = mdvet("check", "--fix", "other page.md")
    assert (clean.exit_code, clean.text) == (0, "")


def test_the_service_tells_nothing_of_what_lies_outside_the_working_folder(mdvet, world):
    (world.cwd.parent / "private.md").write_text("# Private\n")
    Path("a.md").write_text("[there](../private.md)\n[not there](../absent.md)\n")
    mdvet("plugins", "allow", "links", "--isolation", STRICTEST, "--grant", "follow_links")

    assert mdvet("check", "a.md").stdout.count("It lies outside the working folder.") == 2


def test_a_file_that_cannot_be_read_is_named_and_the_rest_are_checked(mdvet):
    encodings = ["cp1252", "utf-16", "utf-16-le"]
    for encoding in encodings:
        Path(encoding).write_text("tea " if encoding == "utf-16-le" else "café ", encoding=encoding)
    Path("good.md").write_text("good \n")
    Path("empty.md").touch()
    mdvet("plugins", "allow", "tidy")

    result = mdvet("check", "--fix", *encodings, "absent.md", "empty.md", "good.md")

    assert (result.exit_code, result.stdout) == (2, "good.md: Fixed.\n")
    assert result.stderr.splitlines() == [
        *(f"{name}: It is not UTF-8 text. Save it as UTF-8." for name in encodings),
        "absent.md: It cannot be read: No such file or directory.",
    ]
    assert Path("cp1252").read_bytes() == b"caf\xe9 "


def test_a_plugins_text_is_printed_as_text_and_its_failures_are_reported(mdvet, world):
    world.install("unruly", UNRULY, group="mdvet.plugins")
    mdvet("plugins", "allow", "tidy", "unruly")
    Path("a.md").write_text("fine\n")
    Path("b.md").write_text("raise \n")

    printed = mdvet("check", "a.md").stdout
    assert printed == "a.md:1: [red]a[/red]\\x1b[2K\\nb.md:1: forged [unruly]\n"

    failed = mdvet("check", "--fix", "b.md")
    assert (failed.exit_code, failed.stdout) == (2, "b.md:1: Trailing whitespace. [tidy]\n")
    assert "ZeroDivisionError" in failed.stderr
    assert "it gave up" in failed.stderr
    assert Path("b.md").read_text() == "raise \n"


def test_a_plugin_that_never_loads_fails_the_check(mdvet, world):
    world.install("frail", "raise RuntimeError('it broke')", group="mdvet.plugins")
    mdvet("plugins", "allow", "tidy", "frail")
    Path("a.md").write_text("fine\n")

    result = mdvet("check", "a.md")

    assert result.exit_code == 2
    assert "it broke" in result.stderr
