"""The one call path. Every surface only translates to and from `Pipeline.call`."""

import math
from asyncio import get_running_loop
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, cast

from pydantic_core import from_json

from plughost._engine.base.cache import ResultCache
from plughost._engine.base.cancellation import (
    CancelledFromWithin,
    GaveUp,
    clear_cancellations,
    contained,
)
from plughost._engine.base.deadlines import Aborted, DeadlineExpired
from plughost._engine.base.failures import (
    as_failure,
    host_error,
    is_interrupt,
    unavailable,
    without_secrets,
)
from plughost._engine.base.guests import current_guest, is_guest, join_loop
from plughost._engine.base.json_input import Arguments, read_arguments
from plughost._engine.base.toml_keys import dotted
from plughost._engine.calling.confirmation import confirmed_arguments
from plughost._engine.calling.execution import Policy, execute
from plughost._engine.calling.generator_run import Collection, Run, timed_out
from plughost._engine.calling.nesting import nested_call, time_left
from plughost._engine.calling.routing import Router
from plughost._engine.calling.stream import Stream
from plughost._engine.model.call import Call
from plughost._engine.model.files import require_files_within
from plughost._engine.model.handler import WAITING, Native, Outcome
from plughost._engine.model.operation import Operation
from plughost._engine.model.options import Controls
from plughost._engine.model.plugin import Version
from plughost._engine.model.request import PLAIN, CallOptions, current_request
from plughost._engine.model.runtime import HostContext, NotStarted, State
from plughost._engine.schema.attachments import SEPARATOR, parted, placed
from plughost._engine.schema.model_habits import as_meant
from plughost._engine.schema.results import for_caller, sized_parts, unreadable
from plughost._engine.telemetry.recorder import Recorder
from plughost._engine.telemetry.tracing import Caller
from plughost.contract._context import ConfirmCallback
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._file import File

RETRIES_WHEN_ASKED = 3
_BACKSTOP_SECONDS = 0.02
_RUNNING = State.RUNNING


