"""Learning what a version offers, without making it current."""

import asyncio
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from plughost._engine.assembly import Host, HostOptions
from plughost._engine.base.credentials import masked_words
from plughost._engine.base.identity import Folders
from plughost._engine.base.secrets import MASK, Secrets, is_reference, map_config
from plughost._engine.loading.home import Home
from plughost._engine.loading.trial import Trial
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import PluginSettings, ServerSettings, Settings
from plughost._engine.runtimes.sandbox.policy import require_sandbox
from plughost.contract._errors import PluginError

_TEXT, _URL = "stand-in", "https://stand-in.invalid/"
_NUMBER = 1000
"""It stands in for any larger number, which could be a PIN."""


class _Preview(Home):
    """A home in which one candidate is all that is installed."""

    def __init__(self, home: Home, candidate: Candidate, settings: Settings) -> None:
        super().__init__(home.identity)
        self.folders, self.start_folder = home.folders, home.start_folder
        self._candidate, self._settings = candidate, settings

    def settings(self) -> Settings:
        return self._settings

    def candidates(self, settings: Settings) -> list[Candidate]:
        return [self._candidate]


def inspect(options: HostOptions, candidate: Candidate, settings: Settings) -> Trial:
    """In a sandbox with no grants, no secrets and empty folders, since it is not yet trusted."""
    assert options.home is not None
    require_sandbox()
    # The sandbox keeps clear of each secret that the settings refer to.
    references = [one for own in settings.plugins.values() for one in own.references]
    others = {"": PluginSettings(config={"references": references})}
    failures = []
    for own in _stand_ins(settings.plugin(candidate.name)):
        tables = {candidate.name: own, **others}
        alone = Settings(True, allow=(candidate.name,), plugins=tables, limits=settings.limits)
        home = _Preview(options.home, replace(candidate, server=own.mcp), alone)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            cache, state, data, home.start_folder = (Path(scratch, name) for name in "csdw")
            home.folders = Folders(home.folders.config, cache, state, data)
            home.start_folder.mkdir()
            bare = HostOptions(home, points=options.points, capabilities=options.capabilities)
            try:
                with _silenced(home.identity.log.getChild(f"plugin.{candidate.name}")):
                    return _try_out(bare, candidate.name)[0]
            except PluginError as error:
                failures.append(error)
    raise failures[0]


def start_once(
    options: HostOptions, candidate: Candidate, settings: Settings
) -> tuple[Trial, Secrets]:
    """With all that the settings give it, and so only after the user has agreed."""
    assert options.home is not None
    home = _Preview(options.home, candidate, settings)
    return _try_out(replace(options, home=home), candidate.name)


def _try_out(options: HostOptions, name: str) -> tuple[Trial, Secrets]:
    async def run() -> tuple[Trial, Secrets]:
        host = Host(options)
        try:
            return await host.try_out(name), host.secrets
        finally:
            await host.close()

    return asyncio.run(run())


@contextmanager
def _silenced(log: logging.Logger) -> Iterator[None]:
    """What it prints would bury the review, or could pass for a part of it."""
    propagates, log.propagate = log.propagate, False
    log.addHandler(nowhere := logging.NullHandler())
    try:
        yield
    finally:
        log.removeHandler(nowhere)
        log.propagate = propagates


def _stand_ins(own: PluginSettings) -> Iterator[PluginSettings]:
    """Settings to try in turn. Any text may be a secret, and many plugins need some to load."""
    values = own.mcp.env if own.mcp else own.config
    tables = [_replaced(values, secret) for secret in (_TEXT, _URL)]
    tables.append({key: one for key, one in values.items() if isinstance(one, bool)})
    bare = PluginSettings(isolation="sandbox", memory_mb=own.memory_mb)
    for table in (one for number, one in enumerate(tables) if one not in tables[:number]):
        if own.mcp:
            words = tuple(word.replace(MASK, _TEXT) for word in masked_words(own.mcp.command))
            yield replace(bare, mcp=ServerSettings(words, env=table))
        else:
            yield replace(bare, config=table)


def _replaced(values: Any, secret: str) -> dict[str, Any]:
    def stand_in(key: str, value: Any) -> Any:
        if isinstance(value, str):
            return _URL if "://" in value else _TEXT
        if isinstance(value, int | float):
            return value if abs(value) < _NUMBER else _NUMBER
        return secret if is_reference(value) else value

    return map_config(values, stand_in)
