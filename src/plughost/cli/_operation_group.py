"""A group whose commands include the operations that ask for one with `command=`."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperGroup

from plughost._engine.base.wording import listed, sentences
from plughost.cli._common import as_text, note, note_error
from plughost.cli._offered import offered, offered_commands
from plughost.cli._plain_text import for_shell, markup_of
from plughost.cli._quick import QuickGroup
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._engine.model.operation import Operation


class OperationGroup(QuickGroup):
    app: Application
    unbuilt: Collection[str]

    def owns(self, name: str) -> bool:
        """Whether the host or the application has this command, which an operation then cannot."""
        return name in self.commands or name in self.unbuilt

    def list_commands(self, ctx: Any) -> list[str]:
        added = (name for name in offered(self.app, ctx).commands if not self.owns(name))
        return [*super().list_commands(ctx), *added]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if self.owns(cmd_name):
            return super().get_command(ctx, cmd_name)
        if not (operation := offered(self.app, ctx).commands.get(cmd_name)):
            return None
        from plughost.cli._operation_pages import OperationCommand

        return OperationCommand(self.app, operation, markup_of(self))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if ctx.token_normalize_func and not self.get_command(ctx, name):
            name = ctx.token_normalize_func(name)
        if ctx.resilient_parsing or name.startswith("-"):
            pass  # Completion loads nothing and says nothing.
        elif self.owns(name):
            if not self._needs_words(name) or args[1:] == ["--help"]:
                self._warn_if_claimed(ctx, name)
        elif name not in (known := offered(self.app, ctx)).commands:
            known.load_lacking(ctx, wanted=name, among=known.commands)
            if name not in known.commands:
                if known.failure:
                    note_error(known.failure)
                ctx.fail(sentences(f"No such command {name!r}.", self._suggestion(ctx, name)))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException:
            if self._needs_words(ctx.invoked_subcommand):
                self._warn_if_claimed(ctx, ctx.invoked_subcommand)
            raise

    def format_help(self, ctx: Any, formatter: Any) -> None:
        super().format_help(ctx, formatter)
        # An epilog would be wrapped, and then the command in it could not be pasted.
        if line := as_text(self._what_is_unlisted(ctx)):
            if markup_of(self):
                typer.echo(line)
            else:
                formatter.write(f"\n{line}\n")
        for name in filter(self.owns, offered(self.app, ctx).commands):
            self._warn_if_claimed(ctx, name)

    def shell_complete(self, ctx: Any, incomplete: str) -> list[Any]:
        items = super().shell_complete(ctx, incomplete)
        commands = offered(self.app, ctx).commands
        for item in items:
            if item.value in commands and not self.owns(item.value):
                item.help = for_shell(commands[item.value].description)
        return items

    def _needs_words(self, name: str) -> bool:
        """Whether the command needs an argument or a subcommand.

        An operation's command takes only options, so a valid use of such a command cannot have
        been meant for an operation. That spares it a search of the catalog for a clash.
        """
        command = self.commands.get(name)
        if isinstance(command, TyperGroup):
            return not command.invoke_without_command
        parameters = command.params if command else ()
        return any(one.required and one.param_type_name == "argument" for one in parameters)

    def _what_is_unlisted(self, ctx: Any) -> str:
        known = offered(self.app, ctx)
        doctor = self.app._identity.command("plugins", "doctor")
        if known.failure:
            return f"The plugins' commands cannot be listed. To see why, run: {doctor}"
        if known.lacking:
            names = listed(known.lacking)
            return f"Any commands of {names} are not listed yet. To list them, run: {doctor}"
        return ""

    def _warn_if_claimed(self, ctx: Any, name: str) -> None:
        if operation := offered_commands(self.app, ctx).get(name):
            warn_of_clashes(self.app, ctx, operation)

    def _suggestion(self, ctx: Any, name: str) -> str:
        known, line = offered(self.app, ctx), self.app._identity.command
        if name in getattr(self.commands.get("plugins"), "commands", ()):
            meant = [line("plugins", name)]
        elif name in known.operations:
            meant = [line("call", name)]
        else:
            meant = (
                get_close_matches(name, self.list_commands(ctx)) if self.suggest_commands else []
            )
        return f"Did you mean {listed(map(repr, meant))}?" if meant else ""


def why_unavailable(ctx: Any, name: str) -> str | None:
    """Why an operation cannot have the command `name` in the program that is running."""
    while ctx and not isinstance(ctx.command, OperationGroup):
        ctx = ctx.parent
    if ctx is None:  # `add_typer` has copied the host's commands into another program
        return "this program adds no commands for operations"
    return "this program has one of that name" if ctx.command.owns(name) else None


def warn_of_clashes(app: Application, ctx: Any, operation: "Operation") -> None:
    """Warn if an operation's command or one of its options is taken, and say what to run."""
    from plughost.cli._operation_pages import option_warnings

    if reason := why_unavailable(ctx, operation.command or ""):
        note(
            f"Warning: {operation.plugin!r} cannot have the command {operation.command!r}, since "
            f"{reason}. For its operation, run: {app._identity.command('call', operation.name)}"
        )
        return
    for warning in option_warnings(app, operation):
        note(warning)
