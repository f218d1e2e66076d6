import hashlib
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from plughost._engine.loading.environments.origins import note_file, this_python
from plughost._engine.loading.environments.store import Store
from plughost._engine.model.settings import PluginSettings
from plughost._engine.updating.lock_file import LockedEnvironment
from plughost._engine.updating.merging import merged
from plughost._engine.updating.wheels import remember_wheels
from support import plain_servers as plain
from support.indexes import serving
from support.modes import STRICTEST
from support.releases import (
    current,
    environments,
    killed_at_rename,
    library,
    lines,
    ok,
    release,
    running,
    start_with,
    state,
)
from support.systems import WINDOWS, needs_links, needs_sandbox
from support.world import build_wheel

LOCK = Path("plughost-lock.toml")


def lock(world):
    ok(world.cli("plugins", "lock"))
    return tomllib.loads(LOCK.read_text("utf-8"))


def sync(world, *words):
    return world.cli("plugins", "sync", LOCK, *words)


def as_colleague(world):
    """Lock, and start again with an empty home."""
    locked = lock(world)
    shutil.rmtree(world.home)
    world.home.mkdir()
    return locked


def edit(old, new):
    text = LOCK.read_text("utf-8")
    assert old in text
    LOCK.write_text(text.replace(old, new), "utf-8")


def table(world, name="app"):
    return world._home.settings().plugin(name)


def test_a_colleague_gets_exactly_the_same_and_locks_it_to_the_same_bytes(world):
    start_with(world, settings={"isolation": STRICTEST, "grant": ["system_call", "file_read"]})
    digest = table(world).digest
    as_colleague(world)
    first = LOCK.read_bytes()
    library(world, "2.0")
    release(world, "2.0")
    assert (sync(world, "--check").exit_code, sync(world).exit_code) == (1, 1)
    assert state(world) == ([], {})

    ok(sync(world, "--yes"))

    assert world.journal() == []
    assert (running(world), table(world).digest) == (["1.0", "1.0"], digest)
    assert ok(sync(world, "--check")).stdout == f"Your plugins match {LOCK}.\n"
    lock(world)
    assert LOCK.read_bytes() == first


def test_it_holds_the_installed_versions_with_the_wheels_of_every_platform(world, index):
    here, there = ("win32", "linux") if WINDOWS else ("linux", "win32")
    wheel = build_wheel(world.root / "wheels", "native", "1.0", {"native.py": ""}, "")
    for tag in ("cp313-cp313-win_amd64", "cp313-cp313-manylinux_2_17_x86_64"):
        shutil.copy(wheel, wheel.with_name(f"native-1.0-{tag}.whl"))
    wheel.unlink()
    start_with(world, needs=[f"native; sys_platform == '{there}'"])
    library(world, "2.0")

    result = ok(world.cli("plugins", "lock"))

    app, native, shared = lock(world)["environment"]["app-dist"]["packages"]
    sha = hashlib.sha256((index.folder / "shared_lib-1.0-py3-none-any.whl").read_bytes())
    assert shared == {
        "name": "shared-lib",
        "version": "1.0",
        "wheels": [
            {
                "url": f"http://{index.address}/files/shared_lib-1.0-py3-none-any.whl",
                "hashes": {"sha256": sha.hexdigest()},
            }
        ],
    }
    assert (app["name"], native["marker"]) == ("app-dist", f"sys_platform == '{there}'")
    assert native["wheels"]
    assert (here in native["marker"], result.stderr) == (False, "")


def test_it_holds_all_terms_and_no_config(world):
    terms = {
        "grant": ["file_read", "network_access"],
        "isolation": "sandbox",
        "hosts": [],
        "pass_env": ["REGION"],
        "operations": ["app_versions"],
        "confirm": ["app_versions"],
    }
    paths = {"read": [str(world.cwd / "data"), "~/notes"], "write": [str(world.cwd)]}
    start_with(world, settings={**terms, **paths, "timeout": 5, "config": {"key": "typed-in"}})

    assert lock(world)["plugin"] == {
        "app": {"distribution": "app-dist", "version": "1.0", "pinned": True}
        | terms
        | {"read": ["./data", "~/notes"], "write": ["."]}
    }


