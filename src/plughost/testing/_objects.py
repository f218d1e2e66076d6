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
"""The host imports the test's own object from here, so that patches and fakes stay in effect."""
_DISTRIBUTION = "plugin_under_test_"
_numbers = itertools.count()


@contextmanager
def allowed(trial: Trial, plugin: object, settings: Mapping[str, Any]) -> Iterator[str]:
    """Allow a plugin, given as an object or as an installed plugin's name, and yield its name."""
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
    """Return the plugin's only real distribution, ignoring those made up for other tests."""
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
    """Return the entry-point target by which a worker process can import `plugin`."""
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
    # importlib's find_spec would also find a module that pytest has loaded by its path.
    return any(finder.find_spec(module.partition(".")[0], None) for finder in sys.meta_path)
