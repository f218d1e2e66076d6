from collections.abc import Sequence
from pathlib import Path

from plughost._engine.host import Home, HostOptions
from plughost._engine.model.operation import Operation
from plughost._engine.model.options import BuiltIn
from plughost._engine.model.point import Point
from plughost.sdk._application import Application, checked_sources
from plughost.sdk._sources import FunctionToolSource
from plughost.sdk._tool import Tool


def host_options(
    app: Application,
    home: str | Path | Home | None = None,
    path: str | Path | None = None,
    sources: Sequence[FunctionToolSource] = (),
) -> HostOptions:
    """Return the host's options for an application, its home and its document."""
    if not isinstance(app, Application):
        raise TypeError(f"app must be an Application, such as Application({app!r}).")
    sources = checked_sources("sources", sources)
    home = home if isinstance(home, Home) else app._home(home)
    _ = home.start_folder  # Fix it now, before a plugin can change the working folder.
    return HostOptions(
        home=home,
        session=app._session_for(path),
        built_ins=_built_ins([*app.sources, *sources], app.services),
        points=[Point(declared) for declared in app.extension_points],
        grant=app.grant,
        capabilities=app.capabilities,
        present=Tool._of,
    )


def _built_ins(
    sources: Sequence[FunctionToolSource], services: Sequence[FunctionToolSource]
) -> list[BuiltIn]:
    """Return the application's own plugins. Sources that share a name become one plugin."""
    staged = [(source, source._staged()) for source in sources]
    staged += [(source, source._as_services()) for source in dict.fromkeys(services)]
    merged: dict[str, dict[str, Operation]] = {}
    for source, own in staged:
        operations = merged.setdefault(source.name, {})
        for operation in own:
            if operations.setdefault(operation.name, operation) is not operation:
                raise ValueError(f"Two sources have a function {operation.name!r}. Rename one.")
    return [BuiltIn(one.name, list(merged[one.name].values()), one.grant) for one, _ in staged]
