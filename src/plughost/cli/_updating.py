"""`plugins upgrade`, `rollback`, `lock` and `sync`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plughost._engine.base.wording import UNCHANGED, listed, one_line, sentences
from plughost._engine.model.section import Section
from plughost.cli._common import BuildFlag, Output, YesFlag, command, note
from plughost.cli._completion import plugin_names
from plughost.cli._layout import print_fields
from plughost.cli._servers import note_start, pin_server
from plughost.cli._survey import described, read_settings, survey
from plughost.cli._windows import is_terminal
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._engine.host import Upgrade


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    identity = app._identity
    plugin = typer.Argument(
        metavar="NAME",
        help="The name of the plugin or its package.",
        autocompletion=plugin_names(app),
    )

    @group.command()
    def upgrade(
        name: Annotated[str, plugin],
        requirement: Annotated[
            str | None,
            typer.Argument(
                metavar="REQUIREMENT",
                help="The version to take, as for 'plugins install'. The default is the newest "
                "that fits the last requirement.",
            ),
        ] = None,
        dry_run: Annotated[
            bool, typer.Option("--dry-run", help="Show what would change, and stop.")
        ] = False,
        yes: YesFlag = False,
        build: BuildFlag = False,
    ) -> None:
        """Show what a new version of a plugin would change, and then switch to it.

        This works on plugins and MCP servers in private environments. To compare
        the two versions, it loads both in a sandbox with no grants. If you agree,
        the environment and the pin change together. Nothing is granted.

        Without a terminal or --yes, nothing changes and the exit code is 1.
        """
        from plughost._engine.host import prepare_upgrade
        from plughost.sdk._assembly import host_options

        with command(app) as output:
            read_settings(app)
            with prepare_upgrade(host_options(app), name, requirement, build) as prepared:
                if prepared.is_needless:
                    output.line(f"{prepared.distribution} {prepared.new_version} is up to date.")
                    if limits := not requirement and listed(prepared.limits):
                        other = identity.command("plugins", "upgrade", name, "REQUIREMENT")
                        output.line(f"It is held to {limits}. To change that, run: {other}")
                    return
                _print_sections(output, prepared.review())
                if dry_run:
                    output.line(UNCHANGED)
                    return
                _switch(app, output, prepared, yes)
            output.line(f"To go back, run: {identity.command('plugins', 'rollback', name)}")
            _warn_of_broken(app, prepared.pinned)

    @group.command()
    def rollback(name: Annotated[str, plugin]) -> None:
        """Go back to a plugin's previous version and pin.

        This needs no network, and a second rollback undoes the first. The plugin's
        data and other settings stay as they are.
        """
        from plughost._engine.host import roll_back

        with command(app) as output:
            read_settings(app)
            done = roll_back(app._home(), name)
            left = done.left and f"from {done.left}"
            output.line(sentences(f"Rolled {done.distribution} back", left, f"to {done.restored}."))
            allowed = read_settings(app, warn=False).allow
            for candidate in done.pinned_afresh:
                output.line(f"{candidate.name} had no pin then, so it is pinned as it is now.")
                if candidate.server and candidate.name in allowed:
                    pin_server(app, candidate)
            _warn_of_broken(app, [one.name for one in done.tenants])

    @group.command()
    def lock(
        out: Annotated[Path, typer.Option(metavar="FILE", help="The lock file to write.")] = Path(
            f"{app.name}-lock.toml"
        ),
    ) -> None:
        """Write a lock file, so that others can reproduce your set of plugins.

        It records each allowed plugin's version, wheels, grants and isolation. It
        leaves out the plugins' config.
        """
        from plughost._engine.host import lock_plugins

        with command(app) as output:
            read_settings(app)
            plugins, warnings = lock_plugins(app._home(), expand_home(out))
            for warning in warnings:
                note(f"Warning: {warning}")
            output.line(f"Wrote {out}, with{':' if plugins else ' no plugins: none is allowed.'}")
            for candidate in plugins:
                output.line(f"  {described(candidate)}")

    @group.command()
    def sync(
        file: Annotated[
            Path, typer.Argument(metavar="FILE", help="A file that 'plugins lock' wrote.")
        ],
        yes: YesFlag = False,
        check: Annotated[
            bool,
            typer.Option(
                "--check",
                help="Change nothing. Exit with 1 if a sync would change anything, or if a "
                "locked plugin cannot run.",
            ),
        ] = False,
    ) -> None:
        """Install, allow and grant what a lock file records.

        The command shows every change and asks first. It runs no plugin code.
        Without a terminal or --yes, nothing changes and the exit code is 1.
        """
        from plughost._engine.host import Sync

        with command(app) as output:
            read_settings(app)
            plan = Sync(app._home(), expand_home(file))
            _print_sections(output, (one for one in plan.review() if not one.is_empty))
            for line in plan.notes():
                output.line(f"Note: {one_line(line)}")
            if plan.has_changes and check:
                cure = identity.command("plugins", "sync", str(file))
                raise PluginError(f"Your plugins differ from {file}.", f"To fix that, run: {cure}")
            if plan.has_changes:
                _require_agreement("Make these changes?", yes)
                plan.apply()
            output.line(f"Your plugins {'now ' * plan.has_changes}match {file}.")
            is_broken = _warn_of_broken(app, plan.names)
        if check and is_broken:
            raise typer.Exit(1)


def _switch(app: Application, output: Output, prepared: "Upgrade", yes: bool) -> None:
    new = f"{prepared.distribution} {prepared.new_version}"
    if servers := prepared.servers_to_start:
        names = listed(one.name for one in servers)
        output.line(f"To pin its tools, {names} will first start once, with all that you give it.")
    _require_agreement(f"Switch to {new}?", yes)
    for server in servers:
        note_start(app, server)
        if unseen := prepared.start_server(server):
            _print_sections(output, [Section(server.name, {"tools": unseen})])
            _require_agreement("Pin these tools?", yes)
    prepared.switch()
    pins = prepared.pinned and f", and moved the pin of {listed(prepared.pinned)}"
    output.line(f"Switched to {new}{pins or ''}.")


def _print_sections(output: Output, sections: Iterable[Section]) -> None:
    for section in sections:
        # A line break in a stranger's text must not pass for a line of ours.
        fields = {label: [*map(one_line, lines)] for label, lines in section.fields.items()}
        print_fields(output, one_line(section.title), fields)
        output.line()


def _require_agreement(question: str, yes: bool) -> None:
    if yes:
        return
    if not is_terminal(sys.stdin):
        raise PluginError(
            "Nothing was changed, since there is no terminal to ask in.",
            "If you agree, run it again with --yes.",
        )
    if not typer.confirm(question, err=True):
        raise PluginError(UNCHANGED)


def _warn_of_broken(app: Application, names: list[str]) -> bool:
    records = (one.record for one in survey(app, read_settings(app, warn=False)))
    broken = [record for record in records if record.broken and record.name in names]
    for record in broken:
        note(sentences(f"Warning: {record.name} will not load.", record.error, record.hint))
    return bool(broken)
