"""The user's say over a plugin's operations: which exist, and which need confirmation."""

from collections.abc import Sequence
from dataclasses import replace

from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import did_you_mean, listed, sentences
from plughost._engine.model.operation import Operation
from plughost._engine.model.server_names import unmarked
from plughost._engine.model.settings import PluginSettings
from plughost.contract._errors import PluginError


def narrowed(
    plugin: str, declared: Sequence[Operation], settings: PluginSettings
) -> list[Operation]:
    """Raise for a name that the plugin lacks, since a slip in `confirm` would guard nothing."""
    names = dict.fromkeys(operation.name for operation in declared)
    for key, wanted in {"operations": settings.operations, "confirm": settings.confirm}.items():
        if lacking := [name for name in wanted or () if name not in names]:
            raise PluginError(
                f"{dotted(('plugin', plugin, key))} names {listed(map(repr, lacking))}, "
                f"which the plugin {plugin!r} does not have.",
                sentences(
                    did_you_mean(lacking[0], names) or f"It has {listed(names, 20) or 'none'}.",
                    "Correct the list in the settings.",
                ),
            )
    kept = names if settings.operations is None else settings.operations

    def is_guarded(name: str) -> bool:
        # A server's tool gets a mark when a new one takes its name, and must not lose its guard.
        return name in settings.confirm or bool(settings.mcp and unmarked(name) in settings.confirm)

    return [
        replace(one, confirm=True, guarded=True) if is_guarded(one.name) else one
        for one in declared
        if one.name in kept
    ]