class Pipeline:
    def __init__(
        self,
        router: Router,
        context: HostContext,
        recorder: Recorder,
        controls: Controls,
        confirm: ConfirmCallback | None,
        traced: Callable[[Caller], Caller],
    ) -> None:
        self.entrance = traced(self.call)
        """`call`, for every caller but itself."""
        self._nest = partial(nested_call, self.entrance)
        self._router = router
        self._routes, self._internal = router.registry.routes, router.registry.internal
        self._loader = router.loader
        self._documents = context.documents
        self._secrets = context.secrets
        self._recorder = recorder
        self._hooks = recorder.events.hooks
        self._controls = controls
        self._confirm = confirm

    async def call(
        self,
        name: str,
        arguments: Arguments,
        options: CallOptions = PLAIN,
        gave_up: GaveUp | None = None,
    ) -> Envelope:
        """Make one call. Only a cancellation or Ctrl-C is ever raised.

        A caller that has a task to itself gives `gave_up`. Then only its own cancellation is.
        A guest may await this, and then gives `gave_up` too.
        """
        call = Call(name, options, self._documents.default)
        try:
            # Resolve and authorise, loading the plugin if it is not running.
            routes = self._internal if options.at_point else self._routes
            route, guest = routes.get(name), current_guest() if gave_up else None
            if guest and route and (route[0].handler.needs_task or route[0].confirm):
                await join_loop()
                route = routes.get(name)
            if route and route[1].state is _RUNNING and not options.parent:
                operation, plugin = route
                call.operation = operation
                if operation.required_capabilities:
                    self._router.authorise(operation, options.context)
            else:
                await join_loop()
                operation, plugin = await self._router.running_route(call)
                call.started = perf_counter()
            if options.read_only or options.repeatable:
                operation.require_harmless(options)

            # Validate.
            handler, settings, controls = operation.handler, self._loader.settings, self._controls
            if type(arguments) is not dict:
                arguments = read_arguments(arguments, settings.limits.input_bytes)
            elif operation.takes_files:
                require_files_within(arguments, settings.limits.input_bytes)
            if options.from_model:
                arguments = as_meant(arguments, operation.input_schema, operation.input_schema)
                assert isinstance(arguments, dict)
            timeout = (
                options.timeout or plugin.timeout or handler.timeout or settings.limits.timeout
            )
            if timeout > controls.hard_timeout or timeout > settings.project_timeout:
                timeout = self._most_seconds
            if options.parent:
                timeout = min(timeout, time_left(call, options.parent))
            elif operation.point and operation.timeout and not (options.timeout or plugin.timeout):
                timeout = min(timeout, operation.timeout)
            call.timeout = timeout
            call.output_bytes = settings.limits.output_bytes
            call.safe_mode = controls.safe_mode
            call.document_version = (
                self._documents.version(call.session) if handler.caches else None
            )
            checked = handler.validate(arguments, call)

            # Confirm. A person may take minutes, so the agreed call starts again from the top.
            if (
                operation.confirm
                and not options.confirmed
                and (operation.guarded or not options.waives_confirmation)
            ):
                await handler.preflight(checked, call)
                agreed = await confirmed_arguments(
                    call, arguments, options.confirm or self._confirm
                )
                if agreed is None:
                    return WAITING
                return await self.call(name, agreed, replace(options, confirmed=True), gave_up)

            # Run.
            own_document = options.session is not None and self._documents.of_call.set(call.session)
            edit = None
            if operation.required_capabilities:
                edit = self._documents.begin_edit(operation)
            call.in_flight = plugin.version.calls
            call.in_flight.add(call)
            call.reached_handler = True
            call.nest, call.loop = self._nest, guest.loop if guest else get_running_loop()
            entered = current_request.set(call)
            try:
                if operation.self_guarded:
                    # safe_execute does the rest. This deadline only catches an override that hangs.
                    seconds = self._most_seconds if options.retry else timeout
                    work = execute(handler.run, checked, call, seconds, None, _BACKSTOP_SECONDS)
                    outcome = handler.outcome(await work, call)
                elif operation.cache_ttl or operation.retries or options.retry or operation.streams:
                    outcome = await self._run_repeatably(
                        call, operation, plugin.version, arguments, checked
                    )
                elif handler.is_inline:
                    outcome = handler.outcome(await handler.run(checked, call), call)
                else:
                    work = execute(handler.run, checked, call, timeout)
                    outcome = handler.outcome(await work, call)
            finally:
                call.in_flight.discard(call)
                call.end_nesting()
                try:  # noqa: SIM105 (`suppress` would cost every call more than this does)
                    current_request.reset(entered)
                except ValueError:  # it was left behind, and ends in another task
                    pass
                if own_document:
                    self._documents.of_call.reset(own_document)
                if edit or not operation.read_only:
                    self._documents.note_effects(call.session, edit)

            # Answer, and record.
            if type(outcome) is bytes:
                try:
                    if SEPARATOR in outcome:
                        outcome, files, _ = sized_parts(outcome, call.output_bytes)
                        data, call.files = handler.decode_with(outcome, files), files
                    else:
                        data = handler.decode(outcome)
                except ValueError as unfit:
                    raise unreadable(unfit) from None
                call.output = outcome
            elif type(outcome) is Native:
                data = outcome.value
            else:
                raise cast(PluginError, outcome)
        except BaseException as error:
            if type(error) is NotStarted:
                return await self.call(name, arguments, options, gave_up)
            if is_interrupt(error := contained(error, gave_up)):
                self._recorder.interrupted(call)
                raise
            envelope = self._failed(call, self._failure_for(call, error))
        else:
            if plugin.restarts.failures:
                plugin.restarts.reset()
            self._recorder.succeeded(call, operation)
            envelope = Envelope(True, data, None, call.meta)

        if gave_up and not is_guest():
            await clear_cancellations(gave_up)
        if self._hooks:
            await join_loop()
            # Hooks get a copy where there is one, so that they cannot change the answer.
            result = _data_of(call) if call.output else envelope.data
            await self._recorder.announce_call(call, result)
        return envelope

    def refuse(self, name: str, failure: PluginError) -> Envelope:
        """An envelope for a call that a surface could not even make, recorded like any other."""
        call = Call(name, PLAIN, self._documents.default)
        if route := self._routes.get(name) or self._loader.former_route(name):
            call.operation = route[0]
        return self._failed(call, failure)

    def _run_repeatably(
        self, call: Call, operation: Operation, version: Version, arguments: Any, checked: Any
    ) -> Awaitable[Outcome]:
        handler, options = operation.handler, call.options
        reader = options.reader if operation.streams else None
        generator: Run | None = None

        async def run(checked: Any, call: Call) -> Outcome:
            nonlocal generator
            current_request.set(attempt := call.new_attempt())
            try:
                if operation.streams:
                    start = reader.start_run if isinstance(reader, Stream) else Collection
                    generator = start(attempt, handler)
                    return await generator.outcome(checked, version.closing)
                return handler.outcome(await handler.run(checked, attempt), attempt)
            finally:
                attempt.end_nesting()
                call.reached_handler = attempt.reached_handler

        async def follow_restart() -> None:
            """An attempt that timed out may have cost the plugin its worker."""
            nonlocal handler, version
            if version.runtime and version.runtime.state is not _RUNNING:
                version.calls.discard(call)
                reloaded, plugin = await self._router.running_route(call)
                if reloaded != operation:
                    raise unavailable(f"{call.name!r} changed between attempts.", "Call it again.")
                handler, version = reloaded.handler, plugin.version
                call.in_flight = version.calls
                call.in_flight.add(call)

        cache = version.caches.get(call.name)
        if operation.cache_ttl and not cache:
            cache = version.caches[call.name] = ResultCache(operation.cache_ttl)
        terms = (call.context.user_id, call.document_version, options.native, call.output_bytes)
        asked = RETRIES_WHEN_ASKED if options.retry and operation.repeatable else 0
        policy = Policy(
            call.name,
            operation.retries or asked,
            None if call.document_version is None else cache,
            (terms, arguments),
            math.inf if reader else self._most_seconds,
            follow_restart,
            lambda: generator is not None and generator.has_streamed,
        )
        # A reader applies the timeout itself, to each wait.
        return execute(run, checked, call, math.inf if reader else call.timeout, policy)

    @property
    def _most_seconds(self) -> float:
        return min(self._controls.hard_timeout, self._loader.settings.project_timeout)

    def _failure_for(self, call: Call, error: BaseException) -> PluginError:
        if isinstance(error, Aborted) and call.options.reader:
            return unavailable(
                f"The plugin {call.plugin!r} was reloaded or stopped, which ended {call.name!r}.",
                "It may have done part of its work. To get the rest, start it again.",
            )
        if isinstance(error, Aborted):
            return unavailable(
                f"The plugin {call.plugin!r} was stopped while {call.name!r} was running.",
                "The call may have done part of its work.",
            )
        if isinstance(error, DeadlineExpired) and call.operation and call.operation.streams:
            return timed_out(call, error)
        if isinstance(error, DeadlineExpired) and call.was_left_in_line:
            setting = dotted(("plugin", str(call.plugin), "max_workers"))
            return host_error(
                ErrorCode.TIMEOUT,
                f"{call.name!r} did not get a worker within {error.seconds:g} s.",
                f"It was not run. Call again when the plugin is less busy, or raise {setting}.",
            )
        if isinstance(error, CancelledFromWithin) and self._loader.closed:
            return unavailable(f"The host was shut down while {call.name!r} was running.")
        if call.operation and call.operation.service:
            return as_failure(call.name, error, call.plugin, "the application's")
        return as_failure(call.name, error, call.plugin)

    def _failed(self, call: Call, failure: PluginError) -> Envelope:
        most_bytes = self._loader.settings.limits.output_bytes
        error, output = for_caller(call.name, failure, self._secrets, most_bytes)
        call.output, call.files = parted(output)
        try:
            data = _data_of(call) if output else None
        except ValueError as unfit:
            return self._failed(call, unreadable(unfit))
        self._recorder.failed(call, error)
        if call.options.native:
            data = without_secrets(failure, self._secrets)
        return call.failed(error, data)


def _data_of(call: Call) -> Any:
    return placed(from_json(call.output), call.files, File.to_dict)
