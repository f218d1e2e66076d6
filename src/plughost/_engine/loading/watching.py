"""Noticing the changes that a reload acts on."""

import asyncio
import os
import sys
from contextlib import aclosing, suppress
from pathlib import Path

from plughost._engine.base.extras import require_extra
from plughost._engine.base.files import make_private_folder
from plughost._engine.base.packages import IMPORTABLE
from plughost._engine.discovery.sources import source_files, source_roots
from plughost._engine.loading.home import Home
from plughost._engine.loading.installed import InstalledPlugins
from plughost.contract._errors import PluginError

_QUIET_MS = 100
_LONGEST_BURST_MS = 500
_RELEVANT = (*IMPORTABLE, ".toml", ".json", ".pth", ".dist-info", ".egg-info")


def start_watching(installed: InstalledPlugins, home: Home) -> asyncio.Task[None]:
    require_extra("reload", "Reloading")
    from watchfiles import awatch

    folders, log = home.folders, home.identity.log
    own = (folders.config, folders.environments)
    for folder in own:
        with suppress(OSError):  # a read-only home, which someone else may still write to
            make_private_folder(folder)

    def places() -> set[Path]:
        """Each folder by itself: watching a whole tree would take in virtual environments."""
        roots = [root for candidate in installed.wanted() for root in source_roots(candidate)]
        found = {Path(file).resolve().parent for file in source_files(roots)} | set(roots)
        found |= {next(filter(os.path.isdir, [one, *one.parents]), one) for one in own}
        found.add(folders.settings_file.resolve().parent)
        found |= {file.parent for file in home.project_files} | set(map(Path, sys.path))
        return {place.absolute() for place in found if os.path.isdir(place)}

    async def reload(changed: set[str]) -> None:
        # An install may be just what a failed plugin lacked.
        was_installed = any(path.endswith(".dist-info") for path in changed)
        try:
            await installed.sync(retry=was_installed)
        except PluginError as error:
            log.warning("Nothing was reloaded. %s", error)
        except OSError as error:  # files come and go while an installer works
            log.warning("The reload was cut short: %s", error)

    async def watch_until_places_change(reloads: asyncio.TaskGroup) -> None:
        watched, moved = places(), asyncio.Event()

        async def reload_and_look(changed: set[str]) -> None:
            await reload(changed)
            if places() != watched:
                moved.set()

        changes = awatch(
            *watched,
            # Filtered below: here, a busy audit log would leave no batch and no timeout to look at.
            watch_filter=None,
            debounce=_LONGEST_BURST_MS,
            step=_QUIET_MS,
            stop_event=moved,
            rust_timeout=250,
            yield_on_timeout=True,
            recursive=False,
            ignore_permission_denied=True,
        )
        # A first look covers the gap before the watch began. One more after each change covers
        # an installer that was still writing.
        look_again = True
        async with aclosing(changes):
            async for batch in changes:
                changed = {path for _, path in batch if _is_relevant(path)}
                if changed or look_again:
                    # In the background, since a swap waits for calls and a denial must not.
                    reloads.create_task(reload_and_look(changed))
                look_again = bool(changed)

    async def watch() -> None:
        async with asyncio.TaskGroup() as reloads:
            while True:
                try:
                    await watch_until_places_change(reloads)
                except FileNotFoundError:  # a folder went between the look and the watch
                    await asyncio.sleep(_QUIET_MS / 1000)
                except OSError as error:  # such as the system's limit on watches
                    log.error("Changes are no longer watched for: %s", error)
                    return

    return asyncio.create_task(watch(), name="reload watcher")


def _is_relevant(path: str) -> bool:
    name = os.path.basename(path)
    is_new_package = name.isidentifier() and name != "__pycache__" and os.path.isdir(path)
    return is_new_package or name.endswith(_RELEVANT)
