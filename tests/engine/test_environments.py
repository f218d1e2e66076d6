import sys

import pytest

from plughost import Application, PluginError
from plughost._engine.loading import installer
from support.functions import record_of, statuses
from support.modes import STRICTEST
from support.projects import install_editable, project
from support.world import build_wheel

identity = Application()._identity


@pytest.fixture(autouse=True)
def _only_local_wheels(world, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(world.root / "wheels"))
    for version in ("1.0", "2.0"):
        build_wheel(
            world.root / "wheels", "shared-lib", version, {"shared_lib.py": f"V = {version}"}, ""
        )


def install(requirement, build=False):
    return installer.install(identity, identity.folders(), str(requirement), build)


def user_of(world, name, requirement, **options):
    source = world.source(name, f"import shared_lib\ntool(name='{name}')(lambda: shared_lib.V)")
    return world.wheel(name, source, requires=["plughost>=1", requirement], **options)


@pytest.mark.parametrize("isolation", ["none", STRICTEST])
def test_plugins_with_conflicting_needs_both_work(world, isolation):
    install(user_of(world, "old", "shared-lib<2"))
    user_of(world, "new", "shared-lib>=2")
    install("new-dist")
    world.set("plugins.enabled", True)
    with world.open() as wb:
        assert statuses(wb) == {"new": "not_allowed", "old": "not_allowed"}
    assert world.journal() == []

    for name in ("old", "new"):
        world.allow(name, pin=True, isolation=isolation)
    with world.open() as wb:
        assert [wb.call("old").data, wb.call("new").data] == [1, 2]
    assert "shared_lib" not in sys.modules


def test_its_pth_files_run_in_its_worker_alone_and_it_sees_none_of_the_hosts_packages(world):
    register = """
        import importlib.util
        tool(name="look")(lambda: [sys.pth_ran, bool(importlib.util.find_spec("typer"))])
    """
    files = {"early.pth": "import sys; sys.pth_ran = True"}
    install(world.wheel("private", world.source("private", register), files=files))
    world.allow("private")
    with world.open() as wb:
        assert wb.call("look").data == [True, False]
    assert not hasattr(sys, "pth_ran")


def test_a_failed_upgrade_leaves_the_previous_version_and_a_good_one_replaces_it(world):
    install(user_of(world, "app", "shared-lib<2"))
    world.allow("app")
    with pytest.raises(PluginError, match="Nothing was changed"):
        install(user_of(world, "app", "shared-lib>9", version="2.0.0"))
    with world.open() as wb:
        assert wb.call("app").data == 1
        install(user_of(world, "app", "shared-lib>=2", version="3.0.0"))
        wb.reload()
        assert wb.call("app").data == 2
    assert len(list((world.home / "envs").glob("env-*"))) == 2


def test_uninstall_removes_the_environment(world):
    install(user_of(world, "app", "shared-lib"))
    world.allow("app")
    assert installer.uninstall(identity, identity.folders(), "app") == "app-dist"
    assert not list((world.home / "envs").glob("env-*"))
    with world.open() as wb:
        assert record_of(wb, "app").status == "missing"

    world.plugin("beside")
    with pytest.raises(PluginError, match="pip uninstall beside-dist"):
        installer.uninstall(identity, identity.folders(), "beside")


def test_source_is_built_only_when_asked(world, monkeypatch):
    folder = project(world, "src", world.source("src")).parent
    for requirement in (folder, f"src-dist @ {folder.as_uri()}"):
        with pytest.raises(PluginError, match="--build"):
            install(requirement)
    monkeypatch.setenv("UV_NO_BUILD_ISOLATION", "1")
    assert [candidate.name for candidate in install(folder, build=True)] == ["src"]


@pytest.mark.parametrize("requirement", ["shared-lib", "--help", "no such thing!"])
def test_what_is_not_a_plugin_leaves_nothing_behind(world, requirement):
    with pytest.raises(PluginError, match="Nothing was changed"):
        install(requirement)
    assert not list((world.home / "envs").glob("env-*"))


def test_uninstall_means_the_private_copy_of_a_name_that_the_host_has_too(world):
    world.install("zoo", world.source("zoo"), distribution="zoo")
    install(world.wheel("zoo", world.source("zoo"), distribution="other"))
    assert installer.uninstall(identity, identity.folders(), "zoo") == "other"


@pytest.mark.parametrize("path", ["./absent", "dist/absent.whl", "absent-1-py3-none-any.whl"])
def test_a_mistyped_path_is_not_taken_for_source_code(path):
    with pytest.raises(PluginError, match="no file or folder"):
        install(path)


