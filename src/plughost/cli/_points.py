"""`plugins points`: what the application lets plugins implement, and which of them do."""

from typing import TYPE_CHECKING, Any

import typer

from plughost._engine.base.wording import listed
from plughost.cli._common import JsonFlag, Output, command
from plughost.cli._exiting import sure_to_exit
from plughost.cli._layout import print_fields
from plughost.cli._offered import open_to_list
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._engine.host import Host
    from plughost._engine.model.operation import Operation
    from plughost._engine.model.point import Point

_TERMS = ("input_schema", "output_schema", "required_capabilities", "read_only", "timeout")


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    @group.command()
    def points(as_json: JsonFlag = False) -> None:
        """List the application's extension points and the plugins that implement them.

        The plugins are listed in calling order. The command loads an allowed plugin
        only if its operations are not cached.
        """
        with sure_to_exit(), command(app, as_json=as_json) as output:
            found = _points(app) if app.extension_points else []
            if as_json:
                output.json({"points": found})
            elif not found:
                output.line(f"{app.name} declares no extension points.")
            else:
                for place, point in enumerate(found):
                    if place:
                        output.line()
                    _show(app, output, point)


def _points(app: Application) -> list[dict[str, Any]]:
    with open_to_list(app) as workbench:
        host = workbench._host
        return workbench._on_loop(lambda: [_point(host, p) for p in host.registry.points.values()])


def _point(host: "Host", point: "Point") -> dict[str, Any]:
    return {
        "name": point.name,
        "signature": str(point),
        "description": point.terms.description,
        **{term: getattr(point.terms, term) for term in _TERMS},
        "plugins": [_plugin(host, one) for one in host.implementations(point.name)],
    }


def _plugin(host: "Host", implementation: "Operation") -> dict[str, Any]:
    name = implementation.plugin
    missing = host.grants.missing(name, implementation.required_capabilities)
    return {
        "name": name,
        "priority": implementation.priority,
        "required_capabilities": implementation.required_capabilities,
        "missing_grants": missing,
        "hint": host.how_to_grant(name, missing) if missing else None,
    }


def _show(app: Application, output: Output, point: dict[str, Any]) -> None:
    terms = ["read-only" if point["read_only"] else "has side effects"]
    if needs := point["required_capabilities"]:
        terms.append(f"needs {', '.join(needs)}")
    if point["timeout"]:
        terms.append(f"times out after {point['timeout']:g} s")
    start = app._identity.command("plugins", "new", "NAME", "--implements", point["name"])
    plugins = [*map(_line, point["plugins"])] or f"None. To write one, run: {start}"
    fields = {"description": point["description"], "terms": "; ".join(terms), "plugins": plugins}
    print_fields(output, point["signature"], fields)


def _line(plugin: dict[str, Any]) -> str:
    line = f"{plugin['name']} (priority {plugin['priority']})"
    missing = listed(plugin["missing_grants"])
    return f"{line} lacks {missing}. {plugin['hint']}" if missing else line
