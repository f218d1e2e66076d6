"""`plugins import-mcp`, which starts and contacts no server."""

import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import made_of, mutated, seeded, with_a_value_replaced
from typer.testing import CliRunner

from plughost import Application, cli
from plughost._engine.base.secrets import Secrets
from plughost._engine.discovery.servers import resolved_values
from plughost._engine.host import Home

SECRET = "hunter2word"
"""It does not look like a key, so only its place in the file can keep it from being printed."""
OUTER = "from-outside"
BEFORE = '# Mine.\n[plugins]\nallow = ["mine"]\n\n[plugin.mine.mcp]\ncommand = ["run"]\n'


@pytest.fixture
def import_file(tmp_path, monkeypatch):
    """Import into a home that has one server. Return the command's result and the new servers."""
    monkeypatch.setenv("OUTER", OUTER)
    monkeypatch.setattr(
        Home, "installed", lambda *_, **__: []
    )  # a scan would take most of the time
    monkeypatch.chdir(tmp_path)
    program = cli.build()
    home, file = Home(Application()._identity), tmp_path / ".vscode" / "mcp.json"
    for folder in (home.folders.config, file.parent):
        folder.mkdir()

    def run(text):
        file.write_bytes(text.encode())
        home.folders.settings_file.write_bytes(BEFORE.encode())
        words = ["plugins", "import-mcp", str(file)]
        result = CliRunner().invoke(program, words, catch_exceptions=False)

        settings, saved = home.settings(), home.folders.settings_file.read_text("utf-8")
        servers = {name: one.mcp for name, one in settings.plugins.items() if name != "mine"}
        assert list(servers) == re.findall(r"(?m)^Added (\S+)\.$", result.stdout)
        assert saved.startswith(BEFORE) if servers else saved == BEFORE
        assert settings.allow == ("mine",)
        assert OUTER not in saved + result.output
        assert result.exit_code == 0 or re.search(r"(?m)^(Error|Skipped .*): \S", result.output)
        return result, servers

    return run


# Each is what the file says, and what the client would make of it.
literals = made_of(
    *"a \"'\\#=,%é😀\n\t\x7f", "//", "/*", "*/", ",]", ", }", "\xa0", SECRET, most=3
).map(lambda text: (f"x{text}",) * 2)
fixed = st.sampled_from([("${userHome}", str(Path.home())), ("${pathSeparator}", os.sep)])
references = st.sampled_from([("${env:OUTER}", OUTER), ("${OUTER}", OUTER)])
scalars = st.sampled_from([(8080, "8080"), (1.5, "1.5"), (True, "true"), ("", "")])


def joined(parts):
    pairs = st.lists(parts, min_size=1, max_size=3)
    return pairs.map(lambda some: tuple(map("".join, zip(*some, strict=True)))) | scalars


@st.composite
def servers(draw):
    """An entry of the file, and the words and values that it means."""
    names = st.sampled_from(["API_KEY", "env", "file", "a.b", "X-Team"])
    values = draw(st.dictionaries(names, joined(literals | fixed | references), max_size=3))
    written, meant = ({name: pair[side] for name, pair in values.items()} for side in (0, 1))
    if draw(st.booleans()):
        url = "https://" + draw(
            st.sampled_from(
                ["a.test/mcp", f"me:{SECRET}@a.test:8443", f"a.test/{SECRET}?k={SECRET}"]
            )
        )
        kind = draw(st.sampled_from([{}, {"type": "http"}, {"transport": "streamable-http"}]))
        key = draw(st.sampled_from(["url", "serverUrl"]))
        return {key: url, "headers": written, **kind}, ([url], meant)
    program = draw(st.sampled_from(["run", "npx", "uvx"]))
    arguments = draw(st.lists(joined(literals | fixed), max_size=3))
    body = {"command": program, "args": [one for one, _ in arguments], "env": written}
    return body, ([program, *(one for _, one in arguments)], meant)


@st.composite
def saved(draw, document):
    """As an editor may save it, with comments, trailing commas, a byte-order mark or CRLF."""
    text = json.dumps(document, indent=1, ensure_ascii=draw(st.booleans()))
    if draw(st.booleans()):
        text = re.sub(r"\n(?= *[\]}])", ",\n", text)
    ending = draw(st.sampled_from(["\n", "\r\n", ' // a "note\n', " /* }, // */ ", ""]))
    return draw(st.sampled_from(["", "\ufeff"])) + text.replace("\n", ending)


NAMES = {"a": "a", "My Server": "My-Server", "b.c": "b.c", "größe/2": "gro-e-2"}
sections = st.sampled_from(["mcpServers", "servers", "mcp.servers"])


@seeded
@given(st.dictionaries(st.sampled_from(list(NAMES)), servers(), min_size=1, max_size=2), st.data())
def test_an_imported_server_means_what_it_meant_to_the_client(import_file, tmp_path, entries, data):
    document = {data.draw(sections): {name: body for name, (body, _) in entries.items()}}

    result, added = import_file(data.draw(saved(document)))

    assert result.exit_code == 0
    assert SECRET not in result.output
    assert {
        name: (list(server.words), resolved_values(server, tmp_path, Secrets()))
        for name, server in added.items()
    } == {NAMES[name]: meant for name, (_, meant) in entries.items()}


SAMPLE = {
    "a": {"command": "npx", "args": ["-y", "a"], "env": {"API_KEY": SECRET, "B": "${env:OUTER}"}},
    "b": {"type": "http", "url": "https://b.test/mcp", "headers": {"Authorization": SECRET}},
    "c": {"command": "run ./c.py", "cwd": "${workspaceFolder}", "disabled": False},
}
slips = made_of(
    *"[]{}\"',:=\\/~ \n\0\x1bé", "${", "${input:a}", "../", "//", "/*", "\\ud800", "http://", most=3
)
wrong_values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | slips | slips.map(f"run {{}} {SECRET}".format),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(slips, inner, max_size=2),
    max_leaves=3,
)


@seeded
@given(with_a_value_replaced(st.just(SAMPLE), wrong_values))
@example(SAMPLE | {"a": {"command": "run", "env": {"\ud800": "x"}}})
def test_a_wrong_value_costs_only_its_own_server_and_no_secret_is_printed(import_file, entries):
    result, added = import_file(json.dumps({"servers": entries}))

    assert SECRET not in result.output
    assert added.keys() >= {name for name in SAMPLE if entries[name] == SAMPLE[name]}
    assert all(f"Skipped {name!r}: " in result.stdout for name in SAMPLE.keys() - added)


@seeded
@given(mutated(saved({"servers": SAMPLE}), slips))
def test_a_damaged_file_adds_whole_servers_or_is_refused_and_no_secret_is_printed(
    import_file, text
):
    result, added = import_file(text)

    assert SECRET not in result.output
    assert all(server.words for server in added.values())