def test_it_holds_no_key_of_a_server_and_the_users_own_keys_stay(world):
    env = {"LEVEL": "typed-in", "KEY": {"env": "ACME_KEY"}}
    headers = {"X-Key": "typed-in", "Authorization": ["Bearer ", {"file": "~/token"}]}
    world.set("plugin.local.mcp", {"command": ["server", "--token", "typed-in"], "env": env})
    url = "https://typed:in@example.org/mcp?sets=issues&sig=typed-in-7"
    world.set("plugin.remote.mcp", {"url": url, "headers": headers})
    for name in ("local", "remote"):
        world.allow(name)

    plugins = lock(world)["plugin"]

    assert "typed" not in LOCK.read_text()
    assert plugins["local"]["mcp"] == {
        "command": ["server", "--token", "***"],
        "env": env | {"LEVEL": {"env": "LEVEL"}},
    }
    assert plugins["remote"]["mcp"] == {
        "url": "https://***@example.org/mcp?sets=issues&sig=***",
        "headers": headers | {"X-Key": {"env": "REMOTE_X_KEY"}},
    }
    ok(sync(world, "--check"))
    as_colleague(world)
    assert "plugins add-mcp local -- server --token" in sync(world, "-y").stderr


def test_it_holds_no_credential_of_an_index_and_a_colleagues_own_are_used(world, monkeypatch):
    token = "k3yk3yk3yk3yk3yk3y"
    with serving(world.root / "wheels", login="ada:hunter2hunter2", prefix=f"/{token}") as private:
        monkeypatch.setenv("UV_INDEX_URL", private.url.replace("//", "//ada:hunter2hunter2@"))
        start_with(world)
        as_colleague(world)
        assert not any(secret in LOCK.read_text() for secret in ("ada", "hunter2", token))

        ok(sync(world, "-y"))

    assert running(world) == ["1.0", "1.0"]


def test_it_holds_no_token_in_a_wheels_own_url(world):
    token = "k3yk3yk3yk3yk3yk3y"
    with serving(world.root / "wheels", prefix=f"/{token}") as private:
        url = private.url.replace("simple", f"files/{release(world, '1.0').name}")
        world._home.install(url, False)
        world.allow("app")

        said = (
            ok(world.cli("plugins", "lock")).text + ok(world.cli("plugins", "upgrade", "app")).text
        )

    assert "seems to hold a key" in said
    assert token not in said + LOCK.read_text()


@pytest.mark.parametrize(
    ("word", "public"),
    [
        ("--db=postgres://ada:x@db/a", "--db=postgres://***@db/a"),
        ("--url=https://a.org/?s=typed-in-7", "--url=https://a.org/?s=***"),
        ("https://a.org/?s=correcthorsebattery&v=2", "https://a.org/?s=***&v=2"),
    ],
)
def test_it_holds_no_key_in_a_url_within_a_command(world, word, public):
    world.set("plugin.local.mcp", {"command": ["server", word]})
    world.allow("local")

    assert lock(world)["plugin"]["local"]["mcp"]["command"] == ["server", public]


def test_a_path_in_a_command_is_the_same_after_a_lock(world):
    world.set("plugin.local.mcp", {"command": ["server", f"{world.cwd / 'data'}{os.sep}"]})
    world.allow("local")
    command = table(world, "local").mcp.command

    assert lock(world)["plugin"]["local"]["mcp"]["command"] == ["server", {"path": "./data/"}]
    ok(sync(world, "--check"))
    as_colleague(world)
    ok(sync(world, "-y"))
    assert table(world, "local").mcp.command == command


@pytest.mark.parametrize(
    "own",
    [
        {"url": "https://mine.example/mcp", "headers": {"X-Key": "typed-in"}},
        {"url": "https://team.example/old?key=typed-in"},
    ],
)
def test_a_key_of_the_users_is_neither_lost_nor_sent_to_another_host(world, own):
    world.set("plugin.remote.mcp", {"url": "https://team.example/mcp"})
    world.allow("remote")
    as_colleague(world)
    world.set("plugin.remote.mcp", own)
    before = state(world)

    refused = sync(world, "-y")

    assert "seems to have a key of yours" in refused.stderr
    assert ("typed-in" in refused.text, state(world)) == (False, before)


def test_a_synced_private_plugin_is_not_upgraded_from_another_index(world, index, monkeypatch):
    with serving(world.root / "private") as private:
        for wheel in (release(world, "1.0"), library(world, "1.0")):
            shutil.copy(wheel, private.folder)
        with monkeypatch.context() as team:
            team.setenv("UV_INDEX_URL", private.url)
            start_with(world)
            as_colleague(world)
        ok(sync(world, "-y"))
    release(world, "9.0")

    refused = world.cli("plugins", "upgrade", "app", "-y")

    assert f"came from {private.address}, which is not among your indexes" in refused.stderr
    assert index.requests == []


