"""The one call path. Every surface only translates to and from `Pipeline.call`."""

import math
from dataclasses import replace
from time import perf_counter
from typing import Any

from pydantic_core import from_json

from plughost._engine.base.deadlines import DeadlineExpired
from plughost._engine.base.failures import (
    as_failure,
    is_interrupt,
    shown,
    unavailable,
    without_secrets,
)
from plughost._engine.base.json_input import Arguments, read_arguments
from plughost._engine.base.secrets import Secrets
from plughost._engine.calling.confirmation import confirmed_arguments
from plughost._engine.calling.routing import Router, require_harmless, stopped_during
from plughost._engine.calling.running import run
from plughost._engine.model.call import PLAIN, Call, CallOptions
from plughost._engine.model.document import Documents
from plughost._engine.model.settings import Limits
from plughost._engine.schema.model_habits import as_meant
from plughost._engine.schema.results import encode_untyped, limited, result_in
from plughost._engine.telemetry.recorder import Recorder
from plughost.contract._context import ConfirmCallback
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import PluginError


class Pipeline:
    def __init__(
        self, router: Router, documents: Documents, recorder: Recorder, secrets: Secrets
    ) -> None:
        self.limits = Limits()
        self.timeout_cap = math.inf
        self.safe_mode = False
        self.confirm: ConfirmCallback | None = None
        self._router = router
        self._routes = router.registry.routes
        self._documents = documents
        self._recorder = recorder
        self._hooks = recorder.bus.hooks
        self._secrets = secrets

    async def call(self, name: str, arguments: Arguments, options: CallOptions = PLAIN) -> Envelope:
        """Make one call. Only the caller's own cancellation or Ctrl-C is ever raised."""
        call = Call(name, options, self._documents.default)
        try:
            # Resolve and authorise, loading the plugin if this is its first call.
            operation, plugin = self._routes.get(name) or self._router.unknown(call)
            call.operation = operation
            if operation.required_capabilities:
                self._router.authorise(operation, options.context)
            if not plugin.ready:
                operation, plugin = await self._router.awaken(call)
            if options.read_only or options.repeatable:
                require_harmless(operation, options)
            handler = operation.handler

            # Validate.
            if type(arguments) is not dict:
                arguments = read_arguments(arguments, self.limits.input_bytes)
            if options.from_model:
                arguments = as_meant(arguments, operation.input_schema, operation.input_schema)
                assert isinstance(arguments, dict)
            timeout = options.timeout or plugin.timeout or handler.timeout or self.limits.timeout
            call.cap = cap = self.timeout_cap
            call.timeout = timeout if timeout < cap else cap
            call.safe_mode = self.safe_mode
            checked = handler.validate(arguments, call)

            # Confirm. A person may take minutes, so the agreed call starts again from the top.
            if operation.confirm and not options.confirmed:
                await handler.preflight(checked, call)
                agreed = await confirmed_arguments(call, arguments, options.confirm or self.confirm)
                call.operation = None  # from here on it is the second call that is recorded
                return await self.call(name, agreed, replace(options, confirmed=True))

            # Run.
            own_document = options.session is not None and self._documents.of_call.set(call.session)
            plugin.in_flight += 1
            try:
                result = await run(operation, plugin, arguments, checked, call)
            except DeadlineExpired:
                if plugin.stopped:
                    raise stopped_during(call) from None
                raise
            finally:
                plugin.in_flight -= 1
                if own_document:
                    self._documents.of_call.reset(own_document)

            # Check the output, and limit it.
            if type(result) is Envelope:
                result = result_in(result)
            if not options.native:
                call.output = limited(handler.encode(result), self.limits.output_bytes)
                result = from_json(call.output)
        except BaseException as error:
            call.duration = perf_counter() - call.started
            if is_interrupt(error):
                self._recorder.interrupted(call)
                raise
            envelope = self._failed(call, as_failure(call.name, error), arguments)
        else:
            call.duration = perf_counter() - call.started
            self._recorder.succeeded(call, operation)
            envelope = Envelope(True, result, None, call.meta)

        if self._hooks:
            # Hooks get a copy where there is one, so that they cannot change the answer.
            result = from_json(call.output) if call.output else envelope.data
            await self._recorder.announce_call(call, result)
        return envelope

    def cut_short(self, name: str) -> Envelope:
        """The answer for a call that was cancelled, though not by its caller."""
        failure = PluginError(f"{name!r} cancelled its own task.", "Report this to its author.")
        if self._router.closed:
            failure = unavailable(f"The host was shut down while {name!r} was running.")
        return self.refuse(name, failure)

    def refuse(self, name: str, failure: PluginError) -> Envelope:
        """An envelope for a call that a surface could not even make, recorded like any other."""
        call = Call(name, PLAIN, self._documents.default)
        call.operation, call.duration = self._router.registry.get(name), 0.0
        return self._failed(call, failure, None)

    def _failed(self, call: Call, failure: PluginError, arguments: Arguments) -> Envelope:
        error = shown(failure, self._secrets)
        call.output = b""
        if error.data is not None:
            try:
                call.output = limited(encode_untyped(error.data), self.limits.output_bytes)
            except Exception as unfit:
                error = shown(as_failure(call.name, unfit), self._secrets)
        call.error = error
        self._recorder.failed(call, error, arguments)
        data: Any
        if call.options.native:
            data = without_secrets(failure, self._secrets)
        else:
            data = from_json(call.output) if call.output else None
        return Envelope(False, data, ErrorInfo(error.code, error.message, error.hint), call.meta)
