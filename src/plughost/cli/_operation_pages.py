"""Typer commands made from an operation: its own subcommand, and the page of `call OP --help`."""

import inspect
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

import typer
from typer.core import MarkupMode

from plughost._engine.base.wording import clipped
from plughost._engine.model.operation import Operation
from plughost.cli._calling import CallFlags, args_option, run_call
from plughost.cli._common import (
    JsonFlag,
    OpenOption,
    SaveOption,
    StreamFlag,
    YesFlag,
    as_text,
    note,
)
from plughost.cli._parameters import Parameter, assign_options, parameters_of
from plughost.cli._plain_text import SHELL_WORD, for_help, for_shell, gist
from plughost.cli._quick import QuickCommand
from plughost.sdk._application import Application

_TAKEN = ("--args", "--open", "--yes", "--json", "--help")
_REPLACEABLE = {"save": (SaveOption, None), "stream": (StreamFlag, False)}
"""A parameter of the same name replaces one of these options."""


class _Page(QuickCommand):
    """A command whose options are made on first use, so that listing commands reads no schema."""

    def __init__(self, app: Application, operation: Operation, markup: MarkupMode) -> None:
        super().__init__(
            operation.command,
            help=for_help(operation.description, markup and "rich"),
            short_help=for_help(gist(operation.description), markup),
            rich_markup_mode=markup and "rich",
            rich_help_panel="Plugin commands",
        )
        self.app, self.operation = app, operation
        if any(source.name == operation.plugin for source in app.sources):
            self.rich_help_panel = None

    def get_params(self, ctx: Any) -> list[Any]:
        return [*self._options, *super().get_params(ctx)]

    @cached_property
    def _options(self) -> list[Any]:
        return self._make_options()

    def _make_options(self) -> list[Any]:
        raise NotImplementedError

    def _option(self, spelling: str, text: str, **traits: Any) -> Any:
        text = for_help(text, self.rich_markup_mode)
        return typer.Option(None, spelling, help=text, show_default=False, **traits)


class OperationCommand(_Page):
    """An operation's own subcommand. The call checks the values, since `--args` may give any."""

    @cached_property
    def _assigned(self) -> dict[str, tuple[Parameter, list[str]]]:
        assigned, _ = assign_options(self.operation.input_schema, _TAKEN)
        return {f"option_{number}": one for number, one in enumerate(assigned)}

    def _make_options(self) -> list[Any]:
        declared: dict[str, tuple[Any, Any]] = {}
        for name, (parameter, spellings) in self._assigned.items():
            repeats = parameter.item_label is not None
            option = self._option(
                "/".join(spellings),
                parameter.help("Repeat it for several." if repeats else ""),
                metavar="PATH" if parameter.is_path else parameter.item_label or parameter.label,
                autocompletion=_completer(parameter),
            )
            kind = bool if parameter.is_flag else list[str] if repeats else str
            declared[name] = (kind | None, option)
        taken = {word for _, words in self._assigned.values() for word in words}
        declared |= {name: one for name, one in _REPLACEABLE.items() if f"--{name}" not in taken}
        return _typer_options(declared, "A parameter's option")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            for warning in option_warnings(self.app, self.operation):
                note(warning)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        given = ctx.params
        typed = {
            parameter.key: _as_typed(parameter, value)
            for name, (parameter, _) in self._assigned.items()
            if (value := given[name]) not in (None, (), [])
        }
        name, shared = self.operation.name, ("source", "path", "yes", "as_json", *_REPLACEABLE)
        chosen = {key: given[key] for key in shared if key in given}
        if "save" not in given:
            call = self.app._identity.command("call", name, "--save", "FOLDER")
            chosen["how_to_save"] = f"give the arguments to: {call}"
        flags = CallFlags(**chosen, prints_items=not given["as_json"])
        run_call(self.app, ctx, name, lambda: typed, flags)

    def get_short_help_str(self, limit: int = 45) -> str:
        return as_text(gist(self.operation.description, max(limit, 20)))

    def shell_complete(self, ctx: Any, incomplete: str) -> list[Any]:
        items = super().shell_complete(ctx, incomplete)
        texts = {word: one.description for one, words in self._assigned.values() for word in words}
        for item in (one for one in items if one.value in texts):
            item.help = for_shell(texts[item.value])
        return items


class CallPage(_Page):
    """The page that `call OP --help` shows. It is never invoked."""

    def _make_options(self) -> list[Any]:
        parameters = list(parameters_of(self.operation.input_schema))
        declared = {
            f"option_{number}": (str | None, self._option("--key", one.help(), metavar=" "))
            for number, one in enumerate(parameters)
        }
        options = _typer_options({**declared, **_REPLACEABLE}, "KEY=VALUE")
        for option, parameter in zip(options, parameters, strict=False):
            key = as_text(clipped(parameter.key, 64)).replace("\n", "\\n")
            option.opts = [f"{key}={parameter.label}"]
        return options

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [self.operation.name, "[OPTIONS]", "[KEY=VALUE]..."]


def option_warnings(app: Application, operation: Operation) -> Iterator[str]:
    for parameter, reason in assign_options(operation.input_schema, _TAKEN)[1]:
        key, advice = parameter.key, "Give it in --args."
        if SHELL_WORD.fullmatch(key):
            call = app._identity.command("call", operation.name, f"{key}=VALUE")
            advice = f"Give it in --args, or run: {call}"
        yield (
            f"Warning: the command {operation.command!r} has no option for the parameter "
            f"{clipped(key, 64)!r}, since {reason}. {advice}"
        )


def _as_typed(parameter: Parameter, value: Any) -> Any:
    """Return an option's value as it would be written in `KEY=VALUE`."""
    if parameter.is_flag:
        return str(value).lower()
    if not parameter.is_path:
        return value
    if isinstance(value, str):
        return f"@{value.removeprefix('@')}"
    return [_as_typed(parameter, path) for path in value]


def _completer(parameter: Parameter) -> Any:
    return lambda: [choice for choice in parameter.choices if SHELL_WORD.fullmatch(choice)]


def _typer_options(declared: dict[str, tuple[Any, Any]], overriding: str) -> list[Any]:
    """Make these options and those of `call`, through the signature that Typer requires."""
    declared = declared | {
        "source": (Annotated[str | None, args_option(overriding)], None),
        "path": (OpenOption, None),
        "yes": (YesFlag, False),
        "as_json": (JsonFlag, False),
    }

    def function() -> None: ...

    function.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=value)
            for name, (kind, value) in declared.items()
        ]
    )
    program = typer.Typer(add_completion=False)
    program.command()(function)
    options: list[Any] = typer.main.get_command(program).params
    for option in options:
        if option.is_flag:
            option.metavar = " "
        if option.name.startswith("option_"):
            option.rich_help_panel = "Parameters"
    return options
