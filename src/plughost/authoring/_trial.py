"""A throwaway host for plugins that the user has not allowed, and perhaps not installed.

It has settings and package metadata of its own, so a plugin meets the real gate and call path.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, time
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from plughost._engine.base.secrets import is_reference, map_config
from plughost._engine.host import Home, Host
from plughost.contract._errors import SettingsError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application
from plughost.sdk._assembly import host_options
from plughost.sdk._async_workbench import AsyncWorkbench


class Trial:
    def __init__(self, app: Application, folder: Path) -> None:
        self.site = folder / "site"
        self.app = app
        # The outcome must not depend on the folder that the author happens to work in.
        self.home = Home(app._identity, folder / "home", with_project=False)

    def offer(self, distribution: str, version: str, targets: Mapping[str, str]) -> None:
        """Make these entry points look installed."""
        metadata = self.site / f"{distribution.replace('-', '_')}.dist-info"
        metadata.mkdir()
        entries = [f"{name} = {target}" for name, target in targets.items()]
        _write_lines(metadata / "METADATA", [f"Name: {distribution}", f"Version: {version}"])
        _write_lines(metadata / "entry_points.txt", [f"[{self.app.group}]", *entries])

    def allow(self, name: str, distribution: str | None, settings: Mapping[str, Any]) -> None:
        """Allow a plugin, and store `settings` as its table `[plugin.NAME]`."""
        table = map_config(settings, _as_setting)
        if "mcp" in table:
            self.home.add_server(name, table.pop("mcp"))
        self.home.allow(name, distribution=distribution)
        self.home.set({("plugin", name, key): value for key, value in table.items()})

    def workbench(self, document: str | Path | None = None, **options: Any) -> AsyncWorkbench:
        """Return a workbench that has loaded no plugins yet. `options` are `HostOptions`."""
        host = Host(replace(host_options(self.app, self.home, document), **options))
        return AsyncWorkbench(self.app, host)


@contextmanager
def open_trial(app: Application) -> Iterator[Trial]:
    with TemporaryDirectory(prefix=f"{app.name}-trial-") as folder:
        trial = Trial(app, Path(folder))
        trial.site.mkdir()
        # It goes first, so that it wins over an installed copy of the same distribution.
        sys.path.insert(0, str(trial.site))
        try:
            yield trial
        finally:
            with suppress(ValueError):  # a test may have put back an earlier sys.path
                sys.path.remove(str(trial.site))


def _as_setting(key: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_setting(key, item) for item in value]
    # The host would resolve a relative path in its temporary home, not the author's folder.
    if is_reference(value):
        return {"file": _absolute(value["file"])} if "file" in value else value
    if key in ("read", "write"):
        return _absolute(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float | date | time):
        return value
    raise SettingsError(
        f"{key} holds a {type(value).__name__}, which a settings file cannot.",
        "Use text, paths, numbers, booleans, dates, lists and dicts; leave out a None.",
    )


def _absolute(path: str | Path) -> str:
    return str(expand_home(path).absolute())


def _write_lines(file: Path, lines: Sequence[str]) -> None:
    file.write_text("\n".join([*lines, ""]), encoding="utf-8")
