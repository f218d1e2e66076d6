"""A plugin's source folder, read from its pyproject.toml. Nothing here runs its code."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plughost._engine.base.packages import find_module
from plughost._engine.base.toml_keys import why_not_toml
from plughost._engine.base.wording import listed, sentences
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PLUGIN_NAME

MAX_FILE_BYTES = 16 * 1024 * 1024
_DISTRIBUTION = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,200}[A-Za-z0-9])?")
_TARGET = re.compile(r"(?P<target>\w+(\.\w+)*( *: *\w+(\.\w+)*)?) *(\[.*\])?")


@dataclass(frozen=True)
class Project:
    folder: Path
    distribution: str
    version: str | None
    """None if the build backend works it out."""
    targets: dict[str, str]

    def import_root(self, plugin: str) -> Path:
        """Return the folder that the plugin's top-level module is imported from."""
        package = re.split("[.:]", self.targets[plugin])[0]
        others = sorted(child for child in self.folder.iterdir() if child.name.isidentifier())
        roots = [self.folder / "src", self.folder, *others]
        found = [(root, spec) for root in roots if (spec := find_module(package, [str(root)]))]
        if not found:
            raise PluginError(
                f"The entry point {plugin!r} names the module {package!r}, "
                f"which is not in {self.folder}.",
                f"Put it in src/{package}/, or correct the entry point in pyproject.toml.",
            )
        # Any folder of the right name counts as a namespace package, so a real one goes first.
        return min(found, key=lambda place: place[1].origin is None)[0]


def read_project(path: Path, group: str) -> Project:
    file = (path if path.name == "pyproject.toml" else path / "pyproject.toml").absolute()
    if not file.is_file():
        raise PluginError(
            f"There is no pyproject.toml in {file.parent}.",
            "Give the folder of a plugin's source, whose pyproject.toml declares its entry point.",
        )
    try:
        document = tomllib.loads(read_limited(file).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise PluginError(f"{file} is not UTF-8.", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise PluginError(f"{file} is {why_not_toml(error)}", "Fix it in an editor.") from None

    poetry = _table(document, "tool", "poetry")
    project = poetry | _table(document, "project")
    groups = _table(poetry, "plugins") | _table(project, "entry-points")
    if not (entries := _table(groups, group)):
        raise PluginError(
            f"{file} declares no entry point in the group {group!r}.",
            sentences(
                f"It has only {listed(map(repr, groups))}." if groups else None,
                f'Add a table [project.entry-points."{group}"] with NAME = "module:Class".',
            ),
        )
    name, version = project.get("name"), project.get("version")
    if not isinstance(name, str) or not _DISTRIBUTION.fullmatch(name):
        raise PluginError(f"{file} has no valid project name.", "Set name under [project].")
    targets = {plugin: _target(file, plugin, value) for plugin, value in entries.items()}
    return Project(file.parent, name, version if isinstance(version, str) else None, targets)


def read_limited(file: Path) -> bytes:
    with file.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise PluginError(f"{file} is larger than {MAX_FILE_BYTES} bytes.", "Check the path.")
    return content


def _table(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _target(file: Path, plugin: str, value: object) -> str:
    match = _TARGET.fullmatch(value.strip()) if isinstance(value, str) else None
    if not match or not PLUGIN_NAME.fullmatch(plugin):
        raise PluginError(
            f"The entry point {plugin!r} in {file} is not valid.",
            f'Write NAME = "module:Class", where NAME matches {PLUGIN_NAME.pattern}.',
        )
    return match["target"].replace(" ", "")
