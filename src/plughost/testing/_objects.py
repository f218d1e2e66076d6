"""An entry point for a plugin that a test holds as an object."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

from plughost.authoring._trial import Trial
from plughost.contract._errors import PluginError

held = SimpleNamespace()
"""The host finds the very object here, and so a test's patches and fakes stay in effect."""
_DISTRIBUTION = "plugin_under_test_"
_numbers = itertools.count()


@contextmanager
def allowed(trial: Trial, plugin: object, settings: Mapping[str, Any]) -> Iterator[str]:
    """Allow an object, or an installed plugin by its name, and give that name."""
    if isinstance(plugin, str):
        trial.allow(plugin, _installed_from(trial, plugin), settings)
        yield plugin
        return
    name, key = _name_of(plugin), f"{_DISTRIBUTION}{next(_numbers)}"
    in_worker = settings.get("isolation", "none") != "none"
    target = _importable(plugin) if in_worker else f"{__name__}:held.{key}"
    trial.offer(key, "0", {name: target})
    trial.allow(name, key, settings)
    setattr(held, key, plugin)
    try:
        yield name
    finally:
        delattr(held, key)


def _installed_from(trial: Trial, name: str) -> str | None:
    """Its one real distribution. An object that is loaded elsewhere may offer the name too."""
    offers = [one.distribution for one in trial.home.installed() if one.name == name]
    real = [distribution for distribution in offers if not distribution.startswith(_DISTRIBUTION)]
    return real[0] if len(real) == 1 else None


def _name_of(plugin: object) -> str:
    described = getattr(plugin, "METADATA", None) or getattr(plugin, "manifest", None)
    if not isinstance(name := getattr(described, "name", None), str):
        raise PluginError(
            f"{plugin!r} has neither a manifest nor METADATA, so it is no plugin.",
            "If its constructor sets the manifest, pass an instance.",
        )
    return name


def _importable(plugin: object) -> str:
    """The target by which a worker, which shares no memory with the test, finds `plugin`."""
    if isinstance(plugin, ModuleType):
        module, target = plugin.__name__, plugin.__name__
    elif isinstance(plugin, type):
        module, target = plugin.__module__, f"{plugin.__module__}:{plugin.__qualname__}"
    else:
        module = target = "__main__"
    if module == "__main__" or "<locals>" in target or not _is_on_path(module):
        raise PluginError(
            f"An isolated plugin is imported by its worker, which cannot import {plugin!r}.",
            "Pass a module on sys.path, a class at the top of one, or an installed plugin's name.",
        )
    return target


def _is_on_path(module: str) -> bool:
    # Not importlib's find_spec, which answers for any module that pytest has loaded by its path.
    return any(finder.find_spec(module.partition(".")[0], None) for finder in sys.meta_path)
