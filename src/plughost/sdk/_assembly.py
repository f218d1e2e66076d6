from collections.abc import Sequence
from pathlib import Path

from plughost._engine.host import Host
from plughost._engine.model.operation import Operation
from plughost._engine.selection.embedding import EmbedFunction
from plughost.sdk._application import Application
from plughost.sdk._sources import FunctionToolSource


def build_host(
    app: Application,
    home: str | Path | None = None,
    path: str | Path | None = None,
    sources: Sequence[FunctionToolSource] = (),
    embed_fn: EmbedFunction | None = None,
) -> Host:
    """A host with the application's own operations. `Host.sync` adds the installed plugins."""
    if not isinstance(app, Application):
        raise TypeError(f"app must be an Application, such as Application({app!r}).")
    if isinstance(sources, FunctionToolSource):
        raise TypeError("sources is a list: pass [source].")
    identity = app._identity
    session = app._session_for(path)
    host = Host(identity, identity.folders(home), session, grant=app.grant, embed_fn=embed_fn)
    host.router.custom_capabilities = app.capabilities
    merged: dict[str, dict[str, Operation]] = {}
    for source in dict.fromkeys((*app.sources, *sources)):
        operations = merged.setdefault(source.name, {})
        for operation in source._staged():
            if operations.setdefault(operation.name, operation) is not operation:
                raise ValueError(f"Two sources have a function {operation.name!r}. Rename one.")
        host.add_own(source.name, list(operations.values()), source.grant)
    return host
