"""Noticing the changes that a reload acts on."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from importlib.machinery import all_suffixes
from pathlib import Path

from plughost._engine.discovery.sources import source_files, source_roots
from plughost._engine.extras import require_extra
from plughost._engine.files import make_private_folder
from plughost._engine.loading.slots import Slots
from plughost.contract.errors import PluginError

_QUIET_MS = 100
_RELEVANT = (*all_suffixes(), ".toml", ".json", ".pth", ".dist-info", ".egg-info")


def start_watching(slots: Slots, sync: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
    require_extra("reload", "Reloading")
    from watchfiles import awatch

    folders, files = slots.folders, slots.files
    make_private_folder(folders.config)
    make_private_folder(folders.environments)

    def places() -> set[Path]:
        """Each folder by itself: watching a whole tree would take in virtual environments."""
        roots = [root for slot in slots for root in source_roots(slot.admission.candidate)]
        found = {Path(file).parent for file in source_files(roots)} | set(roots)
        found |= {folders.config, folders.environments, files.user_file.resolve().parent}
        found |= {file.parent for file in files.project_files} | set(map(Path, sys.path))
        return {place.absolute() for place in found if os.path.isdir(place)}

    async def sync_and_report() -> None:
        try:
            await sync()
        except PluginError as error:
            slots.identity.log.warning("Nothing was reloaded. %s", error)
        except OSError as error:  # files come and go while an installer works
            slots.identity.log.warning("The reload was cut short: %s", error)

    async def watch() -> None:
        while True:
            watched = places()
            changes = awatch(
                *watched,
                watch_filter=_is_relevant,
                step=_QUIET_MS,
                rust_timeout=250,
                yield_on_timeout=True,
                recursive=False,
                ignore_permission_denied=True,
            )
            # A first look covers the gap before the watch began. One more after each
            # change covers an installer that was still writing.
            look_again = True
            try:
                async for changed in changes:
                    if changed or look_again:
                        await sync_and_report()
                        if places() != watched:
                            break
                    look_again = bool(changed)
            except FileNotFoundError:
                await asyncio.sleep(
                    _QUIET_MS / 1000
                )  # a folder went between the look and the watch
            finally:
                await changes.aclose()

    return asyncio.create_task(watch(), name="reload watcher")


def _is_relevant(change: object, path: str) -> bool:
    name = os.path.basename(path)
    is_new_package = name.isidentifier() and name != "__pycache__" and os.path.isdir(path)
    return is_new_package or name.endswith(_RELEVANT)
