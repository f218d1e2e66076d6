"""`plugins list`, `doctor` and `show`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from plughost._engine.base.wording import sentences
from plughost._engine.model.record import PluginRecord
from plughost.cli import _authoring, _import_mcp, _points, _servers, _trusting, _updating
from plughost.cli._common import JsonFlag, LoadTimeoutOption, Output, check_timeout, command
from plughost.cli._completion import plugin_names
from plughost.cli._layout import print_fields, print_table
from plughost.cli._load_log import load_log
from plughost.cli._operation_group import warn_of_clashes
from plughost.cli._quick import QuickGroup
from plughost.cli._show import print_details
from plughost.cli._survey import read_settings, survey
from plughost.sdk._application import Application

_MOST_LIKE_HINTS = 3


def add_commands(cli: typer.Typer, app: Application) -> None:
    group = typer.Typer(
        cls=QuickGroup,
        help="List, allow, install, upgrade and check plugins.",
        no_args_is_help=True,
    )
    cli.add_typer(group, name="plugins")
    names = plugin_names(app)

    @group.command("list")
    def list_plugins(as_json: JsonFlag = False) -> None:
        """List the installed and allowed plugins with their status.

        This runs no plugin code. The status "configured" means that a plugin may
        load; 'plugins doctor' checks whether it does.
        """
        with command(app, as_json=as_json) as output:
            records = [verdict.record for verdict in survey(app, read_settings(app))]
            _print_records(app, output, records, as_json)

    @group.command()
    def doctor(
        ctx: typer.Context,
        only: Annotated[
            list[str] | None,
            typer.Argument(
                metavar="NAME",
                help="The plugins to check. The default is all of them.",
                autocompletion=names,
            ),
        ] = None,
        timeout: LoadTimeoutOption = 30,
        as_json: JsonFlag = False,
    ) -> None:
        """Load each allowed plugin in a child process and report what is wrong.

        A plugin that exits, crashes or hangs is reported, and the rest are still
        checked. To find name clashes, the command also loads any other allowed
        plugin whose operations are not cached. Warnings, such as a missing grant,
        appear in a plugin's hint.

        The exit code is 1 if any plugin has the status changed, error or missing.
        """
        check_timeout(timeout)
        with command(app, as_json=as_json) as output:
            records = _examine(app, ctx, only or [], timeout)
            _print_records(app, output, records, as_json)
        if any(record.broken for record in records):
            raise typer.Exit(1)

    @group.command()
    def show(
        name: Annotated[
            str, typer.Argument(metavar="NAME", help="The plugin to show.", autocompletion=names)
        ],
        as_json: JsonFlag = False,
    ) -> None:
        """Show where a plugin comes from, its settings, and any changes since its pin.

        This runs no plugin code. If several packages offer the name, each is shown.
        """
        with command(app, as_json=as_json) as output:
            print_details(app, output, name, as_json)

    _trusting.add_plugin_commands(group, app)
    _updating.add_plugin_commands(group, app)
    _servers.add_plugin_commands(group, app)
    _import_mcp.add_plugin_commands(group, app)
    _points.add_plugin_commands(group, app)
    _authoring.add_plugin_commands(group, app)


def _examine(
    app: Application, ctx: typer.Context, names: Sequence[str], seconds: float
) -> list[PluginRecord]:
    import asyncio

    from plughost._engine.host import Host
    from plughost._engine.model.options import LoadOptions
    from plughost.sdk._assembly import host_options

    async def run() -> list[PluginRecord]:
        loading = LoadOptions(examining=True, step_seconds=seconds)
        host = Host(replace(host_options(app), loading=loading))
        try:
            records = await host.examine(names)
            for operation in host.registry.commands.values():
                if not names or operation.plugin in names:
                    warn_of_clashes(app, ctx, operation)
            return records
        finally:
            await host.close()

    with load_log(app) as log:
        records = asyncio.run(run())
        log.printed += [record.error for record in records if record.error]
    return records


def _print_records(
    app: Application, output: Output, records: list[PluginRecord], as_json: bool
) -> None:
    if as_json:
        output.json({"plugins": [record.to_dict() for record in records]})
        return
    if not records:
        groups = " or ".join([app.group, *app._identity.object_groups])
        output.line(f"No installed package has an entry point in the group {groups}.")
        return
    headings = ["name", "status", "distribution", "version", "operations"]
    if not any(record.manifest for record in records):
        headings.pop()
    if any(record.object_group for record in records):
        headings.insert(2, "group")
    rows = (_row(app, record) for record in records)
    print_table(output, headings, ([row[heading] for heading in headings] for row in rows))
    others = [one for one in records if one.hint != app._identity.how_to_allow(one.name)]
    if len(records) - len(others) > _MOST_LIKE_HINTS:  # they would bury the errors
        records = others
        output.line()
        allow = app._identity.command("plugins", "allow", "NAME")
        output.line(f"To use a plugin that is not allowed, run: {allow}")
    for record in records:
        if record.error or record.hint:
            origin = f" ({record.distribution})" if record.distribution else ""
            output.line()
            print_fields(output, record.name + origin, {"error": record.error, "hint": record.hint})


def _row(app: Application, record: PluginRecord) -> dict[str, object]:
    return {
        "name": record.name,
        "status": record.status,
        "group": record.object_group
        or (record.target and not record.transport and app.group)
        or None,
        "distribution": sentences(record.distribution, record.transport and "(MCP server)"),
        "version": record.distribution_version,
        "operations": len(record.operations) if record.manifest else None,
    }
