"""The name that a host goes by, and all that follows from it."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from plughost._engine.base.packages import normalized
from plughost._engine.base.shell import IS_POWERSHELL, command_line
from plughost._engine.base.toml_keys import Key, dotted
from plughost._engine.base.version import VERSION
from plughost.contract._paths import expand_home

if TYPE_CHECKING:
    import logging

PACKAGE = __name__.partition(".")[0]
_APPLICATION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


class OwnFolders(NamedTuple):
    """A plugin's `data_dir` and `cache_dir`."""

    data: str
    cache: str


@dataclass(frozen=True)
class Folders:
    """Where one application keeps its files."""

    config: Path
    cache: Path
    state: Path
    data: Path

    @property
    def settings_file(self) -> Path:
        return self.config / "settings.toml"

    @property
    def pins(self) -> Path:
        return self.config / "pins"

    @property
    def audit_file(self) -> Path:
        return self.state / "audit.jsonl"

    @property
    def environments(self) -> Path:
        return self.data / "envs"

    @property
    def of_plugins(self) -> tuple[Path, Path]:
        """Where the plugins' own folders lie: those for data, and those for caches."""
        return self.data / "plugin-data", self.cache / "plugin-cache"

    def of_plugin(self, distribution: str, name: str) -> OwnFolders:
        # Both are a stranger's text. Quoting leaves no slash, and no plus but this one.
        leaf = "+".join(quote(part, safe="") for part in (normalized(distribution), name))
        return OwnFolders(*(str(parent / leaf) for parent in self.of_plugins))


@dataclass(frozen=True)
class Identity:
    name: str = PACKAGE
    group: str = f"{PACKAGE}.plugins"
    own_version: str | None = None
    """The application's, if it gives one."""
    object_groups: Sequence[str] = ()
    distribution: str | None = None
    """The application's own package, if that has another name."""

    def __post_init__(self) -> None:
        if not _APPLICATION_NAME.fullmatch(self.name):
            raise ValueError(
                f"The application name {self.name!r} must match {_APPLICATION_NAME.pattern}, "
                "since it names a command, a folder and environment variables."
            )
        if self.group in self.object_groups:
            raise ValueError(
                f"The group {self.group!r} is for plugins that register operations, and cannot "
                "also hold objects. Leave group= out, or give it another name."
            )

    @property
    def version(self) -> str:
        return VERSION if self.own_version is None else self.own_version

    @property
    def log(self) -> "logging.Logger":
        import logging

        return logging.getLogger(self.name)

    @property
    def project_file(self) -> str:
        return f"{self.name}.toml"

    def variable(self, suffix: str) -> str:
        """The name of one of this application's environment variables."""
        return f"{self.name.upper().replace('-', '_')}_{suffix}"

    def command(self, *words: str) -> str:
        """A command line for a hint, quoted so that it is safe to paste."""
        return command_line([self.name, *words])

    def settings_command(self, verb: str, key: Key, *value: str) -> str:
        return self.command("settings", verb, dotted(key, single_quotes=IS_POWERSHELL), *value)

    def grant_command(self, plugin: str, capabilities: Iterable[str]) -> str:
        options = (word for capability in capabilities for word in ("--grant", capability))
        return self.command("plugins", "allow", plugin, *options)

    def how_to_allow(self, plugin: str) -> str:
        return f"To use it, run: {self.command('plugins', 'allow', plugin)}"

    def folders(self, home: str | Path | None = None) -> Folders:
        if home := home or os.environ.get(self.variable("HOME")):
            root = expand_home(home).absolute()
            return Folders(root, root / "cache", root, root)

        from platformdirs import PlatformDirs

        dirs = PlatformDirs(self.name, appauthor=False)
        return Folders(
            dirs.user_config_path, dirs.user_cache_path, dirs.user_state_path, dirs.user_data_path
        )
