"""`tools list`, `show` and `find`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plughost._engine.base.json_schema import has_files
from plughost._engine.base.wording import did_you_mean, listed, sentences
from plughost.cli import _authoring
from plughost.cli._common import JsonFlag, Output, command, note
from plughost.cli._completion import operation_names, plugin_names
from plughost.cli._exiting import sure_to_exit
from plughost.cli._layout import print_fields, print_table
from plughost.cli._operation_group import why_unavailable
from plughost.cli._parameters import file_parameters
from plughost.cli._plain_text import gist
from plughost.cli._quick import QuickGroup
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost.sdk._tool import Tool
    from plughost.sdk._workbench import Workbench

Format = Literal["openai", "anthropic", "mcp"]


def add_commands(cli: typer.Typer, app: Application) -> None:
    group = typer.Typer(
        cls=QuickGroup,
        help="List, inspect and search the operations that plugins offer.",
        no_args_is_help=True,
    )
    cli.add_typer(group, name="tools")

    @group.command("list")
    def list_tools(
        provider: Annotated[
            Format | None,
            typer.Option(
                "--format",
                metavar="FORMAT",
                help="Print the permitted operations as a JSON array of tool definitions for "
                "openai, anthropic or mcp.",
            ),
        ] = None,
        plugin: Annotated[
            str | None,
            typer.Option(
                metavar="NAME",
                help="List only this plugin's operations.",
                autocompletion=plugin_names(app),
            ),
        ] = None,
        as_json: JsonFlag = False,
    ) -> None:
        """List the operations of the allowed plugins.

        EFFECT says whether an operation only reads or changes something, and
        whether it asks for confirmation. PERMITTED says whether its plugin has the
        grants that it needs. A DATA column appears if any operation takes files,
        returns files or streams.
        """
        with _opened(app, as_json or provider is not None) as (output, workbench):
            tools = [tool for tool in workbench.tools() if plugin in (None, tool.plugin)]
            known = workbench._host.registry.plugins
            if plugin is not None and plugin not in known:
                raise PluginError(
                    f"No loaded plugin is named {plugin!r}.", did_you_mean(plugin, known)
                )
            if provider:
                output.json(_descriptors(tools, provider))
            elif as_json:
                output.json({"tools": [tool.to_dict() for tool in tools]})
            elif tools:
                _print_list(output, tools)
            else:
                check = app._identity.command("plugins", "list")
                output.line(f"There are no operations. To see which plugins may run: {check}")

    @group.command()
    def show(
        ctx: typer.Context,
        name: Annotated[
            str,
            typer.Argument(
                metavar="OP", help="The operation to show.", autocompletion=operation_names(app)
            ),
        ],
        as_json: JsonFlag = False,
    ) -> None:
        """Show an operation's description, required capabilities and JSON schemas."""
        with _opened(app, as_json) as (output, workbench):
            host = workbench._host
            found = workbench._loop.run(host.find(name)) or host.operation(name)
            [tool] = [tool for tool in workbench.tools() if tool.name == found.name]
            if as_json:
                output.json(tool.to_dict())
            else:
                print_fields(output, tool.name, _fields(tool, workbench, _command(app, ctx, tool)))

    @group.command()
    def find(
        words: Annotated[
            list[str], typer.Argument(metavar="QUERY", help="What you want done, in plain words.")
        ],
        top_k: Annotated[
            int, typer.Option(min=1, metavar="N", help="Show at most this many matches.")
        ] = 5,
        as_json: JsonFlag = False,
    ) -> None:
        """Find the permitted operations that best match a request.

        If no operation is a good match, none is shown.
        """
        with _opened(app, as_json) as (output, workbench):
            descriptions = {tool.name: tool.description for tool in workbench.tools()}
            matches = workbench.select(" ".join(words), top_k)
            if as_json:
                found = [
                    {"name": m.name, "score": m.score, "description": descriptions[m.name]}
                    for m in matches
                ]
                output.json({"matches": found})
            elif matches:
                rows = ([m.name, f"{m.score:.2f}", gist(descriptions[m.name])] for m in matches)
                print_table(output, ["name", "score", "description"], rows)
            else:
                everything = app._identity.command("tools", "list")
                output.line(f"No permitted operation fits. To see them all, run: {everything}")

    _authoring.add_tool_commands(group, app)


@contextmanager
def _opened(app: Application, as_json: bool) -> Iterator[tuple[Output, "Workbench"]]:
    from plughost.sdk._workbench import Workbench

    with sure_to_exit(), command(app, as_json=as_json) as output, Workbench.open(app=app) as opened:
        yield output, opened


def _descriptors(tools: list["Tool"], provider: Format) -> list[dict[str, Any]]:
    if withheld := [tool.name for tool in tools if not tool.permitted]:
        note(f"Left out, as not permitted: {listed(withheld)}.")
    permitted = [tool for tool in tools if tool.permitted]
    if provider == "mcp":
        from plughost.mcp._descriptors import describe

        return [describe(tool) for tool in permitted]

    from plughost.llm import descriptor
    from plughost.llm._schemas import provider_problems

    faults = {tool.name: provider_problems(tool.input_schema, provider) for tool in permitted}
    for name in filter(faults.get, faults):
        note(sentences(f"Left out, as the provider would refuse it: {name}.", *faults[name]))
    return [descriptor(tool, provider) for tool in permitted if not faults[tool.name]]


def _print_list(output: Output, tools: list["Tool"]) -> None:
    rows = [_row(tool) for tool in tools]
    headings = [key for key in rows[0] if key != "data" or any(row[key] for row in rows)]
    print_table(output, headings, ([row[key] for key in headings] for row in rows))


def _row(tool: "Tool") -> dict[str, str]:
    traits = {
        "takes files": has_files(tool.input_schema),
        "gives files": has_files(tool.output_schema),
        "streams": tool.streams,
    }
    return {
        "name": tool.name,
        "plugin": tool.plugin,
        "effect": _effect(tool),
        "permitted": "yes" if tool.permitted else "no",
        "data": ", ".join(trait for trait, holds in traits.items() if holds),
        "description": gist(tool.description),
    }


def _command(app: Application, ctx: typer.Context, tool: "Tool") -> str | None:
    if tool.command is None:
        return None
    if reason := why_unavailable(ctx, tool.command):
        return f"{tool.command}, but {reason}. Run: {app._identity.command('call', tool.name)}"
    return app._identity.command(tool.command)


def _fields(tool: "Tool", workbench: "Workbench", subcommand: str | None) -> dict[str, object]:
    host = workbench._host
    missing = host.grants.missing(tool.plugin, tool.required_capabilities)
    refusal = f"no. {host.how_to_grant(tool.plugin, missing)}" if missing else "no"
    return {
        "description": tool.description,
        "plugin": tool.plugin,
        "command": subcommand,
        "effect": _effect(tool),
        "tags": ", ".join(tool.tags),
        "use cases": list(tool.use_cases),
        "capabilities": ", ".join(tool.required_capabilities),
        "permitted": "yes" if tool.permitted else refusal,
        "takes files": file_parameters(tool.input_schema),
        "gives files": has_files(tool.output_schema) and "yes. --save FOLDER writes them.",
        "streams": tool.streams and "yes. --stream prints each item of the output as it comes.",
        "input": _indented(tool.input_schema),
        "output": tool.output_schema and _indented(tool.output_schema),
    }


def _effect(tool: "Tool") -> str:
    return ("reads" if tool.read_only else "changes") + (", asks" if tool.confirm else "")


def _indented(schema: dict[str, Any]) -> str:
    return json.dumps(schema, indent=2, ensure_ascii=False)
