"""Taking one version of a plugin through its runtime's steps, each within a time limit."""

import asyncio
import os
from collections.abc import Callable, Collection, Coroutine
from time import monotonic
from typing import Any, TypeVar

from plughost._engine.base.deadlines import DeadlineExpired, abort, within
from plughost._engine.base.explaining import StrayCancellation, explain
from plughost._engine.base.identity import Identity
from plughost._engine.base.wording import listed
from plughost._engine.model.call import Call
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.outlet import CLOSING_SECONDS
from plughost._engine.model.plugin import Version
from plughost._engine.model.registry import Registry
from plughost._engine.model.runtime import Runtime
from plughost._engine.model.settings import PluginSettings
from plughost._engine.telemetry.recorder import Recorder
from plughost.contract._errors import PluginError

Result = TypeVar("Result")

DRAIN_SECONDS = 5.0
CLEANUP_SECONDS = 10.0
_UNWIND_SECONDS = 0.3


class Steps:
    def __init__(
        self, identity: Identity, registry: Registry, recorder: Recorder, options: LoadOptions
    ) -> None:
        self._identity = identity
        self._registry = registry
        self._recorder = recorder
        self._options = options

    async def open(self, version: Version) -> None:
        """Import the plugin or start the server, which gives its manifest."""
        assert version.runtime is not None
        version.manifest = await self._take(
            version, version.runtime.opening, version.runtime.open()
        )

    async def register(self, version: Version) -> None:
        assert version.runtime is not None
        version.declared = await self._take(version, "registering", version.runtime.register())

    async def start(
        self, version: Version, settings: PluginSettings, alongside: Collection[str] = ()
    ) -> None:
        """Register and start an opened version. `alongside` are those to be committed with it."""
        assert version.runtime is not None
        self.require_dependencies(version, alongside)
        await self.register(version)
        version.narrow(settings)
        self._registry.check(version)
        await self._take(version, "starting", version.runtime.start())
        if self._options.examining:
            await self._take(version, "checking its health", version.runtime.check_health())

    def require_dependencies(self, version: Version, alongside: Collection[str] = ()) -> None:
        needed = version.requires if self._options.enforce_requires else ()
        loaded = self._registry.plugins
        if absent := [name for name in needed if name not in loaded and name not in alongside]:
            raise PluginError(
                f"The plugin {version.name!r} requires {listed(map(repr, absent))}, "
                "which is not loaded.",
                f"To see why, run: {self._identity.command('plugins', 'doctor', *absent)}",
            )

    async def stop(self, version: Version, drain_seconds: float = 0) -> None:
        """Let calls in flight finish, for a while, and then clean up. It never fails."""
        await drain([version], drain_seconds)
        if version.calls:
            abort(version.calls)
            await drain([version], _UNWIND_SECONDS)
        loop = asyncio.get_running_loop()
        if closing := [task for task in version.closing if task.get_loop() is loop]:
            await asyncio.wait(closing, timeout=CLOSING_SECONDS)
        await self.clean_up(version)

    async def clean_up(self, version: Version) -> None:
        async with version.cleaning_up:  # a second stop would end the first one's worker
            if runtime := version.runtime:
                await stop_in_time(version.name, runtime.stop, self._recorder.report, runtime)

    async def _take(
        self, version: Version, doing: str, step: Coroutine[Any, Any, Result]
    ) -> Result:
        return await bounded(version.name, doing, self._options.step_seconds, step, version.runtime)


def worker_places() -> asyncio.Semaphore:
    """Limits the workers that start side by side."""
    return asyncio.Semaphore(max(2, os.cpu_count() or 1))


async def drain(versions: Collection[Version], seconds: float) -> None:
    """Wait for the calls in flight. A stream has no deadline, so it is ended if need be."""
    began, ended = monotonic(), set[Call]()
    # Polling spares the call path an event.
    while any(version.calls for version in versions) and (waited := monotonic() - began) < seconds:
        streams = {
            call
            for version in versions
            for call in version.calls
            if (reader := call.options.reader) and call.operation and call.operation.streams
            if reader.is_neglected or waited > DRAIN_SECONDS
        }
        abort(streams - ended)
        ended |= streams
        await asyncio.sleep(0.005)


async def stop_in_time(
    plugin: str,
    stop: Callable[[], Coroutine[Any, Any, None]],
    report: Callable[[str, str, PluginError], object],
    runtime: Runtime | None = None,
) -> None:
    """Stop a runtime or one of its workers. A failure is reported, and not raised."""
    try:
        await bounded(plugin, "cleaning up", CLEANUP_SECONDS, stop(), runtime)
    except PluginError as error:
        report("cleanup", plugin, error)


async def bounded(
    plugin: str,
    doing: str,
    seconds: float,
    step: Coroutine[Any, Any, Result],
    runtime: Runtime | None = None,
) -> Result:
    """Await a step within its time limit. A `runtime` may know why it took too long."""
    try:
        return await within(seconds, step)
    except DeadlineExpired:
        message = f"The plugin {plugin!r} timed out: it was still {doing} after {seconds:g} s."
        raise (runtime or Runtime()).timed_out(message) from None
    except StrayCancellation as error:
        raise PluginError(
            f"The plugin {plugin!r} failed while {doing}: {explain(error)}",
            "Report it to its author.",
        ) from None
