"""The commands for authors: `plugins new`, `plugins check` and `tools stubs`."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plughost._engine.base.toml_keys import parse_value
from plughost._engine.base.wording import listed
from plughost.authoring._project import read_project
from plughost.authoring._scaffold import write_scaffold
from plughost.cli._common import JsonFlag, LoadTimeoutOption, Output, check_timeout, command, note
from plughost.cli._exiting import sure_to_exit
from plughost.cli._layout import counted
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost.authoring._check import Report


class Style(StrEnum):
    FUNCTION = "function"
    RETRIEVAL = "retrieval"
    TOOL = "tool"
    ACTION = "action"
    PROCESSING = "processing"


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    @group.command()
    def new(
        name: Annotated[
            str,
            typer.Argument(
                metavar="NAME", help="The name of the plugin, and of the folder to create."
            ),
        ],
        style: Annotated[
            Style,
            typer.Option(
                "--style",
                metavar="STYLE",
                help="What to write: function for decorated functions, or retrieval, tool, "
                "action or processing for a class-style plugin of that type.",
            ),
        ] = Style.FUNCTION,
        implements: Annotated[
            list[str] | None,
            typer.Option(
                metavar="POINT",
                help="Implement this extension point of the application. May be repeated.",
            ),
        ] = None,
    ) -> None:
        """Create a plugin package, with a test, in the working folder.

        The command then prints how to install the plugin and try it.
        """
        with command(app) as output:
            for file in write_scaffold(app, name, style.value, Path(), implements or ()):
                output.line(f"Wrote {file}")
            output.line(f"\nTo try it, run:\n  pip install -e ./{name}")
            output.line(f"  {app._identity.command('plugins', 'allow', name)}")
            listing = ("plugins", "points") if implements else ("tools", "list")
            output.line(f"  {app._identity.command(*listing)}")

    @group.command()
    def check(
        path: Annotated[
            Path,
            typer.Argument(
                metavar="PATH", help="The folder that holds the plugin's pyproject.toml."
            ),
        ],
        against: Annotated[
            Path | None,
            typer.Option(
                metavar="OLD.json",
                help="Fail on any change that breaks callers, since the version whose --json "
                "output is saved in this file. The config model is not compared.",
            ),
        ] = None,
        config: Annotated[
            list[str] | None,
            typer.Option(
                metavar="KEY=VALUE",
                help="Give the plugin this config value. VALUE is read as TOML, or else as "
                "text. May be repeated.",
            ),
        ] = None,
        plugin: Annotated[
            str | None,
            typer.Option(metavar="NAME", help="Check only this plugin, if the folder has several."),
        ] = None,
        strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
        timeout: LoadTimeoutOption = 30,
        as_json: JsonFlag = False,
    ) -> None:
        """Check a plugin's source folder without installing it.

        This runs the folder's code in a child process, with your rights. The
        plugin's dependencies must be installed. The exit code is 1 if the check
        fails.
        """
        from plughost.authoring._breaking import read_saved_check
        from plughost.authoring._check import Check

        check_timeout(timeout)
        with command(app, as_json=as_json) as output:
            _refuse_server(app, path)
            project = read_project(expand_home(path), app.group)
            checker = Check(app, project, _config(config or []), timeout)
            promises = read_saved_check(expand_home(against)) if against else {}
            names = list(checker.project.targets | promises)
            if plugin and plugin not in names:
                raise PluginError(f"{path} has no plugin {plugin!r}.", f"It has {listed(names)}.")
            note(f"Running the code in {checker.project.folder}, in a child process.")
            chosen = [plugin] if plugin else names
            reports = [checker.report(name, promises.get(name)) for name in chosen]
            ok = not any(f.fails(strict=strict) for report in reports for f in report.findings)
            if as_json:
                output.json({"ok": ok, "plugins": [report.to_dict() for report in reports]})
            else:
                for report in reports:
                    _show(output, report)
                output.line("The check passed." if ok else "The check failed.")
        raise typer.Exit(0 if ok else 1)


def add_tool_commands(group: typer.Typer, app: Application) -> None:
    @group.command()
    def stubs(
        out: Annotated[
            Path | None,
            typer.Option(metavar="FILE", help="Write to this file instead of standard output."),
        ] = None,
    ) -> None:
        """Write a typed Python client for the operations of the allowed plugins.

        With it, an editor can complete your calls and a type checker can check
        them.
        """
        from plughost.authoring._stubs import client_module, save_client
        from plughost.sdk._workbench import Workbench

        with sure_to_exit(), command(app) as output:
            # The path is resolved first, since a plugin may change the working folder.
            file = out and expand_home(out).absolute()
            with Workbench.open(app=app) as workbench:
                tools = workbench.tools()
            source = client_module(app, tools)
            if file is None:
                output.line(source.rstrip())
            else:
                save_client(file, source)
                output.line(f"Wrote {out}, with {counted(len(tools), 'operation')}.")


def _refuse_server(app: Application, path: Path) -> None:
    """Refuse the name of an MCP server. Broken settings are ignored, since a check needs none."""
    name, server = str(path), None
    with suppress(PluginError):
        server = app._home().settings().plugin(name).mcp
    if server and not (path / "pyproject.toml").exists():
        doctor = app._identity.command("plugins", "doctor", name)
        raise PluginError(
            f"{name!r} is an MCP server, and this command checks a Python plugin's source folder.",
            f"To start the server and check its tools, run: {doctor}",
        )


def _config(pairs: list[str]) -> dict[str, Any]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in parts):
        raise typer.BadParameter("write each as KEY=VALUE.", param_hint="--config")
    return {key: parse_value(value) for key, _, value in parts}


def _needs(needs: list[str]) -> str:
    return f"; needs {', '.join(needs)}" if needs else ""


def _show(output: Output, report: "Report") -> None:
    output.line(f"{report.name} {report.manifest['version']}" if report.manifest else report.name)
    for tool in report.registered.tools if report.registered else ():
        effect = "read-only" if tool.read_only else "has side effects"
        needs = _needs([*tool.required_capabilities, *["confirmation"] * tool.confirm])
        subcommand = f"; the command {tool.command}" if tool.command else ""
        output.line(f"  {tool.name}: {effect}{needs}{subcommand}")
    for one in report.registered.implementations if report.registered else ():
        place = f"implements {one.point.name} with priority {one.operation.priority}"
        output.line(f"  {one.name}: {place}{_needs(one.required_capabilities)}")
    for finding in report.findings:
        output.line(f"  {finding}")
    for subject in report.not_checked:
        output.line(f"  not checked: {subject}")
