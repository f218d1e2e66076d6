"""Lock files: their format, and what a sync may do with a stranger's. Nothing is installed."""

import os
import tomllib

import pytest
import tomlkit
from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import made_of, mutated, seeded, with_a_value_replaced

from plughost import Application, PluginError
from plughost._engine.host import Home, Sync
from plughost._engine.updating.lock_file import Lock, read_lock, write_lock

odd = made_of(
    *"a \"'\\#=.\n\t\x1b\x7fé", st.characters(codec="utf-8", min_codepoint=1), most=3
).map("x{}".format)
package_names = st.sampled_from(["a", "b-c", "d9"])
versions = st.sampled_from(["1", "1.0rc1", "2!3.4+local"])
hashes = st.dictionaries(st.sampled_from(["sha256", "sha512"]), st.just("0f" * 32), min_size=1)
wheels = st.one_of(
    st.fixed_dictionaries({"path": odd.map("./{}.whl".format), "hashes": hashes}),
    st.fixed_dictionaries(
        {"url": st.just("https://index.test/a-1-py3-none-any.whl"), "hashes": hashes},
        optional={"name": st.just("a-1-py3-none-any.whl")},
    ),
)
packages = st.builds(
    dict.__or__,
    st.fixed_dictionaries(
        {"name": package_names, "version": versions},
        optional={"marker": st.sampled_from(["os_name == 'nt'", 'python_version >= "3"'])},
    ),
    st.fixed_dictionaries({"archive": wheels})
    | st.fixed_dictionaries({"wheels": st.lists(wheels, min_size=1, max_size=2)}),
)
environments = st.fixed_dictionaries(
    {
        "requirements": st.lists(st.sampled_from(["a", "b-c[x]>=1; os_name == 'nt'"]), max_size=2),
        "requires-python": st.sampled_from(["", ">=3.11"]),
        "packages": st.lists(packages, min_size=1, max_size=2),
    }
)
references = st.dictionaries(odd, st.fixed_dictionaries({"env": odd}), max_size=2)
plugins = st.fixed_dictionaries(
    {},
    optional={
        "distribution": package_names,
        "version": versions,
        "pinned": st.just(True),
        "hosts": st.lists(st.just("a.test"), max_size=1),
        "read": st.lists(odd, max_size=2),
        "mcp": st.fixed_dictionaries(
            {"command": st.lists(odd | st.fixed_dictionaries({"path": odd}), max_size=3)},
            optional={"env": references},
        ),
    },
)
locks = st.fixed_dictionaries(
    {
        "lock-format": st.just(1),
        "plugin": st.dictionaries(st.sampled_from(["a", "b.c", "D_e"]), plugins, max_size=2),
        "environment": st.dictionaries(package_names, environments, max_size=2),
    }
)


@seeded
@given(locks)
@example({"lock-format": 1, "plugin": {"a": {"mcp": {"command": ["\x1b"]}}}})
def test_a_lock_is_read_as_it_was_written(tmp_path, table):
    file, lock = tmp_path / "lock.toml", Lock.model_validate(table)
    write_lock(file, lock, "A comment.")
    text = file.read_bytes()

    assert read_lock(file) == lock
    write_lock(file, read_lock(file), "A comment.")
    assert file.read_bytes() == text


