"""`plugins new`: a complete package, written from the files in templates/."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from plughost._engine.base.identity import PACKAGE
from plughost._engine.base.packages import normalized
from plughost._engine.base.version import VERSION
from plughost._engine.base.wording import listed, sentences
from plughost.authoring._templates import render
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application
from plughost.sdk._exports import export_of

# The name starts each operation's name, and ends the distribution's, so it must suit both.
_NAME = re.compile(r"[A-Za-z]([A-Za-z0-9_-]{0,46}[A-Za-z0-9])?")
_BY_IMPORT_HOOK = """\
# On Windows, Python before 3.12.4 misreads a .pth file that names a folder outside ASCII.
dev-mode-exact = true
"""


def write_scaffold(
    app: Application, name: str, style: str, parent: Path, points: Sequence[str] = ()
) -> list[Path]:
    """Write a plugin that implements `points` into the folder `name`, and return its files."""
    if points and style != "function":
        known = listed(point.name for point in app.extension_points)
        raise PluginError(
            f"A class of the style {style!r} cannot implement an extension point.",
            sentences("Leave out --style.", known and f"The points of {app.name} are {known}."),
        )
    if not _NAME.fullmatch(name):
        raise PluginError(
            f"{name!r} cannot name a plugin.",
            "Use up to 48 letters, digits, _ and -, from a letter to a letter or digit, "
            "as in word_count.",
        )
    if name in (source.name for source in app.sources):
        raise PluginError(f"{app.name} has a built-in plugin {name!r}.", "Choose another name.")
    folder = parent / name
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PluginError(
            f"{folder} already exists, and was left as it is.", "Choose another name, or move it."
        )
    is_misread = sys.platform == "win32" and not str(folder.absolute()).isascii()
    style = "points" if points else style
    values = _values(app, name, style) | {"editable_mode": _BY_IMPORT_HOOK * is_misread}
    if points:
        from plughost.authoring._scaffold_points import point_values

        values |= point_values(app, name, points)
    values["usage"] = render(f"{style}/usage.sh", values).rstrip()
    contents = {
        "pyproject.toml": render("pyproject.toml", values),
        "README.md": render("README.md", values),
        f"src/{values['module']}/__init__.py": render(f"{style}/plugin.py", values),
        f"src/{values['module']}/py.typed": "",
        f"tests/test_{values['prefix']}.py": render(f"{style}/test.py", values),
    }
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return [folder / path for path in contents]


def _values(app: Application, name: str, style: str) -> dict[str, str]:
    # With the host's name in front, a plugin called "json" or "requests" shadows nothing.
    distribution = normalized(f"{app.name}-{name}")
    prefix = name.replace("-", "_")
    requirements = [*_application_requirement(app), f"{PACKAGE}>={VERSION}"]
    values = {
        "package": PACKAGE,
        "command": app.name,
        "group": json.dumps(app.group),
        "name": name,
        "prefix": prefix,
        "distribution": distribution,
        "module": distribution.replace("-", "_"),
        "dependencies": json.dumps(requirements + ["pydantic>=2"] * (style == "function")),
        "app_import": "",
        "app_option": "",
        "mypy_overrides": "",
    }
    if (app.name, app.group) != (PACKAGE, f"{PACKAGE}.plugins"):
        values |= {"app_import": f"{_import_of(app)}\n", "app_option": ", app=app"}
    return values


def _application_requirement(app: Application) -> list[str]:
    versions = app._home().application_versions().items()
    return [f"{name}>={version.partition('+')[0]}" for name, version in versions][:1]


def _import_of(app: Application) -> str:
    """Return code that defines `app` in a test: an import if possible, or else a stand-in."""
    if export := export_of(app):
        alias = "" if export[1] == "app" else " as app"
        return f"from {export[0]} import {export[1]}{alias}"
    stand_in = f"Application({json.dumps(app.name)}, group={json.dumps(app.group)})"
    return f"from {PACKAGE} import Application\n\napp = {stand_in}"