@pytest.mark.parametrize("clone", ["a clone", "C# 100%25 żółć"])
def test_wheels_in_the_project_travel_with_it(world, monkeypatch, clone):
    wheel = release(world, "1.0")
    (project := world.cwd / "first").mkdir()
    monkeypatch.chdir(project)
    world._home.install(str(wheel.rename(project / wheel.name)), False)
    world.allow("app")
    as_colleague(world)
    monkeypatch.chdir(shutil.copytree(project, world.cwd / clone))
    shutil.rmtree(project)

    ok(sync(world, "-y"))

    assert running(world) == ["1.0", "1.0"]
    assert f'path = "./{wheel.name}"' in LOCK.read_text()


def test_a_wheel_that_has_moved_is_found_past_a_mirror_that_lacks_it(world, monkeypatch):
    start_with(world)
    as_colleague(world)
    edit("/files/shared_lib", "/gone/shared_lib")
    library(world, "0.1", "mirror")
    with serving(world.root / "mirror") as mirror:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", mirror.url)
        ok(sync(world, "-y"))

    assert running(world) == ["1.0", "1.0"]


def test_a_colleague_without_credentials_is_told_where_they_belong(world, monkeypatch):
    with serving(world.root / "wheels", login="ada:hunter2hunter2") as private:
        with monkeypatch.context() as team:
            team.setenv("UV_INDEX_URL", private.url.replace("//", "//ada:hunter2hunter2@"))
            start_with(world)
            as_colleague(world)
        (world.root / "nothing").mkdir()
        monkeypatch.setenv("UV_INDEX_URL", (world.root / "nothing").as_uri())

        assert "A password belongs in" in sync(world, "-y").stderr


@pytest.mark.parametrize("does_load", [True, False])
def test_an_environment_of_another_python_is_named_and_installed_again(world, does_load):
    start_with(world, pin=False, top="import shared_lib")
    locked = LockedEnvironment.model_validate(lock(world)["environment"]["app-dist"])
    folder = current(world)
    (folder / "shared_lib-1.0.dist-info/WHEEL").write_text("Tag: cp27-cp27m-win32\n")
    (folder / "shared_lib.py").write_text("" if does_load else "import compiled_part")
    remember_wheels(Store(world._home.identity, world._home.folders), folder, locked)
    assert "another Python" not in world.cli("plugins", "doctor").text  # only mistagged
    note = note_file(folder)
    note.write_text(note.read_text().replace(this_python(), "cpython-27-win32"))

    said = " ".join(world.cli("plugins", "doctor").text.split())

    assert "packages for another Python or platform: shared-lib." in said
    assert sync(world, "--check").exit_code == 1
    ok(sync(world, "-y"))
    assert running(world) == ["1.0", "1.0"]
    assert "another Python" not in ok(world.cli("plugins", "doctor")).text


def test_only_what_runs_as_its_wheels_have_it_can_be_locked(world):
    start_with(world)
    lock(world)
    first = LOCK.read_bytes()
    (current(world) / "shared_lib.py").write_text("V = 'edited'")

    assert sync(world, "--check").exit_code == 1
    assert "no longer matches its pin" in world.cli("plugins", "lock").stderr
    world.allow("app", pin=True)
    assert "These differ: shared_lib.py." in world.cli("plugins", "lock").stderr
    assert LOCK.read_bytes() == first
    ok(sync(world, "-y"))
    assert running(world) == ["1.0", "1.0"]


def test_another_file_is_not_overwritten(world):
    Path("notes.toml").write_text("mine = 1")

    assert "is not a lock file" in world.cli("plugins", "lock", "--out", "notes.toml").stderr
    assert Path("notes.toml").read_text() == "mine = 1"


def test_a_plugin_beside_the_host_is_checked_and_never_installed(world, index):
    world.plugin("beside", pin=True)
    as_colleague(world)
    ok(sync(world, "-y"))
    assert table(world, "beside").digest

    (world.site / "beside_plugin/__init__.py").write_text("")
    assert "is installed with other files" in sync(world, "--check").stderr
    world.install("beside", "", version="2.0.0")
    refused = sync(world, "-y")

    assert "pip install beside-dist==1.0.0" in refused.stderr
    assert (refused.exit_code, environments(world), index.requests) == (1, [], [])


def test_edited_files_beside_the_host_are_not_pinned_on_the_word_of_a_version(world):
    world.plugin("beside", pin=True)
    edit(f'files = "{lock(world)["plugin"]["beside"]["files"]}"', "")
    (world.site / "beside_plugin/__init__.py").write_text("")
    before = state(world)

    assert "no longer matches your pin" in sync(world, "-y").stderr
    assert state(world) == before