SAMPLE = f"""\
lock-format = 1
[plugin.a]
distribution = "a"
version = "1.0"
grant = ["file_read"]
isolation = "sandbox"
read = ["./data"]
hosts = ["*.a.test:8080"]
[plugin.b]
pinned = true
tools = "{"0f" * 16}"
mcp = {{ command = ["run", {{ path = "./b.py" }}], env = {{ A = {{ file = "~/a" }} }} }}
[plugin.c]
mcp = {{ url = "https://c.test/mcp", headers = {{ A = ["Bearer ", {{ env = "A" }}] }} }}
[environment.a]
requirements = ["a>=1"]
requires-python = ">=3.11"
[[environment.a.packages]]
name = "a"
version = "1.0"
marker = "python_version >= '3'"
wheels = [
    {{ url = "https://index.test/a-1.0-py3-none-any.whl", hashes = {{ sha256 = "{"0f" * 32}" }} }},
    {{ path = "./a-1.0-py2-none-any.whl", hashes = {{ sha256 = "{"0f" * 32}" }} }},
]
"""
slips = made_of(*"[]{}\"'.,=#\n\\~*-/:@ 0aé", "\\u0000", "true", "\n=======\n", most=2)
wrong_values = st.recursive(
    st.booleans() | st.integers(-1, 2) | st.dates() | slips | slips.map("{}.whl".format),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["env", "file", "path", "url", "x"]), inner, max_size=1)
    ),
    max_leaves=2,
)
damaged = st.one_of(
    mutated(st.just(SAMPLE), slips),
    with_a_value_replaced(st.just(tomllib.loads(SAMPLE)), wrong_values).map(tomlkit.dumps),
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(
        Home, "installed", lambda *_, **__: []
    )  # a scan would take most of the time
    (tmp_path / "home").mkdir()
    return Home(Application()._identity, tmp_path / "home", with_project=False)


@seeded
@given(damaged)
@example(SAMPLE)
@example(SAMPLE.replace("lock-format = 1", "lock-format = 1\nplugins.enabled = true"))
def test_a_damaged_lock_is_read_whole_or_refused_and_its_review_writes_nothing(
    home, tmp_path, text
):
    (file := tmp_path / "lock.toml").write_bytes(text.encode())
    try:
        lock = read_lock(file)
        assert content(lock.as_table()) == content(tomllib.loads(text))
        assert all(section.title for section in Sync(home, file).review())
    except PluginError as error:
        assert error.hint  # noqa: PT017
        assert text != SAMPLE
    assert os.listdir(home.folders.config) == []


def content(value):
    """The values that are not empty, since a model leaves those out and respells some names."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return sorted(leaf for one in inner for leaf in content(one))
    return [] if value is False else [repr(value)]


def some_of(*items):
    return st.lists(st.sampled_from(items), unique=True, max_size=3)


MODES = ["none", "process", "sandbox"]
HOSTS = {
    "a.test": {"a:80", "a:443"},
    "A.test.:443": {"a:443"},
    "b.a.test": {"b:80", "b:443"},
    "*.a.test": {"b:80", "b:443", "c:80", "c:443"},
    "*.a.test:80": {"b:80", "c:80"},
    "b.a.test:22": {"b:22"},
}
"""Each entry, and the places that it opens."""
terms = st.fixed_dictionaries(
    {"mcp": st.fixed_dictionaries({"command": st.sampled_from([["run"], ["run", "--all"]])})},
    optional={
        "grant": some_of("file_read", "file_write", "network_access"),
        "isolation": st.sampled_from(MODES),
        "read": some_of("~/notes", "~/notes/old", "./data"),
        "write": some_of("~/notes", "./data"),
        "hosts": some_of(*HOSTS),
        "pass_env": some_of("REGION", "LANGUAGE"),
        "operations": some_of("a_get", "a_put"),
        "confirm": some_of("a_get", "a_put"),
    },
)
servers = st.dictionaries(st.sampled_from("ab"), terms, min_size=1)
gates = st.fixed_dictionaries(
    {"allow": some_of("a", "b")}, optional={"deny": some_of("b"), "enabled": st.booleans()}
)
not_for_a_lock = st.sampled_from([{}] * 6 + [{"timeout": 900}, {"config": {"k": 1}}])


def opened(hosts):
    """A sync may respell an entry, or keep only one of its ports."""
    known = HOSTS | {"a.test:443": {"a:443"}, "b.a.test:80": {"b:80"}}
    return {place for entry in hosts for place in known[entry]}


def powers(table, folder):
    """What a plugin's table gives, as the labels and lines of a review."""
    found = {(key, one) for key in ("grant", "pass_env") for one in table.get(key, ())}
    for key in ("read", "write"):
        paths = (folder / os.path.expanduser(one) for one in table.get(key, ()))
        found |= {(key, os.path.normpath(path)) for path in paths}
    return found | ({("runs", " ".join(table["mcp"]["command"]))} if table else set())


@seeded
@given(own=servers, gate=gates, locked=servers, extra=not_for_a_lock)
@example(
    own={"a": {"mcp": {"command": ["run"]}, "isolation": "sandbox", "hosts": [], "operations": []}},
    gate={"allow": ["a"], "enabled": False},
    locked={"a": {"mcp": {"command": ["run"]}, "write": ["./data"], "grant": ["file_write"]}},
    extra={},
)
def test_a_sync_keeps_the_users_limits_and_gives_only_what_its_review_showed(
    home, tmp_path, own, gate, locked, extra
):
    settings_file, file = home.folders.settings_file, tmp_path / "lock.toml"
    settings_file.write_text(text := tomlkit.dumps({"plugins": gate, "plugin": own}))
    tables = {name: table | extra for name, table in locked.items()}
    file.write_text(tomlkit.dumps({"lock-format": 1, "plugin": tables}))
    if extra and locked.keys() - gate.get("deny", []):
        with pytest.raises(PluginError, match="has no place in a lock file"):
            Sync(home, file)
        return

    sync = Sync(home, file)
    review = {one.title.split()[1]: one for one in sync.review() if not one.is_empty}
    assert settings_file.read_text() == text
    assert sync.has_changes == bool(review)
    sync.apply()

    after = tomllib.loads(settings_file.read_text("utf-8"))
    assert after["plugins"].get("deny") == gate.get("deny")
    assert after["plugins"].get("enabled") == gate.get("enabled", "plugins" in review or None)
    assert set(after["plugins"]["allow"]) - set(gate["allow"]) == {
        name for name, section in review.items() if section.title.startswith("Allow")
    }
    for name, new in after["plugin"].items():
        old, fields = own.get(name, {}), review[name].fields if name in review else {}
        if name in gate.get("deny", []) or name not in locked:
            assert (new, fields) == (old, {})
            continue
        shown = {
            (label, line.removeprefix("+ ").partition(", which leads to")[0])
            for label, lines in fields.items()
            for line in lines
            if line.startswith("+ ") or not old
        }
        gained = powers(new, settings_file.parent) - powers(old, settings_file.parent)
        assert gained <= shown & powers(locked[name], tmp_path)
        for limit in (old, locked[name]):
            assert MODES.index(new.get("isolation", "none")) >= MODES.index(
                limit.get("isolation", "none")
            )
            assert set(new.get("confirm", [])) >= set(limit.get("confirm", []))
            assert "hosts" not in limit or opened(new["hosts"]) <= opened(limit["hosts"])
            assert "operations" not in limit or set(new["operations"]) <= set(limit["operations"])
    assert not Sync(home, file).has_changes
