"""The name that a host goes by, and all that follows from it."""

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from plughost._engine.base.shell import IS_POWERSHELL, command_line
from plughost._engine.base.toml_keys import Key, dotted
from plughost._engine.base.version import VERSION
from plughost.contract._paths import expand_home

PACKAGE = __name__.partition(".")[0]
_APPLICATION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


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


@dataclass(frozen=True)
class Identity:
    name: str = PACKAGE
    group: str = f"{PACKAGE}.plugins"
    version: str = VERSION

    def __post_init__(self) -> None:
        if not _APPLICATION_NAME.fullmatch(self.name):
            raise ValueError(
                f"The application name {self.name!r} must match {_APPLICATION_NAME.pattern}, "
                "since it names a command, a folder and environment variables."
            )

    @property
    def log(self) -> logging.Logger:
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

    def folders(self, home: str | Path | None = None) -> Folders:
        if home := home or os.environ.get(self.variable("HOME")):
            root = expand_home(home).absolute()
            return Folders(root, root / "cache", root, root)

        from platformdirs import PlatformDirs

        dirs = PlatformDirs(self.name, appauthor=False)
        return Folders(
            dirs.user_config_path, dirs.user_cache_path, dirs.user_state_path, dirs.user_data_path
        )
