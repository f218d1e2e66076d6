import asyncio
from pathlib import Path

from plughost._engine.base.files import file_stamp
from plughost.manager._loader import PluginLoader

_SETTLE_SECONDS = 0.05


class HotReload:
    """Polls a loader's files, and reloads those that have changed."""

    def __init__(self, loader: PluginLoader) -> None:
        self._loader = loader
        self._task: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None

    async def start(self, interval: float) -> None:
        if not interval > 0:
            raise ValueError(f"interval must be above 0 seconds, not {interval!r}.")
        await self.stop()
        self._task = asyncio.create_task(self._poll(interval), name="hot reload")

    async def stop(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            task.cancel()
            await asyncio.wait([task])

    async def _poll(self, interval: float) -> None:
        while True:
            await asyncio.sleep(interval)
            if stamps := {path: file_stamp(path) for path in self._loader.get_changed_files()}:
                # An editor saves by truncating or renaming, so the file may be incomplete.
                await asyncio.sleep(_SETTLE_SECONDS)
                settled = [path for path, stamp in stamps.items() if file_stamp(path) == stamp]
                # Deleted files go first, because a renamed file needs its plugins' names back.
                await self._loader._reload_together(sorted(settled, key=Path.exists))
