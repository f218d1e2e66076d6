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

        The plugins are listed in calling order. Any services that plugins can call
        come last. The command loads an allowed plugin only if its operations are
        not cached.
        """
        with sure_to_exit(), command(app, as_json=as_json) as output:
            found = _points(app) if app.extension_points else []
            services = [_service(one) for source in app.services for one in source._as_services()]
            if as_json:
                output.json({"points": found, "services": services})
                return
            if not found:
                output.line(f"{app.name} declares no extension points.")
            for place, point in enumerate(found):
                if place:
                    output.line()
                _show(app, output, point)
            for service in services:
                output.line()
                _show_service(output, service)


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


def _service(service: "Operation") -> dict[str, Any]:
    return {key: getattr(service, key) for key in ("name", "description", *_TERMS)}


def _terms(described: dict[str, Any]) -> str:
    terms = ["read-only" if described["read_only"] else "has side effects"]
    if needs := described["required_capabilities"]:
        terms.append(f"needs {', '.join(needs)}")
    if described["timeout"]:
        terms.append(f"times out after {described['timeout']:g} s")
    return "; ".join(terms)


def _show_service(output: Output, service: dict[str, Any]) -> None:
    parameters = (f"{name}=…" for name in service["input_schema"]["properties"])
    fields = {
        "description": service["description"],
        "terms": _terms(service),
        "call": f"api.call({', '.join([repr(service['name']), *parameters])})",
    }
    print_fields(output, f"{service['name']}, a service for plugins", fields)


def _show(app: Application, output: Output, point: dict[str, Any]) -> None:
    start = app._identity.command("plugins", "new", "NAME", "--implements", point["name"])
    plugins = [*map(_line, point["plugins"])] or f"None. To write one, run: {start}"
    fields = {"description": point["description"], "terms": _terms(point), "plugins": plugins}
    print_fields(output, point["signature"], fields)


def _line(plugin: dict[str, Any]) -> str:
    line = f"{plugin['name']} (priority {plugin['priority']})"
    missing = listed(plugin["missing_grants"])
    return f"{line} lacks {missing}. {plugin['hint']}" if missing else line
