"""`call`: one operation, from the shell."""

from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from plughost._engine.base.wording import clipped, did_you_mean, sentences
from plughost.cli._calling import CallFlags, args_option, run_call
from plughost.cli._common import (
    JsonFlag,
    OpenOption,
    SaveOption,
    StreamFlag,
    YesFlag,
    note,
    note_error,
)
from plughost.cli._completion import operation_names
from plughost.cli._offered import offered
from plughost.cli._plain_text import markup_of
from plughost.cli._quick import QuickCommand
from plughost.sdk._application import Application


class _CallCommand(QuickCommand):
    app: Application
    _words: list[str] | None = None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # `format_help` needs the operation's name, and runs before the context has it.
        self._words = list(args)
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        name = self.make_parser(ctx).parse_args(list(self._words or ()))[0].get("name")
        if name and (page := self._page_of(ctx, name)):
            page.format_help(ctx, formatter)
        else:
            super().format_help(ctx, formatter)

    def _page_of(self, ctx: Any, name: str) -> TyperCommand | None:
        from plughost.cli._operation_pages import CallPage

        known = offered(self.app, ctx)
        if name not in known.operations:
            known.load_lacking(ctx, wanted=name, among=known.operations)
        if operation := known.operations.get(name):
            return CallPage(self.app, operation, markup_of(self))
        if known.failure:
            note_error(known.failure)
        else:
            unknown = f"There is no operation {clipped(name, 100)!r}."
            note(sentences(unknown, did_you_mean(name, known.operations)))
        return None


def add_commands(cli: typer.Typer, app: Application) -> None:
    @cli.command(cls=type("Call", (_CallCommand,), {"app": app}))
    def call(
        ctx: typer.Context,
        name: Annotated[
            str,
            typer.Argument(
                metavar="OP", help="The operation to call.", autocompletion=operation_names(app)
            ),
        ],
        words: Annotated[
            list[str] | None,
            typer.Argument(
                metavar="KEY=VALUE",
                help="The operation's arguments. Each value is read as its parameter's type. "
                "Write a list or an object as JSON, and a file as @PATH.",
            ),
        ] = None,
        source: Annotated[str | None, args_option("KEY=VALUE")] = None,
        path: OpenOption = None,
        save: SaveOption = None,
        stream: StreamFlag = False,
        yes: YesFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Call an operation and print its result.

        To see an operation's parameters, add --help after its name. With --json,
        the command prints the whole envelope (ok, data, error and meta), also when
        the call fails.

        Some operations need confirmation. You are asked on a terminal, and a script
        must pass --yes.
        """
        from plughost.cli._call_arguments import split_pairs

        pairs = partial(split_pairs, words or [])
        run_call(app, ctx, name, pairs, CallFlags(source, path, yes, as_json, save, stream))
