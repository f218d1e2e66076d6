"""Command classes for the paths that must start quickly.

Typer checks every value with pydantic, except a flag that is a plain boolean. Its `--help` flag
defaults to None, so each run would import pydantic for that alone.
"""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


class QuickGroup(TyperGroup):
    def get_help_option(self, ctx: Any) -> TyperOption | None:
        return _as_plain_flag(super().get_help_option(ctx))


class QuickCommand(TyperCommand):
    def get_help_option(self, ctx: Any) -> TyperOption | None:
        return _as_plain_flag(super().get_help_option(ctx))


def _as_plain_flag(option: TyperOption | None) -> TyperOption | None:
    if option is not None:
        option.default, option.metavar = False, " "
    return option
