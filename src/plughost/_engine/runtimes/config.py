"""A plugin's config, checked against its `config_model`."""

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

from pydantic_core import ValidationError

from plughost._engine.base.failures import INVALID_CONFIG
from plughost._engine.base.faults import Fault, in_words, unknown_key
from plughost._engine.base.identity import Identity
from plughost._engine.base.secrets import Secrets, config_values
from plughost._engine.base.shell import toml_argument
from plughost._engine.base.validation import validation_faults
from plughost._engine.base.wording import sentences
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PluginManifest


def checked_config(manifest: PluginManifest, config: dict[str, Any], identity: Identity) -> Any:
    """What becomes `api.config`: the model's instance, or without a model a read-only mapping."""
    if (model := manifest.config_model) is None:
        return MappingProxyType(config)
    faults = list(_unknown_keys(model, config))
    try:
        checked = model.model_validate(config)
    except ValidationError as error:
        faults += validation_faults(error, config)
    if not faults:
        return checked

    # Until the model accepts them, nobody knows which values are secrets.
    values = Secrets()
    values.add(value for value in config_values(config) if isinstance(value, str))
    faults = [fault._replace(problem=values.mask(fault.problem)) for fault in faults]
    key = ("plugin", manifest.name, "config", *map(str, faults[0].path[:1]))
    verb, *value = ["unset"] if faults[0].advice else ["set", "VALUE"]
    advice = faults[0].advice
    if faults[0].problem == "must be a valid string" and len(faults[0].path) == 1:
        advice = "Text that reads like a number needs quotes that the shell passes on."
        value = [toml_argument("VALUE")]
    raise PluginError(
        f"The config of {manifest.name!r} is not valid: {in_words(faults, 'it')}.",
        sentences(advice, f"Run: {identity.settings_command(verb, key, *value)}"),
        code=INVALID_CONFIG,
    )


def _unknown_keys(model: Any, config: dict[str, Any]) -> Iterator[Fault]:
    """pydantic would drop a misspelt key, and the plugin would run on a default in silence."""
    if model.model_config.get("extra") in ("allow", "ignore") or model.__pydantic_root_model__:
        return
    known = []
    for name, field in model.model_fields.items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        known += [name, *(getattr(alias, "path", [alias])[0] for alias in aliases if alias)]
    yield from (unknown_key((key,), known) for key in config if key not in known)
