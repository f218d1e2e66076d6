"""Noticing that the settings on disk are not those in force, and taking them up when asked."""

import asyncio
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from plughost._engine.base.threads import in_thread
from plughost._engine.host import Host
from plughost.console._answers import HEARTBEAT_SECONDS, json_answer
from plughost.contract._errors import PluginError


class Reloading:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._under_way: set[asyncio.Task[None]] = set()

    async def state(self) -> dict[str, Any]:
        host, changed, error = self._host, False, None
        try:
            if host.home:
                on_disk = await in_thread(host.home.settings)
                changed = replace(on_disk, warnings=host.settings.warnings) != host.settings
        except PluginError as broken:
            error = {"message": host.secrets.mask(broken.message), "hint": broken.hint}
        return {
            "changed": changed,
            "error": error,
            "watched": host.options.loading.watch,
            "reloading": bool(self._under_way),
        }

    async def reload(self, request: Request) -> Response:
        """A reload waits for running calls, so it may go on after this answer."""
        task = asyncio.create_task(self._host.reload())
        self._under_way.add(task)
        task.add_done_callback(self._finished)
        await asyncio.wait([task], timeout=HEARTBEAT_SECONDS)
        if task.done():
            task.result()
        return json_answer({"ok": True})

    async def close(self) -> None:
        for task in self._under_way:
            task.cancel()
        if self._under_way:
            await asyncio.wait(self._under_way)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._under_way.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._host.identity.log.warning("Nothing was reloaded. %s", error)
