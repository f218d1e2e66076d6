"""`plugins import-mcp`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plughost._engine.base.wording import UNCHANGED, sentences
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import ServerSettings, Settings
from plughost.cli._common import Output, command, note
from plughost.cli._servers import how_to_allow, warn_of
from plughost.cli._survey import read_settings, warnings_of
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost.mcp._client_file import Entry


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    @group.command("import-mcp")
    def import_mcp(
        file: Annotated[
            Path,
            typer.Argument(
                metavar="FILE",
                help="The MCP configuration file of Claude Desktop, Cursor or VS Code.",
            ),
        ],
    ) -> None:
        """Add the MCP servers in a client's JSON file as plugins.

        This neither allows nor starts the servers, and it changes no existing
        plugin. A key that is written in the file is copied into your settings, but
        never printed.

        The command says which servers it added and which it skipped. The exit code
        is 1 if a server could not be added; the others are still added.
        """
        # At the top, this import would slow every `plugins` command.
        from plughost.mcp._client_file import read_entries

        with command(app) as output:
            read_settings(app)
            entries = read_entries(expand_home(file))
            outcomes = Counter(_import(app, output, entry) for entry in entries)
            skipped = outcomes["unwanted"] + outcomes["failed"]
            output.line(f"{outcomes['added']} added, {outcomes['kept']} kept, {skipped} skipped.")
        if outcomes["failed"]:
            raise typer.Exit(1)


def _import(app: Application, output: Output, entry: "Entry") -> str:
    """Add one server, print the outcome, and return the outcome as one word."""
    from plughost.mcp._client_entry import translate, why_unwanted

    if reason := why_unwanted(entry, app._identity):
        output.line(f"Skipped {entry.label!r}: {reason}")
        return "unwanted"
    home, name = app._home(), entry.name
    settings = read_settings(app, warn=False)
    try:
        table, notes = translate(entry)
        server = replace(ServerSettings(**table), command=tuple(table.get("command", ())))
        if settings.plugin(name).mcp == server:
            output.line(f"Kept {name}: it is already there.")
            return "kept"
        _require_unused(app, settings, name)
        home.add_server(name, table)
    except PluginError as error:
        hint = error.hint.replace(UNCHANGED, "")  # other servers may have been added
        output.line(sentences(f"Skipped {entry.label!r}:", error.message, hint))
        return "failed"
    candidates = home.candidates(read_settings(app, warn=False))
    candidate = next(one for one in candidates if one.name == name)
    output.line(f"Added {name}.")
    for line in (*notes, how_to_allow(app, candidate)):
        output.line(f"  {line}")
    _warn(app, candidate)
    return "added"


def _require_unused(app: Application, settings: Settings, name: str) -> None:
    """Refuse a name that is in use, since its grants were meant for other code."""
    identity, rename = app._identity, "Rename it in the file"
    if any(one.name == name for one in app.sources) or any(
        one.name == name for one in app._home().installed()
    ):
        raise PluginError(f"an installed plugin is named {name}.", f"{rename}.")
    if settings.plugin(name).mcp:
        reason = f"another server is named {name}."
        remedy = identity.command("plugins", "uninstall", name)
    elif name in settings.allow:
        reason = f"the name {name} is on the allowlist."
        remedy = identity.command("plugins", "deny", name)
    elif name in settings.plugins:
        reason = f"the name {name} has settings of an earlier plugin."
        remedy = identity.settings_command("unset", ("plugin", name))
    else:
        return
    raise PluginError(reason, f"{rename}, or first run: {remedy}")


def _warn(app: Application, candidate: Candidate) -> None:
    # The usual warning repeats the arguments, and masks only what it can tell is a key.
    if candidate.server and candidate.server.command and warnings_of(app, candidate):
        show = app._identity.command("plugins", "show", candidate.name)
        note(
            f"Warning: {candidate.name}: {candidate.target} may fetch new code at each start. "
            f"To see how to install the server once instead, run: {show}"
        )
    else:
        warn_of(app, candidate)
