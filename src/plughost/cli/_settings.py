"""`settings get`, `set`, `unset`, `list` and `path`."""

import json
from typing import Annotated, Any

import typer

from plughost._engine.base.toml_keys import Key, dotted, leaves, parse_value
from plughost._engine.base.wording import sentences
from plughost._engine.model.record import Status
from plughost.cli._common import JsonFlag, Output, command, note
from plughost.cli._completion import setting_keys
from plughost.cli._quick import QuickGroup
from plughost.cli._shown_settings import shown_value
from plughost.cli._survey import read_settings, survey
from plughost.sdk._application import Application


def add_commands(cli: typer.Typer, app: Application) -> None:
    group = typer.Typer(cls=QuickGroup, help="Read and change your settings.", no_args_is_help=True)
    cli.add_typer(group, name="settings")
    key_argument = typer.Argument(
        metavar="KEY",
        help="A dotted key as in TOML, such as limits.timeout or plugin.NAME.grant.",
        autocompletion=setting_keys(app),
    )

    @group.command()
    def get(name: Annotated[str, key_argument], as_json: JsonFlag = False) -> None:
        """Print the value of a setting.

        This is the value in effect, after defaults and the project's file are
        applied. Literal values in a plugin's config are masked, since they may be
        secrets.
        """
        with command(app, as_json=as_json) as output:
            key = app._home().parse_key(name)
            value = shown_value(read_settings(app), key)
            if as_json:
                output.json(value)
            elif value is None or value == {}:
                note(f"{dotted(key)} is not set.")
            elif isinstance(value, dict):
                _print_assignments(output, value, key)
            else:
                output.line(value if isinstance(value, str) else _spelt(value))

    # A value such as -5 must not be read as an option.
    @group.command("set", context_settings={"ignore_unknown_options": True})
    def set_value(
        name: Annotated[str, key_argument],
        text: Annotated[
            str,
            typer.Argument(
                metavar="VALUE", help="The new value. It is read as TOML, or else as text."
            ),
        ],
    ) -> None:
        """Change a setting.

        Your comments and the file's layout are kept. To store text that looks like
        a number, quote it twice: '"2024"'.
        """
        with command(app) as output:
            key, value = app._home().parse_key(name), parse_value(text)
            read_settings(app)
            app._home().set({key: value})
            is_config = key[0] == "plugin" and key[2:3] == ("config",)
            if is_config and value == text and text.startswith(("{", "[")):
                note("Warning: that is not valid TOML, so it was saved as a string.")
            _print_change(app, output, key, value)

    @group.command()
    def unset(name: Annotated[str, key_argument]) -> None:
        """Remove a setting, so that its default applies."""
        with command(app) as output:
            key = app._home().parse_key(name)
            removed = app._home().unset(key)
            output.line(f"Removed {dotted(key)}." if removed else f"{dotted(key)} was not set.")

    @group.command("list")
    def list_settings(as_json: JsonFlag = False) -> None:
        """Print every setting that is in effect.

        Literal values in a plugin's config are masked, since they may be secrets.
        References such as {env='NAME'} are shown.
        """
        with command(app, as_json=as_json) as output:
            table = shown_value(read_settings(app))
            if as_json:
                output.json(table)
            else:
                _print_assignments(output, table)

    @group.command()
    def path(as_json: JsonFlag = False) -> None:
        """Print the path of your settings file.

        This also works if the file is broken or does not exist yet.
        """
        with command(app, as_json=as_json) as output:
            # The files are not read, since this command must find a broken one.
            home = app._home()
            user, project = home.folders.settings_file, home.project_file()
            if as_json:
                output.json({"user": str(user), "project": project and str(project)})
            else:
                output.line(user)


def assignments(table: dict[str, Any], key: Key = ()) -> list[str]:
    """A `key = value` line for each setting in `table` that has a value."""
    values = ((dotted(leaf), value) for leaf, value in leaves(table, key))
    return [f"{name} = {_spelt(value)}" for name, value in values if value not in (None, {})]


def _print_assignments(output: Output, table: dict[str, Any], key: Key = ()) -> None:
    for line in assignments(table, key):
        output.line(line)


def _print_change(app: Application, output: Output, key: Key, value: Any) -> None:
    settings = read_settings(app, warn=False)
    in_force = shown_value(settings, key)
    _print_assignments(output, {key[-1]: in_force}, key[:-1])
    if key[0] != "plugin" and not isinstance(value, dict) and in_force != value:
        note(f"Saved as {_spelt(value)}, but {settings.project_file} tightens it here.")
    if key == ("plugins", "allow"):
        for record in (verdict.record for verdict in survey(app, settings)):
            if record.status is Status.MISSING:
                note(sentences("Warning:", record.error, record.hint))


def _spelt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
