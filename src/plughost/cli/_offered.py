"""The operations that the command line knows of before it opens a host."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from plughost._engine.model.settings import Settings
from plughost.cli._common import as_plugin_error, command
from plughost.cli._exiting import Ending, sure_to_exit
from plughost.cli._load_log import load_log
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._engine.model.operation import Operation
    from plughost.sdk._workbench import Workbench

_OFFERED, _ENDING = f"{__name__}.offered", f"{__name__}.ending"


class Offered:
    """The application's own operations, and those in the catalog. Making it imports no plugin."""

    def __init__(self, app: Application, *, with_servers: bool = True) -> None:
        self._app = app
        self.operations: dict[str, Operation] = {}
        self.commands: dict[str, Operation] = {}
        self.lacking: list[str] = []
        """The allowed plugins that are not in the catalog, and that may have commands."""
        self._lacks_a_server = False
        self.failure: PluginError | None = None
        """Why the plugins are left out, such as a broken settings file."""
        settings, listing = Settings(), None
        try:
            settings = app._home().settings()
            listing = app._home().listing(with_servers=with_servers)
        except (PluginError, OSError) as error:
            self.failure = as_plugin_error(error)
        for source in app.sources:
            kept = settings.plugin(source.name).operations
            self._add(one for one in source._staged() if kept is None or one.name in kept)
        if listing:
            self._add(listing.operations)
            self.lacking = [name for name in listing.lacking if not settings.plugin(name).mcp]
            self._lacks_a_server = self.lacking != listing.lacking

    def load_lacking(self, ctx: Any, *, wanted: str, among: dict[str, "Operation"]) -> None:
        """Load the plugins that the catalog lacks. Report failures if `wanted` is not found."""
        if not (self.lacking or (self._lacks_a_server and among is self.operations)):
            return
        # From here on, the program must end whatever a plugin leaves running.
        ctx.meta[_ENDING] = ctx.find_root().with_resource(sure_to_exit())
        app = self._app
        with (
            _stdout_given_back(),
            command(app),
            load_log(app, []) as log,
            open_to_list(app) as workbench,
        ):
            host = workbench._host
            self._add(host.registry)
            if wanted in among:
                log.narrow(host)  # this drops every failure; the call reports its own
        self.lacking, self._lacks_a_server = [], False

    def _add(self, operations: Iterable["Operation"]) -> None:
        """Add operations. As in the registry, the first to claim a name keeps it."""
        for operation in (one for one in operations if one.is_offered):
            self.operations.setdefault(operation.name, operation)
            if operation.command:
                self.commands.setdefault(operation.command, operation)


def offered(app: Application, ctx: Any) -> Offered:
    """Return the known operations. The catalog is read on first use, once in a run."""
    by_app: dict[Application, Offered] = ctx.meta.setdefault(_OFFERED, {})
    if app not in by_app:
        by_app[app] = Offered(app)
    return by_app[app]


def offered_commands(app: Application, ctx: Any) -> dict[str, "Operation"]:
    """Return the operations' commands. MCP servers have none, so their pins are not checked."""
    return (ctx.meta.get(_OFFERED, {}).get(app) or Offered(app, with_servers=False)).commands


@contextmanager
def open_to_list(app: Application) -> Iterator["Workbench"]:
    """Open a workbench that imports only the plugins which the catalog lacks, eager or not."""
    from plughost._engine.host import Host
    from plughost._engine.model.options import LoadOptions
    from plughost.sdk._assembly import host_options
    from plughost.sdk._async_workbench import AsyncWorkbench
    from plughost.sdk._workbench import Workbench

    host = Host(replace(host_options(app), loading=LoadOptions(start_eager=False)))
    with Workbench(AsyncWorkbench(app, host)) as workbench:
        workbench._loop.run(host.start())
        yield workbench


def ending_of(ctx: Any) -> AbstractContextManager[Ending]:
    """Return `sure_to_exit`, unless `load_lacking` has already entered it."""
    return nullcontext(ctx.meta[_ENDING]) if _ENDING in ctx.meta else sure_to_exit()


@contextmanager
def _stdout_given_back() -> Iterator[None]:
    """Restore standard output after `command`, since the help or a result is still to come."""
    original = sys.__stdout__
    if original is None or sys.stdout is not original:
        yield
        return
    kept = os.dup(1)
    try:
        yield
    finally:
        original.flush()
        os.dup2(kept, 1)
        os.close(kept)
        sys.stdout = original