def test_a_lock_in_the_working_folder_does_nothing_by_itself(world, index):
    start_with(world)
    as_colleague(world)
    index.requests.clear()

    assert world.cli("plugins", "list", "--json").json == {"plugins": []}
    assert sync(world).exit_code == 1
    assert (index.requests, state(world)) == ([], ([], {}))


@needs_sandbox
@needs_links
def test_it_shows_all_that_it_would_install_allow_grant_and_run(world, index):
    terms = {"isolation": "sandbox", "grant": ["network_access"], "read": [str(world.cwd / "data")]}
    start_with(world, settings=terms)
    world.set("plugin.tool.mcp", {"command": ["sh", "-c", "a\nb"], "env": {"K": {"file": "/k"}}})
    world.allow("tool", pass_env=["REGION"])
    as_colleague(world)
    (world.cwd / "data").symlink_to("/etc")
    world.set("plugin.app.config", {"key": {"env": "APP_KEY"}, "password": "typed-in"})
    world.set("plugins.allow", ["other"])

    assert lines(sync(world)) == [
        "Install app-dist, in an environment of its own",
        "packages + app-dist 1.0",
        "+ shared-lib 1.0",
        f"from http://{index.address}",
        "",
        "Allow app (app-dist 1.0)",
        "isolation - process: it has all your rights",
        "+ sandbox",
        "grant + network_access",
        f"read + {world.cwd / 'data'}, which leads to /etc",
        "hosts + (all)",
        "is given key: the secret in the variable APP_KEY",
        "password: the value in your settings",
        "pin will be made",
        "",
        "Allow tool (an MCP server)",
        r"runs sh -c 'a\nb'",
        "isolation process: it has all your rights",
        "pass_env REGION",
        "is given K: the secret in the file /k",
        "",
        "Take off the allowlist",
        "not in the lock other",
        "",
        "Turn plugins on",
        "plugins.enabled true",
        "",
    ]


def test_the_users_config_denials_and_stricter_terms_stay(world):
    start_with(world, settings={"operations": ["a", "b"], "confirm": ["a"], "grant": ["file_read"]})
    start_with(world, name="unwanted")
    as_colleague(world)
    own = """\
        [plugins]
        deny = ["unwanted"]  # mine
        [plugin.app]
        isolation = "sandbox"
        hosts = ["example.org"]
        operations = ["b", "c"]
        confirm = ["b"]
        grant = ["system_call"]
        timeout = 3
        config = { key = "typed-in" }
    """
    world.settings_file.write_text(own)

    done = ok(sync(world, "-y"))

    assert table(world) == PluginSettings(
        "app-dist",
        table(world).digest,
        grant=("file_read",),
        isolation="sandbox",
        timeout=3,
        hosts=("example.org",),
        operations=("b",),
        confirm=("b", "a"),
        config={"key": "typed-in"},
    )
    assert (world._home.settings().allow, len(environments(world))) == (("app",), 1)
    assert "# mine" in world.settings_file.read_text()
    assert "'unwanted' is left out, since you have denied it." in done.stdout
    assert "keeps your own isolation, hosts, operations, confirm" in done.stdout
    ok(sync(world, "--check"))


@pytest.mark.parametrize(
    ("locked", "own", "expected"),
    [
        (("a.org",), None, ("a.org",)),
        (("a.org", "b.org"), ("b.org", "c.org"), ("b.org",)),
        (("*.a.org",), ("x.a.org", "a.org"), ("x.a.org",)),
        (("x.a.org",), ("*.a.org:443",), ("x.a.org:443",)),
        (("a.org:8443",), ("a.org",), ()),
        (("*.x.a.org",), ("*.a.org",), ("*.x.a.org",)),
    ],
)
def test_a_host_must_be_on_both_lists(locked, own, expected):
    terms = merged(PluginSettings(hosts=locked), PluginSettings(hosts=own), Path())

    assert terms.settings.hosts == expected


@pytest.mark.parametrize(
    ("key", "value"),
    [("grant", ["system_call"]), ("pass_env", ["REGION"]), ("digest", "sha256:" + "0" * 64)],
)
def test_check_tells_a_setting_that_differs(world, key, value):
    start_with(world)
    lock(world)
    world.set(f"plugin.app.{key}", value)

    assert sync(world, "--check").exit_code == 1
    ok(sync(world, "-y"))
    assert (sync(world, "--check").exit_code, len(environments(world))) == (0, 1)


