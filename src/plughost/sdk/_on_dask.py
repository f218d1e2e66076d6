"""Opening an application on a Dask worker, without sending the worker any code."""

import hashlib
import json
import pkgutil
from dataclasses import asdict
from typing import Any

from plughost._batches.cluster import local_client, remote_client
from plughost._batches.dask_runner import DaskRunner
from plughost._batches.dask_worker import HostHolder, OpenHost
from plughost._batches.rows import RowCaller
from plughost._engine.host import Host
from plughost.contract._errors import PluginError
from plughost.contract._session import Session
from plughost.sdk._application import Application
from plughost.sdk._assembly import host_options
from plughost.sdk._exports import export_of
from plughost.sdk._loop_thread import LoopThread


def dask_runner(
    app: Application, caller: RowCaller, workers: int | None, scheduler: Any
) -> DaskRunner:
    arguments: dict[str, Any] = {"app": _reference_to(app), "home": None, "path": None}
    if workers is not None:
        # Local processes are this user's own, so they share this workbench's home and document.
        home, document = caller.host.home, getattr(caller.host.session, "path", None)
        if home and home.folders.cache.parent == home.folders.config:
            arguments["home"] = str(home.folders.config)
        arguments["path"] = document and str(document)
    name = f"{app.name}-{hashlib.sha256(json.dumps(arguments).encode()).hexdigest()[:12]}"
    client = remote_client(scheduler) if workers is None else local_client(workers)
    folder = None if workers is None else caller.job.folder
    return DaskRunner(caller, client, HostHolder(open_on_worker, arguments), name, folder)


def open_on_worker(app: str | dict[str, Any], home: str | None, path: str | None) -> OpenHost:
    application = pkgutil.resolve_name(app) if isinstance(app, str) else Application(**app)
    host = Host(host_options(application, home, path))
    loop = LoopThread(host.identity.log)

    def close() -> None:
        loop.run(host.close())
        loop.stop()

    return OpenHost(host, loop.run, application._session_for, close)


def _reference_to(app: Application) -> str | dict[str, Any]:
    """Return the application's arguments if it has no code, or else the name to import it by."""
    if app.open_session is Session and not (app.sources or app.services or app.extension_points):
        arguments = asdict(app._identity) | {"grant": app.grant}
        arguments["version"] = arguments.pop("own_version")
        return arguments
    if export := export_of(app):
        return ":".join(export)
    raise PluginError(
        f"Workers cannot open {app!r}, because they cannot import it.",
        "Assign it to a name at the top level of a module that is installed on the workers.",
    )
