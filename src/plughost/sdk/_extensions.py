"""Calling the plugins that implement an extension point."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload

from plughost._engine.base.cancellation import GaveUp
from plughost._engine.base.contexts import in_own_context
from plughost._engine.base.failures import host_error
from plughost._engine.base.guests import join_loop
from plughost._engine.base.wording import did_you_mean, sentences
from plughost._engine.host import Host, Stream
from plughost._engine.model.operation import Operation
from plughost._engine.model.point import Point
from plughost._engine.model.request import CallOptions
from plughost.contract._answer import Answer
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.sdk._loop_thread import LoopThread
from plughost.sdk._streams import envelopes, envelopes_async

P = ParamSpec("P")
Result_co = TypeVar("Result_co", covariant=True)
Value = TypeVar("Value")


@dataclass(frozen=True)
class AsyncExtensions(Generic[P, Result_co]):
    """This is `Extensions` for async code. `AsyncWorkbench.extensions` returns it.

    Await `all`, `first` and `chain`, and use `async for` with `stream`. `Extensions` describes
    the members in full.
    """

    _host: Host
    _point: Point
    _options: CallOptions
    _only: str | None = None

    @property
    def plugins(self) -> list[str]:
        """The names of the implementing plugins, in calling order."""
        return [one.plugin for one in self._implementations()]

    def only(self, plugin: str) -> Self:
        """Return a copy of this object that calls only the named plugin."""
        return replace(self, _only=plugin)

    @overload
    async def all(
        self: "AsyncExtensions[P, Iterator[Value]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> list[Answer[list[Value]]]: ...

    @overload
    async def all(self, /, *args: P.args, **kwargs: P.kwargs) -> list[Answer[Result_co]]: ...

    async def all(self, /, *args: Any, **kwargs: Any) -> list[Answer[Any]]:
        """Call every plugin, and return their answers in calling order, failures included."""
        arguments, options = self._prepared(self._point.named(args, kwargs), may_decline=False)
        if refusal := self._refusal():
            return [refusal]
        host, implementations = self._host, self._implementations()
        plugins = host.registry.plugins
        isolated = [
            one.plugin
            for one in implementations
            if not one.handler.is_inline
            and (plugin := plugins.get(one.plugin))
            and plugin.isolation != "none"
        ]

        async def in_turn(gave_up: GaveUp | None) -> list[Answer[Any]]:
            answers: list[Answer[Any]] = []
            for one in implementations:
                call = host.call(one.name, arguments, options, gave_up)
                envelope = await (in_own_context(call) if one.handler.needs_task else call)
                answers.append(Answer(one.plugin, envelope))
            return answers

        if not isolated or len(implementations) == 1 or host.closed:
            return await host.contained(in_turn)
        await join_loop()
        names = [one.plugin for one in implementations]
        async with asyncio.TaskGroup() as group:
            started = {n: group.create_task(self._call(n, arguments, options)) for n in isolated}
            return [
                await (started.get(name) or self._call(name, arguments, options)) for name in names
            ]

    @overload
    async def first(
        self: "AsyncExtensions[P, Iterator[Value]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Answer[list[Value]] | None: ...

    @overload
    async def first(
        self: "AsyncExtensions[P, Value | None]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Answer[Value] | None: ...

    async def first(self, /, *args: Any, **kwargs: Any) -> Answer[Any] | None:
        """Return the first answer that is a failure or is not `None`, or else `None`."""
        arguments, options = self._prepared(self._point.named(args, kwargs), may_decline=True)
        for name in self._plugins_to_call():
            answer = await self._call(name, arguments, options)
            if not answer.ok or answer.value is not None:
                return answer
        return None

    async def chain(
        self: "AsyncExtensions[P, Value | None]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Answer[Value]:
        """Pass the first argument through each plugin in turn, and stop at a failure."""
        point = self._point
        if not point.parameters:
            raise TypeError(f"{point} has no parameter to pass along a chain.")
        arguments, key = point.named(args, kwargs), point.parameters[0]
        if key not in arguments:
            arguments[key] = point.check_arguments(arguments, None)[key]
        last: Answer[Any] = Answer(None, Envelope(True))
        for name in (names := self._plugins_to_call()):
            last = await self._call(name, *self._prepared(arguments, may_decline=True))
            if not last.ok:
                return last
            if last.value is not None:
                arguments[key] = last.value
                if name != names[-1] and (refusal := self._unfit_for_chain(name, arguments)):
                    return refusal
        return Answer(last.plugin, Envelope(True, arguments[key], None, lambda: last.meta))

    def stream(
        self: "AsyncExtensions[P, Iterator[Value]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncGenerator[Answer[Value], None]:
        """Yield an answer for each item, plugin after plugin. A failure ends a plugin's items."""
        arguments = self._stream_arguments(args, kwargs)

        async def answers() -> AsyncGenerator[Answer[Any], None]:
            for name in self._plugins_to_call():
                if isinstance(opened := self._open(name, arguments), Answer):
                    yield opened
                    continue
                async with aclosing(envelopes_async(opened)) as items:
                    async for envelope in items:
                        yield Answer(name, envelope)

        return answers()

    def _implementations(self) -> Sequence[Operation]:
        found = self._host.implementations(self._point.name)
        return found if self._only is None else [o for o in found if o.plugin == self._only]

    def _prepared(
        self, arguments: dict[str, Any], *, may_decline: bool
    ) -> tuple[dict[str, Any], CallOptions]:
        checked, own = self._point.checked_once(arguments), self._options
        options = CallOptions(own.context, own.timeout, at_point=True, may_decline=may_decline)
        options.checked_by_point = checked is not None
        return arguments if checked is None else checked, options

    def _unfit_for_chain(self, plugin: str, arguments: dict[str, Any]) -> Answer[Any] | None:
        """Check each value as it is returned, or the next plugin would be blamed for it."""
        point = self._point
        try:
            point.check_arguments(arguments, None)
        except PluginError as error:
            refusal = host_error(
                ErrorCode.INVALID_OUTPUT,
                f"The result of {plugin!r} cannot be passed along the chain. {error.message}",
                f"In a chain, each result of {point} must fit its first parameter.",
                record="The plugin's result cannot be passed along the chain.",
            )
            return Answer(plugin, self._host.refuse(f"{plugin}:{point.name}", refusal))
        return None

    def _stream_arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        if not self._point.terms.streams:
            raise TypeError(f"{self._point} does not return an Iterator. Use all() instead.")
        return self._point.named(args, kwargs)

    def _open(self, plugin: str, arguments: dict[str, Any]) -> Stream | Answer[Any]:
        name = f"{plugin}:{self._point.name}"
        return self._refusal() or self._host.stream(name, arguments, self._options)

    def _plugins_to_call(self) -> list[str]:
        return self.plugins if self._only is None else [self._only]

    async def _call(
        self, plugin: str, arguments: dict[str, Any], options: CallOptions
    ) -> Answer[Any]:
        name = f"{plugin}:{self._point.name}"
        return self._refusal() or Answer(
            plugin, await self._host.call_in_task(name, arguments, options)
        )

    def _refusal(self) -> Answer[Any] | None:
        """Return a failure if `only` names a plugin that does not implement the point."""
        host, plugin = self._host, self._only
        if plugin is None or self.plugins:
            return None
        others = [one.plugin for one in host.implementations(self._point.name)]
        refusal = host_error(
            ErrorCode.UNKNOWN_OPERATION,
            f"No loaded plugin named {plugin!r} implements {self._point.name!r}.",
            sentences(
                did_you_mean(plugin, others),
                f"To see which do, run: {host.identity.command('plugins', 'points')}",
            ),
        )
        return Answer(plugin, host.refuse(f"{plugin}:{self._point.name}", refusal))