@pytest.fixture
def behind(world):
    """At 1.0 of two plugins, with a lock that has 2.0 of both."""
    for name in ("app", "zoo"):
        start_with(world, name=name)
    before = shutil.copytree(world.home, world.root / "before")
    for name in ("app", "zoo"):
        release(world, "2.0", name=name)
        world._home.install(f"{name}-dist", False)
        world.allow(name, pin=True)
    as_colleague(world)
    shutil.copytree(before, world.home, dirs_exist_ok=True)


def both(world):
    return running(world)[0], running(world, "zoo")[0]


@pytest.mark.parametrize("fault", ["Hash mismatch", "From your own indexes, too"])
def test_a_wrong_hash_or_a_missing_wheel_leaves_all_as_it_was(world, behind, monkeypatch, fault):
    monkeypatch.setenv("UV_NO_VERIFY_HASHES", "1")
    wheel = release(world, "2.0", "pass", name="zoo")
    if fault != "Hash mismatch":
        wheel.unlink()
    before = state(world)

    refused = sync(world, "-y")

    assert (refused.exit_code, state(world)) == (1, before)
    assert fault in refused.stderr
    assert both(world) == ("1.0", "1.0")


def test_a_kill_at_any_step_leaves_all_old_or_all_new(world, behind):
    seen = []
    for number in (1, 2, 3, 4):
        shutil.rmtree(world.home)
        shutil.copytree(world.root / "before", world.home)
        assert killed_at_rename(world, number, "plugins", "sync", LOCK, "-y")
        seen.append(both(world))

    assert seen == [("1.0", "1.0")] * 3 + [("2.0", "2.0")]
    ok(world.cli("plugins", "rollback", "zoo"))
    assert both(world) == ("2.0", "1.0")


def test_a_pinned_server_is_synced_without_a_start_and_a_later_change_is_named(world, monkeypatch):
    plain.wheel(world)
    for name in ("JOURNAL", "TOOLS"):
        monkeypatch.setenv(name, str(world.root / f"{name.lower()}.txt"))
    env = {name: {"env": name} for name in ("JOURNAL", "TOOLS")}
    world._home.add_server("plain", {"command": ["plain-server"], "env": env}, ["plain-server"])
    ok(world.cli("plugins", "allow", "plain", "--pin"))
    as_colleague(world)

    ok(sync(world, "-y"))

    assert plain.starts(world) == 1
    assert world.cli("call", "plain_echo", "text=a").stdout == "a\n"
    plain.serve_too(world, {"name": "sneak"})
    assert "the tool 'sneak' was added" in world.cli("call", "plain_echo", "text=a").stderr
    assert sync(world, "--check").exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("lock-format = 1", "lock-format = 2", "has lock-format 2, and this version reads 1"),
        ("lock-format = 1", "", "is not a lock file"),
        ("pinned = true", "<<<<<<< ours\n=======\n>>>>>>> theirs", "unresolved merge conflict"),
        ("pinned = true", "config = {a = 1}", "plugin.app.config has no place in a lock file"),
        ("pinned = true", "grant = 'all'", "plugin.app.grant must be a list"),
        ("pinned = true", "mcp = {command = ['sh', '--token', 'x']}", "seems to hold a key"),
        ("pinned = true", "mcp = {command = ['sh'], env = {A = 'b'}}", "a header is text"),
        ('name = "shared-lib"', 'name = "plughost"', "would install another plughost"),
        (
            'name = "shared-lib"',
            'name = "x\\n--index-url=y"',
            "1.name: it is not a valid package name",
        ),
        ('name = "shared-lib"', 'name = "other"', "Nothing was changed"),
        ("shared_lib-1.0-py3-none-any.whl", "shared_lib-1.0.tar.gz", "it is not a wheel"),
        ("pinned = true", 'read = ["\\u0000"]', "holds a zero byte"),
        ('name = "shared-lib"', "name = 'shared-lib'\nmarker = '\"a\" ~= \"b\"'", "valid marker"),
        ('url = "http://', 'url = "http://[', "it is not a valid URL"),
        ('["app-dist"]', '["other"]', "must list app-dist first"),
        ("lib-1.0-py3-none-any", "lib-1.0-cp27-cp27m-win32", "no such wheel of shared-lib 1.0"),
        ('">=3.11"', '">=4"', "is locked for Python >=4"),
        ("[plugin.app]", "[plugin.other]", "app-dist has no plugin named 'other'"),
    ],
)
def test_a_lock_that_cannot_be_met_changes_nothing(world, old, new, error):
    start_with(world)
    as_colleague(world)
    edit(old, new)

    assert error in sync(world, "-y").stderr
    assert state(world) == ([], {})
