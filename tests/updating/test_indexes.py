"""Only the user's own configuration says where a package comes from."""

import os

import pytest

from plughost._engine.loading.environments.indexes import users_indexes
from support.indexes import serving
from support.releases import current, environments, library, ok, release
from support.systems import WINDOWS

PUBLIC = "https://pypi.org/simple"


@pytest.fixture
def private(world):
    """It has app-dist 1.0. The index that uv uses has a stranger's 9.0."""
    with serving(world.root / "private", login="ada:hunter2hunter2") as private:
        wheel = release(world, "1.0")
        wheel.rename(private.folder / wheel.name)
        library(world, "1.0", "private")
        release(world, "9.0")
        private.secret_url = private.url.replace("//", "//ada:hunter2hunter2@")
        yield private


@pytest.fixture
def pip_conf(world, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", str(file := world.root / "pip.conf"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(world.root))
    # The machine's own files come first, and may have these.
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, str(world.root / "absent"))
    return file


def installed_version(world):
    return ok(world.cli("plugins", "install", "app-dist")).stdout.split()[3].rstrip(").")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.toml", "extra-index-url = [{!r}]"),
        (
            "pyproject.toml",
            "[tool.uv]\nextra-index-url = [{!r}]\n[tool.uv.workspace]\nmembers=['*']",
        ),
    ],
)
def test_settings_in_the_temporary_or_working_folder_do_not_count(
    world, private, monkeypatch, name, text
):
    (temporary := world.root / "tmp").mkdir()
    for folder in (temporary, world.cwd):
        (folder / name).write_text(text.format(private.secret_url))
    for variable in ("TMPDIR", "TMP", "TEMP"):
        monkeypatch.setenv(variable, str(temporary))

    assert (installed_version(world), private.requests) == ("9.0", [])


def test_the_users_own_uv_settings_count(world, private, monkeypatch):
    (folder := world.root / "config/uv").mkdir(parents=True)
    (folder / "uv.toml").write_text(f"[[index]]\nurl = {private.secret_url!r}")
    monkeypatch.setenv("APPDATA" if WINDOWS else "XDG_CONFIG_HOME", str(folder.parent))

    assert installed_version(world) == "1.0"


@pytest.mark.parametrize("section", ["global", "install"])
def test_pips_index_is_used(world, private, pip_conf, monkeypatch, section):
    monkeypatch.delenv("UV_INDEX_URL")
    pip_conf.write_text(f"\ufeff[{section}]\r\nindex_url = {private.secret_url}\r\n", "utf-8")

    assert installed_version(world) == "1.0"


def test_a_name_on_pips_extra_index_goes_to_no_other(world, index, private, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.secret_url)

    assert installed_version(world) == "1.0"
    refused = world.cli("plugins", "install", "app-dist==9.0")

    assert (refused.exit_code, index.requests) == (1, [])
    assert "hunter2" not in refused.text


def test_a_dependency_that_an_extra_index_has_too_old_comes_from_the_next(world, monkeypatch):
    library(world, "0.1", "mirror")
    release(world, "1.0", needs=["shared-lib>=1"])
    with serving(world.root / "mirror") as mirror:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", mirror.url)
        assert installed_version(world) == "1.0"

    assert (current(world) / "shared_lib-1.0.dist-info").exists()


def test_pips_folder_of_wheels_is_used_alone(world, index, private, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", os.path.relpath(private.folder))

    assert (installed_version(world), index.requests) == ("1.0", [])


def test_it_stops_if_pip_and_uv_disagree(world, index, private, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", private.secret_url)

    refused = world.cli("plugins", "install", "app-dist")

    assert f"pip is set to take packages from {private.url}, and uv from" in refused.stderr
    assert (refused.exit_code, index.requests, private.requests) == (1, [], [])


def test_it_stops_if_pips_settings_cannot_be_read(world, index, pip_conf):
    pip_conf.write_text("index-url = https://ada:hunter2hunter2@example.org/simple")

    refused = world.cli("plugins", "install", "app-dist")

    assert f"{pip_conf} cannot be read" in refused.stderr
    assert ("hunter2" in refused.text, index.requests) == (False, [])


@pytest.mark.parametrize(
    ("main", "extra", "expected"),
    [
        ("https://a.example/s", PUBLIC, {"UV_EXTRA_INDEX_URL": "https://a.example/s"}),
        (PUBLIC + "/", "https://a.example/s", {"UV_EXTRA_INDEX_URL": "https://a.example/s"}),
        (
            "https://a.example/s",
            "https://b.example/s",
            {"UV_EXTRA_INDEX_URL": "https://b.example/s", "UV_INDEX_URL": "https://a.example/s"},
        ),
    ],
)
def test_the_public_index_comes_last(monkeypatch, main, extra, expected):
    monkeypatch.delenv("UV_INDEX_URL")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("PIP_INDEX_URL", main)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra)

    assert users_indexes().variables == expected


@pytest.mark.parametrize("options", [[], ["--build"]])
def test_looking_further_for_a_dependency_never_takes_a_strangers_plugin(
    world, private, monkeypatch, options
):
    wheel = release(world, "1.0", needs=["shared-lib>=2"])
    wheel.replace(private.folder / wheel.name)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.secret_url)

    refused = world.cli("plugins", "install", "app-dist", *options)
    assert (refused.exit_code, environments(world)) == (1, [])
    library(world, "2.0")
    assert installed_version(world) == "1.0"


def test_looking_further_takes_the_newest_version_that_fits(world, monkeypatch):
    library(world, "0.1", "mirror")
    release(world, "1.0", needs=["shared-lib>=1"])
    release(world, "2.0", needs=["shared-lib>=2"])
    with serving(world.root / "mirror") as mirror:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", mirror.url)
        assert installed_version(world) == "1.0"


def test_an_index_that_uv_has_as_explicit_is_still_used_for_pip(world, private, monkeypatch):
    (file := world.root / "uv.toml").write_text(
        f"[[index]]\nname = 'acme'\nurl = {private.url!r}\nexplicit = true"
    )
    monkeypatch.setenv("UV_CONFIG_FILE", str(file))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.secret_url)

    assert installed_version(world) == "1.0"


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("PIP_EXTRA_INDEX_URL", "https://ada:hunter2[@example.org/simple"),
        ("PIP_EXTRA_INDEX_URL", '"https://ada:hunter2@example.org/simple"'),
        ("PIP_INDEX_URL", "https://ada:hunter2@example.org/simple  # ours"),
    ],
)
def test_a_url_that_is_not_valid_stops_it_and_is_not_shown(world, monkeypatch, variable, url):
    monkeypatch.setenv(variable, url)

    refused = world.cli("plugins", "install", "app-dist")

    assert "is not valid" in refused.stderr
    assert "hunter2" not in refused.text


def test_a_refused_login_says_where_a_password_belongs(world, private, monkeypatch):
    wheel = private.url.replace("simple", "files/app_dist-1.0-py3-none-any.whl")

    assert "~/.netrc" in world.cli("plugins", "install", wheel).stderr
