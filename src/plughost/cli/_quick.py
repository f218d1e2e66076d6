"""Command classes whose `--help` is a plain flag.

Typer checks every value with pydantic, except a flag that is a plain boolean. Its `--help` flag
defaults to None, so each run would import pydantic for that alone, and the help would show the
flag as if it took a value.
"""

from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption


class QuickGroup(TyperGroup):
    def get_help_option(self, ctx: Any) -> TyperOption | None:
        return _as_plain_flag(super().get_help_option(ctx))


class QuickCommand(TyperCommand):
    def get_help_option(self, ctx: Any) -> TyperOption | None:
        return _as_plain_flag(super().get_help_option(ctx))


def use_quick_classes(program: typer.Typer) -> None:
    """Give `QuickCommand` to each command, at any depth, that has no class of its own."""
    for command in program.registered_commands:
        if command.cls is TyperCommand:
            command.cls = QuickCommand
    for group in program.registered_groups:
        if group.typer_instance:
            use_quick_classes(group.typer_instance)


def _as_plain_flag(option: TyperOption | None) -> TyperOption | None:
    if option is not None:
        option.default, option.metavar = False, " "
    return option
