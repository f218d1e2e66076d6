"""Reading and editing the settings file."""

import tempfile
import tomllib
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import any_text, seeded, texts

from plughost import SettingsError
from plughost._engine.base.toml_keys import dotted, leaves, parse_value
from plughost._engine.settings.editing import editing
from plughost._engine.settings.keys import parse_key
from plughost._engine.settings.reading import settings_from, user_table

LAYOUTS = [
    "",
    "# note\n[plugins]\nallow = ['a'] # note\n\n[plugin.a]\ntimeout = 1\n[limits]\n",
    "plugin.a.timeout = 1 # note\nplugins.enabled = true\nplugin.b.grant = []\nplugins.allow = []",
    "plugin = { a = { config = { k = 1 } } } # note\r\nplugins = { allow = ['b', 'a'] }\r\n",
    "[plugin.a]\ntimeout = 1\n[plugins]\n[plugin.b.config] # x\nk = 1\n[plugin.a.config]\n",
    "[plugin]\na.timeout = 1\nb.timeout = 2\na.config.k = 3 # note\n",
]
names = st.sampled_from(["a", "b", "c.d", "é"])
edits = st.one_of(
    st.tuples(st.just(("plugins", "allow")), st.none() | st.lists(names, max_size=3)),
    st.tuples(
        st.tuples(st.just("plugin"), names, st.just("timeout")), st.none() | st.integers(1, 9)
    ),
    st.tuples(st.tuples(st.just("plugin"), names), st.none()),
    st.tuples(
        st.tuples(st.just("plugin"), names, st.just("config"), st.just("k") | texts),
        st.none() | texts | st.booleans() | st.dictionaries(texts, texts, min_size=1, max_size=2),
    ),
)


@seeded
@given(layout=st.sampled_from(LAYOUTS), changes=st.lists(edits, max_size=6))
@example(layout="", changes=[(("plugin", "a", "config", "\x7f"), True)])
def test_settings_edits_round_trip(layout, changes):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "settings.toml")).write_bytes(layout.encode())
        expected = {key: value for key, value in leaves(tomllib.loads(layout)) if value != {}}
        for key, value in changes:
            assert parse_key(dotted(key)) == key
            with editing(file) as draft:
                draft.unset(key) if value is None else draft.set(key, value)
            expected = {k: v for k, v in expected.items() if k[: len(key)] != key}
            expected |= {} if value is None else dict(leaves({key[-1]: value}, key[:-1]))
        saved = leaves(tomllib.loads(file.read_bytes().decode()))
        assert {key: value for key, value in saved if value != {}} == expected


toml_pieces = st.sampled_from(
    [
        "plugins",
        "plugin",
        "limits",
        "chat",
        "allow",
        "timeout",
        "config",
        "a",
        ".",
        "=",
        "[",
        "]",
        "{",
        "}",
        ",",
        "\n",
        "1",
        "-1",
        "nan",
        "true",
        '"x"',
        "''",
        "#",
    ]
)


@seeded
@given(st.lists(toml_pieces, max_size=14).map("".join) | any_text)
def test_any_settings_text_is_read_or_refused_with_a_message(text):
    parse_value(text)
    for read in (parse_key, lambda text: settings_from(user_table(text, Path("settings.toml")))):
        try:
            assert read(text)
        except SettingsError as error:
            assert error.message  # noqa: PT017
