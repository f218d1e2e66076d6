"""A plugin's config, checked against its `config_model`."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from plughost._engine.calling.arguments import summary, validation_faults
from plughost._engine.calling.shape import Fault, unknown_key
from plughost._engine.identity import Identity
from plughost._engine.settings.keys import dotted
from plughost._engine.settings.secrets import Secrets, config_values
from plughost._engine.wording import sentences
from plughost.contract.errors import PluginError
from plughost.contract.manifest import PluginManifest

INVALID_CONFIG = "invalid_config"


def checked_config(manifest: PluginManifest, config: dict[str, Any], identity: Identity) -> Any:
    """What becomes `api.config`: the model's instance, or without a model a read-only mapping."""
    from pydantic import ValidationError

    if (model := manifest.config_model) is None:
        return MappingProxyType(config)
    faults = list(_unknown_keys(model, config))
    try:
        checked = model.model_validate(config)
    except ValidationError as error:
        faults += validation_faults(error)
    if not faults:
        return checked

    # Until the model accepts them, nobody knows which values are secrets.
    values = Secrets()
    values.add(value for value in config_values(config) if isinstance(value, str))
    faults = [fault._replace(problem=values.mask(fault.problem)) for fault in faults]
    key = dotted(("plugin", manifest.name, "config", *map(str, faults[0].path[:1])))
    mend = ("unset", key) if faults[0].advice else ("set", key, "VALUE")
    raise PluginError(
        f"The config of {manifest.name!r} is not valid: {summary(faults, 'it')}.",
        sentences(faults[0].advice, f"Run: {identity.command('settings', *mend)}"),
        code=INVALID_CONFIG,
    )


def typed_secrets(value: Any) -> Iterator[str]:
    """The value of every `SecretStr` and its kin in a config."""
    if hasattr(value, "get_secret_value"):
        secret = value.get_secret_value()
        yield secret.decode(errors="replace") if isinstance(secret, bytes) else str(secret)
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from typed_secrets(member)
    elif hasattr(type(value), "__pydantic_fields__") or hasattr(
        type(value), "__dataclass_fields__"
    ):
        yield from typed_secrets(getattr(value, "__dict__", {}))


def _unknown_keys(model: Any, config: dict[str, Any]) -> Iterator[Fault]:
    """pydantic would drop a misspelt key, and the plugin would run on a default in silence."""
    if model.model_config.get("extra") in ("allow", "ignore") or model.__pydantic_root_model__:
        return
    known = []
    for name, field in model.model_fields.items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        known += [name, *(getattr(alias, "path", [alias])[0] for alias in aliases if alias)]
    yield from (unknown_key((key,), known) for key in config if key not in known)