@dataclass(frozen=True)
class Extensions(Generic[P, Result_co]):
    """This object calls the plugins that implement one extension point.

    Get it from `Workbench.extensions`. It stays valid across a reload. `all`, `first`, `chain`
    and `stream` take the point's own parameters, and raise `TypeError` if the call does not match
    its signature. Every other problem is returned as a failed `Answer`.

    Each plugin gets a copy of the arguments, with the point's defaults filled in. Its result is
    converted to the point's return type, and a result that does not fit is `invalid_output`.
    `first` and `chain` accept `None` whatever that type is.

    An allowed plugin that has loaded before gives failed answers if it stops loading or does not
    match its pin. A plugin that has never loaded gives no answer. If a missing answer would
    mislead, check `Workbench.plugins()` for records that are `broken`.
    """

    _async: AsyncExtensions[P, Result_co]
    _loop: LoopThread
    _on_loop: Callable[[Callable[[], Any]], Any]

    @property
    def plugins(self) -> list[str]:
        """The names of the implementing plugins, in calling order. Reading this imports nothing.

        A higher priority comes first. Equal priorities are in the order of loading.
        """
        return list(self._on_loop(lambda: self._async.plugins))

    def only(self, plugin: str) -> Self:
        """Return a copy of this object that calls only the named plugin.

        If that plugin does not implement the point, its answer is a failure.
        """
        return replace(self, _async=self._async.only(plugin))

    @overload
    def all(
        self: "Extensions[P, Iterator[Value]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> list[Answer[list[Value]]]: ...

    @overload
    def all(self, /, *args: P.args, **kwargs: P.kwargs) -> list[Answer[Result_co]]: ...

    def all(self, /, *args: Any, **kwargs: Any) -> list[Answer[Any]]:
        """Call every plugin, and return their answers in calling order, failures included.

        Isolated plugins run concurrently, and the others run in turn. If the point returns an
        iterator, each answer holds a list.
        """
        return self._loop.call(lambda _: self._async.all(*args, **kwargs))

    @overload
    def first(
        self: "Extensions[P, Iterator[Value]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Answer[list[Value]] | None: ...

    @overload
    def first(
        self: "Extensions[P, Value | None]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Answer[Value] | None: ...

    def first(self, /, *args: Any, **kwargs: Any) -> Answer[Any] | None:
        """Return the first answer that is a failure or is not `None`, or else `None`.

        Later plugins are not called or imported. If the point returns an iterator, the answer
        holds a list.
        """
        return self._loop.call(lambda _: self._async.first(*args, **kwargs))

    def chain(
        self: "Extensions[P, Value | None]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Answer[Value]:
        """Pass the first argument through each plugin in turn, and stop at a failure.

        Each plugin receives the value so far. A plugin that returns `None` leaves it unchanged. A
        result that the next plugin could not take as its first parameter is `invalid_output`.

        Returns:
            An answer with the final value, or the first failure. If no plugin implements the
            point, the answer holds the input.

        Raises:
            TypeError: The point has no parameter.
        """
        return self._loop.call(lambda _: self._async.chain(*args, **kwargs))

    def stream(
        self: "Extensions[P, Iterator[Value]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Generator[Answer[Value], None, None]:
        """Yield an answer for each item, plugin after plugin. A failure ends a plugin's items.

        Raises:
            TypeError: The point does not return an `Iterator`.
        """
        inner = self._async
        arguments = inner._stream_arguments(args, kwargs)

        def answers() -> Generator[Answer[Any], None, None]:
            for name in self._on_loop(inner._plugins_to_call):
                opened = self._on_loop(partial(inner._open, name, arguments))
                if isinstance(opened, Answer):
                    yield opened
                    continue
                with closing(envelopes(opened, self._loop)) as items:
                    for envelope in items:
                        yield Answer(name, envelope)

        return answers()
