"""What a plugin's `api` asks of the host. The same code serves it here and in a worker."""

import asyncio
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from plughost._engine.base.files import make_private_folder
from plughost._engine.base.identity import OwnFolders
from plughost._engine.model.call import Call
from plughost._engine.model.request import PLAIN, Request, current_request, outer_call_ended
from plughost._engine.model.transfer import pack_arguments
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError


class Access:
    def __init__(self, plugin: str, folders: OwnFolders | None) -> None:
        self._plugin = plugin
        self._folders = folders

    def call(self, name: str, arguments: dict[str, Any]) -> Envelope:
        outer = self._outer("call", name)
        with suppress(RuntimeError):  # this thread runs no loop
            if asyncio.get_running_loop() is outer.loop:
                raise PluginError(
                    f"The plugin {self._plugin!r} used api.call({name!r}) in an async or inline "
                    "handler, where it would block the event loop that has to answer it.",
                    f"In an async handler, write: await api.acall({name!r}, …)",
                )
        try:
            return _start(outer, name, arguments).result()
        except CancelledError:  # the host is shutting down
            return outer_call_ended(name)

    async def acall(self, name: str, arguments: dict[str, Any]) -> Envelope:
        return await asyncio.wrap_future(_start(self._outer("acall", name), name, arguments))

    def folder(self, kind: str) -> Path:
        if self._folders is None:
            raise PluginError(
                f"The plugin {self._plugin!r} has no {kind}_dir, since it is not installed.",
                "Install it as a package, or load it with the test kit.",
            )
        folder = Path(getattr(self._folders, kind))
        if not folder.is_dir():
            make_private_folder(folder)
        return folder

    def _outer(self, method: str, name: str) -> Request:
        if not isinstance(name, str):
            raise TypeError(f"api.{method} takes an operation's name, not {type(name).__name__}.")
        outer = current_request.get()
        is_anothers = isinstance(outer, Call) and outer.plugin != self._plugin
        if outer is None or outer.nest is None or is_anothers:
            raise PluginError(
                f"The plugin {self._plugin!r} used api.{method}({name!r}) outside a call.",
                "It works only while one of the plugin's handlers runs. A thread that the handler "
                "starts needs its context: run it with contextvars.copy_context().run.",
            )
        return outer


def _start(outer: Request, name: str, arguments: dict[str, Any]) -> Future[Envelope]:
    refused: Future[Envelope] = Future()
    try:
        # As JSON in every mode, so that the answer does not depend on where the plugin runs.
        packed = pack_arguments(name, arguments)
    except PluginError as error:
        refused.set_result(Call(name, PLAIN, None).failed(error))
        return refused
    if (nest := outer.nest) is None or outer.loop is None:
        refused.set_result(outer_call_ended(name))
        return refused
    return asyncio.run_coroutine_threadsafe(nest(outer, name, packed), outer.loop)
