"""The command reference, which a hook of the site writes from the program's help."""

import html
import re
import runpy

import pytest
import typer

from plughost.cli import build
from support.world import REPOSITORY

HOOK = runpy.run_path(str(REPOSITORY / "docs" / "hooks" / "commands.py"))


def commands_under(command, words=()):
    yield " ".join(words) or "plughost", command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands_under(inner, (*words, name))


@pytest.fixture(scope="module")
def sections():
    source = (REPOSITORY / "docs" / "reference" / "commands.md").read_text(encoding="utf-8")
    parts = re.split(r"(?m)^##+ (.+)$", HOOK["on_page_markdown"](source))
    return dict(zip(parts[1::2], map(html.unescape, parts[2::2]), strict=True))


def test_every_command_has_a_section_with_its_usage_help_and_flags(sections):
    commands = dict(commands_under(typer.main.get_command(build())))
    assert {"call", "plugins allow", "settings set"} <= commands.keys() <= sections.keys()
    for name, command in commands.items():
        section = sections[name]
        assert f"{name} [OPTIONS]" in section
        assert command.help.splitlines()[0] in section
        for parameter in command.params:
            is_option = parameter.param_type_name == "option"
            [row] = [line for line in section.splitlines() if f"| {parameter.help}" in line]
            assert all(one in row for one in (parameter.opts if is_option else [parameter.metavar]))
            assert "None" not in row


def test_help_text_stays_text():
    text = "- <b>a</b> | *b* `c` [d](e) {: .f} &amp; __g__ \\ #"
    escaped = HOOK["escaped"](text)
    assert html.unescape(escaped) == text
    assert not re.search(r"^-|[<>|*`\[\]{}_\\&#]", re.sub(r"&#\d+;", "", escaped))
