"""`plugins add-mcp`, and starting a server once to pin its tools."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from plughost._engine.base.secrets import is_reference
from plughost._engine.base.toml_keys import parse_value
from plughost._engine.base.wording import UNCHANGED, listed
from plughost._engine.model.candidate import Candidate, isolation_of
from plughost.cli._common import BuildFlag, command, note, note_error
from plughost.cli._layout import counted
from plughost.cli._survey import described, read_settings, warnings_of
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".rb", ".sh")
_LOOKS_LIKE_A_REFERENCE = re.compile(r"\{\s*(env|file)\s*=")


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    @group.command("add-mcp")
    def add_mcp(
        name: Annotated[
            str,
            typer.Argument(
                metavar="NAME",
                help="The plugin's name. The server's tool TOOL becomes the operation NAME_TOOL.",
            ),
        ],
        words: Annotated[
            list[str] | None,
            typer.Argument(
                metavar="-- COMMAND", help="The program that starts the server, and its arguments."
            ),
        ] = None,
        package: Annotated[
            list[str] | None,
            typer.Option(
                metavar="REQUIREMENT",
                help="Install this Python package in a private environment, and look for the "
                "program there. Repeat it to install more packages beside the first. This "
                "needs the envs extra.",
            ),
        ] = None,
        build: BuildFlag = False,
        env: Annotated[
            list[str] | None,
            typer.Option(
                metavar="KEY=VALUE",
                help="Set an environment variable for the command. VALUE is text, a reference "
                "such as {env='NAME'} or {file='PATH'}, or a TOML list of these to join. "
                "May be repeated.",
            ),
        ] = None,
        url: Annotated[
            str | None,
            typer.Option(
                "--url",
                metavar="URL",
                help="Connect to a Streamable HTTP server at this URL instead of starting a "
                "command.",
            ),
        ] = None,
        header: Annotated[
            list[str] | None,
            typer.Option(
                metavar="KEY=VALUE",
                help="Send this header to the URL. VALUE is as for --env. May be repeated.",
            ),
        ] = None,
    ) -> None:
        """Add an MCP server as a plugin.

        Give either a command after --, or --url. This neither allows nor starts the
        server; it prints the command that allows it. For example:

            plugins add-mcp time --package mcp-server-time -- mcp-server-time
            plugins add-mcp docs --url https://example.com/mcp
        """
        with command(app) as output:
            home = app._home()
            before = read_settings(app)
            if bool(words) == bool(url) or (url and package):
                example = ("plugins", "add-mcp", name, "--package", "mcp-server-time", "--")
                raise PluginError(
                    "A server needs either a command or --url, and --package goes with a command.",
                    f"For example: {app._identity.command(*example, 'mcp-server-time')}",
                )
            table = {
                "command": [
                    _anchored(word, is_program=not n) for n, word in enumerate(words or ())
                ],
                "env": _values("--env", env or []),
                "url": url,
                "headers": _values("--header", header or []),
            }
            table = {key: value for key, value in table.items() if value}
            earlier = next((one for one in home.candidates(before) if one.name == name), None)
            home.add_server(name, table, package or (), build)
            settings = read_settings(app, warn=False)
            candidate = next(one for one in home.candidates(settings) if one.name == name)
            is_replaced = package and candidate.environment != (earlier and earlier.environment)
            verb = "Added" if earlier is None else "Updated" if is_replaced else "Kept"
            output.line(f"{verb} {described(candidate)}.")
            if earlier is None and name in before.plugins:
                show = app._identity.command("plugins", "show", name)
                output.line(f"It has the settings that were there under its name: {show}")
            if name not in settings.allow:
                if name in before.allow:
                    output.line("Other code was allowed under that name. This is not.")
                output.line(how_to_allow(app, candidate))
            warn_of(app, candidate)


def how_to_allow(app: Application, candidate: Candidate) -> str:
    # A command with a warning fetches code when it starts, which no sandbox allows.
    is_local = candidate.server and candidate.server.command and not warnings_of(app, candidate)
    confining = ["--isolation", "sandbox"] if is_local and sys.platform == "linux" else []
    allow = app._identity.command("plugins", "allow", candidate.name, *confining, "--pin")
    return f"To use it, run: {allow}"


def warn_of(app: Application, candidate: Candidate) -> None:
    """Print the warnings for a server that has just been added."""
    for warning in warnings_of(app, candidate):
        note(f"Warning: {candidate.name}: {warning}")
    try:
        if candidate.server and candidate.server.command:
            app._home().program_of(candidate)
    except PluginError as error:
        note(f"Warning: {candidate.name}: {error}")


def note_start(app: Application, candidate: Candidate) -> None:
    name = candidate.name
    isolation = isolation_of(candidate, read_settings(app, warn=False).plugin(name))
    place = "in its sandbox" if isolation == "sandbox" else "in a process with no sandbox"
    doing = (
        f"Contacting {name} once" if isolation == "remote" else f"Starting {name} once, {place},"
    )
    note(f"{doing} to pin its tools.")


def pin_server(app: Application, candidate: Candidate) -> bool:
    """Pin the server's tools. On failure, print why and return False."""
    import asyncio

    from plughost._engine.host import Host
    from plughost.sdk._assembly import host_options

    name = candidate.name
    note_start(app, candidate)

    async def pin() -> tuple[list[str], list[str]]:
        host = Host(host_options(app))
        try:
            return await host.pin_server(name)
        finally:
            await host.close()

    try:
        names, changes = asyncio.run(pin())
    except PluginError as error:
        note_error(error)
        again = app._identity.command("plugins", "allow", name, "--pin")
        note(
            f"Its other settings were saved, and it was not pinned. When it can start, run: {again}"
        )
        return False
    note(f"Pinned {counted(len(names), 'tool')}: {listed(names, 20) or 'it has none'}.")
    if changes:
        note("\n  ".join(["They differ from its last pin:", *changes]))
        note(f"If you do not trust that, run: {app._identity.command('plugins', 'deny', name)}")
    return True