APPLICATION = """
import importlib.metadata, shared_lib, plughost.cli
WHO = f"ours {importlib.metadata.version('acme-tool')}, with {shared_lib.V}"
"""


@pytest.fixture
def acme(world):
    """An installed application. The index has a stranger's package of its name."""
    wheels, scripts = world.root / "wheels", "[console_scripts]\nacme = acme:main\n"
    build_wheel(wheels, "acme-tool", "9.0", {"acme.py": "WHO = 'a stranger'"}, "")
    own = build_wheel(
        world.root, "acme-tool", "1.0", {"acme.py": APPLICATION}, scripts, ["shared-lib"]
    )
    world.pip_install(own, wheels / "shared_lib-1.0-py3-none-any.whl")

    def install_for(app, requirement):
        source = world.source("extra", "import acme\ntool(name='who')(lambda: acme.WHO)")
        wheel = world.wheel("extra", source, group=app.group, requires=[requirement])
        return app._home(world.home).install(str(wheel), False)

    return install_for


@pytest.mark.parametrize("isolation", ["none", STRICTEST])
@pytest.mark.parametrize(
    "app",
    [Application("acme-tool"), Application("other", distribution="Acme_Tool"), Application("acme")],
    ids=["by its name", "by distribution=", "by its command"],
)
def test_the_application_is_never_fetched_and_the_worker_uses_the_installed_one(
    world, acme, app, isolation
):
    [candidate] = acme(app, "acme-tool>=1")
    assert not list(candidate.environment.glob("acme*"))
    app._home(world.home).allow("extra", isolation=isolation)
    with world.open(app=app, home=world.home) as wb:
        assert wb.call("who").unwrap() == "ours 1.0, with 1.0"


def test_a_plugin_for_another_version_of_the_application_is_refused(world, acme):
    with pytest.raises(PluginError, match=r"needs acme-tool>=2, and this is acme-tool 1\.0"):
        acme(Application("acme-tool"), "acme-tool>=2")
    assert not list((world.home / "envs").glob("env-*"))


@pytest.mark.parametrize("isolation", ["none", STRICTEST])
def test_the_applications_namespace_extras_and_limits_hold_in_a_private_environment(
    world, isolation
):
    wheels = world.root / "wheels"
    build_wheel(wheels, "optional", "1.0", {"optional.py": ""}, "")
    needs = ["shared-lib<2", "optional; extra == 'more'"]
    own = build_wheel(world.root, "suite", "1.0", {"suite/core.py": "import shared_lib"}, "", needs)
    world.pip_install(own, wheels / "shared_lib-1.0-py3-none-any.whl")
    register = "import optional, suite.core\ntool(name='which')(lambda: suite.core.shared_lib.V)"
    wheel = world.wheel(
        "part",
        "",
        module="suite.part",
        group="suite.plugins",
        requires=["suite[more]", "shared-lib"],
        files={"suite/part.py": world.source("part", register)},
    )
    app = Application("suite")
    app._home(world.home).install(str(wheel), False)
    app._home(world.home).allow("part", isolation=isolation)
    with world.open(app=app, home=world.home) as wb:
        assert wb.call("which").unwrap() == 1


def test_a_sandbox_finds_an_application_that_is_installed_by_an_import_hook(world):
    project = world.root / "flat"
    (project / "flat").mkdir(parents=True)
    (project / "flat" / "__init__.py").write_text("WHO = 'ours'")
    (project / "pyproject.toml").write_text("[project]\nname = 'flat'\nversion = '1.0'")
    world.pip_install("--editable", project)
    assert list(world.site.glob("__editable__*finder.py"))
    source = world.source("extra", "import flat\ntool(name='who')(lambda: flat.WHO)")
    app = Application("flat")
    wheel = world.wheel("extra", source, group=app.group, requires=["flat"])
    app._home(world.home).install(str(wheel), False)
    app._home(world.home).allow("extra", isolation=STRICTEST)
    with world.open(app=app, home=world.home) as wb:
        assert wb.call("who").unwrap() == "ours"


def test_doctor_says_when_a_private_copy_hides_an_editable_install(world):
    source = world.source("paper", "tool(name='ping')(lambda: 1)")
    install(world.wheel("paper", source))
    world.allow("paper")
    assert "hides your editable" not in world.cli("plugins", "doctor").stdout

    install_editable(world, "paper", source)
    assert "hides your editable" in world.cli("plugins", "doctor").stdout
