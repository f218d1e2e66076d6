"""Filtering the log, so that a command reports only on the plugins that it uses."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from plughost.contract._errors import PluginError
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._engine.host import Host

_Held = deque[tuple[logging.Handler, logging.LogRecord, str]]


class LoadLog:
    """Holds load failures until the command ends, and workers' output until `narrow`."""

    def __init__(self, app: Application, operations: Sequence[str] | None) -> None:
        self.printed: list[str] = []
        """The messages that the command has printed itself, and that are not logged again."""
        self._worker_prefix = f"{app.name}.plugin."
        self._failures: _Held = deque()
        self._output: _Held = deque()
        self._operations = operations or ()
        self._is_holding = operations is not None
        self._plugins: set[str] | None = None
        """The plugins that the command uses, or None for all."""

    def narrow(self, host: "Host") -> None:
        """Keep to the operations' plugins. An unknown operation may belong to any failed plugin."""
        found = [host.registry.get(name) for name in self._operations]
        if all(found):
            self._plugins = host.registry.with_required(one.plugin for one in found if one)
        self._is_holding = False
        self._release(self._output)

    def _passes(self, handler: logging.Handler, record: logging.LogRecord) -> bool:
        if plugin := getattr(record, "failed_plugin", None):
            self._failures.append((handler, record, plugin))
            return False
        if not record.name.startswith(self._worker_prefix):
            return True
        plugin = record.name.removeprefix(self._worker_prefix)
        # A plugin that the operation is named after is not held: it may ask the user to log in.
        if self._is_holding and not any(plugin in name for name in self._operations):
            self._output.append((handler, record, plugin))
            return False
        return self._concerns(plugin)

    def _concerns(self, plugin: str) -> bool:
        return self._plugins is None or plugin in self._plugins

    def _release(self, held: _Held) -> None:
        while held:
            handler, record, plugin = held.popleft()
            if self._concerns(plugin) and not self._was_printed(record):
                handler.handle(record)

    def _was_printed(self, record: logging.LogRecord) -> bool:
        match record.args:
            case (PluginError(message=message),):
                return any(message in text for text in self.printed)
        return False


@contextmanager
def load_log(app: Application, operations: Sequence[str] | None = None) -> Iterator[LoadLog]:
    """Filter the log. Use this inside `command`, which sets up the log's handler.

    `operations` are those that the command calls. Without them, every plugin is reported.
    """
    log = LoadLog(app, operations)
    handlers = [*app._identity.log.handlers, *logging.root.handlers]
    filters = {handler: partial(log._passes, handler) for handler in handlers}
    for handler, passes in filters.items():
        handler.addFilter(passes)
    try:
        yield log
    finally:
        for handler, passes in filters.items():
            handler.removeFilter(passes)
        log._release(log._output)
        log._release(log._failures)