def _anchored(word: str, *, is_program: bool) -> str:
    """Make a word absolute if it is a path, so that it means the same in any working folder."""
    is_path = word.startswith(("./", "../", f".{os.sep}", f"..{os.sep}"))
    is_script = word.endswith(_SCRIPTS) and os.path.isfile(word)
    if is_path or is_script or (is_program and os.path.dirname(word) and " " not in word):
        return word if os.path.isabs(word) else os.path.abspath(expand_home(word))
    return word


def _values(option: str, assignments: list[str]) -> dict[str, Any]:
    """Parse NAME=VALUE assignments. No error quotes one, since it may hold a key."""
    values = {}
    for assignment in assignments:
        # A header is often written as it is sent, with a colon.
        if not (parts := re.fullmatch(r"(?s)([^=:]+)(?:=|: *)(.*)", assignment)):
            raise PluginError(f"{option} takes NAME=VALUE, and one has no value.", UNCHANGED)
        values[parts[1].strip()] = _value(option, parts[1], parts[2])
    return values


def _value(option: str, name: str, text: str) -> Any:
    if not _LOOKS_LIKE_A_REFERENCE.search(text):
        return text
    value = parse_value(text)
    parts = value if isinstance(value, list) else [value]
    if value == text or not all(isinstance(one, str) or is_reference(one) for one in parts):
        raise PluginError(
            f"The value of {name!r} looks like a reference, and is not a valid one.",
            f"""Write {option} "{name}={{ env = 'NAME' }}" or, with text in front, """
            f""""{name}=['Bearer ', {{ env = 'NAME' }}]". {UNCHANGED}""",
        )
    for part in (one for one in parts if is_reference(one) and "file" in one):
        if not part["file"].startswith("~"):
            part["file"] = str(Path(part["file"]).absolute())
    return value
