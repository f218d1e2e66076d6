"""An application's extension point, and the operations that implement it."""

import inspect
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from plughost._engine.base.json_input import parse_json
from plughost._engine.base.json_schema import has_files
from plughost._engine.base.schema_gaps import ABSENT, UNKNOWN, input_gaps
from plughost._engine.base.wording import did_you_mean, listed, sentences
from plughost._engine.model.handler import Handler, Outcome
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import Request
from plughost._engine.model.transfer import pack_arguments
from plughost._engine.schema.arguments import argument_checker
from plughost._engine.schema.attachments import Attachment, placed
from plughost._engine.schema.results import output_decoder, plain_type
from plughost._engine.schema.round_trip import losses, written
from plughost._engine.schema.signature import Inputs, Outputs, Signature
from plughost.contract._capability import only_reads
from plughost.contract._errors import PluginError
from plughost.contract._extension_point import ExtensionPoint


class Point:
    def __init__(self, declared: ExtensionPoint[..., Any]) -> None:
        self.name = name = declared.name
        try:
            function = declared.function
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise ValueError("it is async. Declare it with def; a plugin may still be async")
            signature = Signature(declared.function)
            inputs, results = signature.inputs(), signature.results(None)
            outputs = results.whole
            _require_plain(inputs, outputs)
        except ValueError as error:
            raise ValueError(f"Cannot declare the extension point {name!r}: {error}.") from None
        self.signature = inspect.signature(declared.function)
        self._names = set(self.signature.parameters)
        capabilities, read_only = declared.required_capabilities, declared.read_only
        self.terms = Operation(
            name=name,
            plugin="",
            description=inputs.description,
            input_schema=inputs.schema,
            output_schema=outputs.published if outputs else None,
            required_capabilities=capabilities,
            read_only=only_reads(capabilities) if read_only is None else read_only,
            timeout=declared.timeout,
            streams=results.streams,
            takes_files=has_files(inputs.schema),
        )
        self.check_arguments = argument_checker(name, inputs)
        self.written = partial(written, name, inputs)
        self.scalar_types = inputs.scalar_types
        self.plain_type = plain_type(outputs)
        self.typed = output_decoder(outputs)
        self.typed_item = output_decoder(results.item)

    def __str__(self) -> str:
        """As it was written, without the names of modules."""
        parameters = [
            one.replace(annotation=_Written.of(one.annotation))
            for one in self.signature.parameters.values()
        ]
        returned = _Written.of(self.signature.return_annotation)
        return f"{self.name}{inspect.Signature(parameters, return_annotation=returned)}"

    @property
    def parameters(self) -> list[str]:
        return list(self.terms.input_schema["properties"])

    def named(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        """All by name. It raises `TypeError` where a call of the function itself would."""
        if not arguments and keywords.keys() == self._names:
            return keywords
        try:
            self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{self}: {error}") from None
        return dict(zip(self.signature.parameters, arguments, strict=False)) | keywords

    def checked_once(self, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """Arguments that all plugins can share, being valid scalars. Else each checks its own."""
        if self.scalar_types is not None:
            try:
                filled = to_json(self.check_arguments(arguments, None))
                # Again, since the first check has taken the defaults on trust.
                return self.check_arguments(from_json(filled, allow_inf_nan=False), None)
            except (PluginError, PydanticSerializationError, ValueError):
                pass
        return None

    def bind(self, implementation: Operation) -> Operation:
        """The operation as it is called: on the point's terms, and with the point's types."""
        if misfits := list(self._misfits(implementation)):
            raise PluginError(
                f"The plugin {implementation.plugin!r} does not fit the extension point "
                f"{self.name!r}. {sentences(*misfits)}",
                f"The point is {self}. An implementation may leave parameters out.",
            )
        terms = self.terms
        asked = (*terms.required_capabilities, *implementation.required_capabilities)
        handler = _Implementation(self, implementation)
        return replace(
            implementation,
            required_capabilities=asked,
            read_only=terms.read_only,
            takes_files=terms.takes_files,
            handler=handler,
        )

    def _misfits(self, implementation: Operation) -> Iterator[str]:
        given, taken = self.terms.input_schema, implementation.input_schema
        if given.get("additionalProperties") is False:
            for name in (one for one in taken.get("properties", ()) if one not in self.parameters):
                advice = did_you_mean(name, self.parameters)
                yield sentences(f"The point has no parameter {name!r}.", advice)
        try:
            gaps = input_gaps(given, taken)
        except (TypeError, AttributeError, KeyError, RecursionError):  # a worker can say anything
            yield "Its input schema is not valid."
            return
        for gap in gaps:
            place = repr(".".join(gap.path))
            if gap.what not in (ABSENT, UNKNOWN):
                if gap.path:
                    yield f"Its {place} does not take {gap.what}, which the point may pass."
            elif len(gap.path) > 1:
                yield f"It {'needs' if gap.what == ABSENT else 'does not take'} {place}."


def _require_plain(inputs: Inputs, outputs: Outputs | None) -> None:
    """Raise `ValueError` for what could not reach a plugin, or come back, as it is."""
    if filled := next(iter(inputs.from_host), None):
        raise ValueError(f"the host fills {filled!r} for each plugin that takes it. Leave it out")
    if loss := next(losses(inputs, outputs), None):
        raise ValueError(f"its values cross as JSON, where {loss}")


def unknown_point(name: str, known: Sequence[str]) -> tuple[str, str]:
    """A clause that says so, and a hint."""
    others = f"Its points are {listed(known)}." if known else "It declares none."
    return f"the application has no extension point {name!r}", did_you_mean(name, known) or others


class _Implementation(Handler):
    def __init__(self, point: Point, implementation: Operation) -> None:
        self.timeout = point.terms.timeout
        self._point = point
        self._inner = implementation.handler
        self.needs_task, self.is_inline = self._inner.needs_task, self._inner.is_inline
        self.run = self._inner.run  # type: ignore[method-assign]
        self._has_same_types = self._inner.scalar_types == point.scalar_types
        schema = implementation.input_schema
        takes_all = schema.get("additionalProperties") is not False
        taken = set(schema.get("properties", ()))
        is_closed = point.terms.input_schema.get("additionalProperties") is False
        self._taken = None if takes_all or (is_closed and taken == {*point.parameters}) else taken

    def validate(self, arguments: dict[str, Any], request: Request) -> Any:
        is_shared = request.options.checked_by_point
        if is_shared and self._has_same_types:
            return arguments
        checked = arguments if is_shared else self._point.check_arguments(arguments, request)
        if self._taken is not None:
            checked = {name: value for name, value in checked.items() if name in self._taken}
        if not is_shared:
            # As JSON in every mode, so that no plugin can change the application's own objects.
            packed = pack_arguments(request.name, self._point.written(checked))
            checked = parse_json(packed, math.inf)
        return self._inner.validate(checked, request)

    def outcome(self, returned: Any, request: Request) -> Outcome:
        outcome = self._inner.outcome(returned, request)
        if outcome == b"null" and not request.options.may_decline:
            self._point.typed(None)
        return outcome

    def decode(self, output: bytes) -> Any:
        data, point = self._inner.decode(output), self._point
        return data if type(data) is point.plain_type or output == b"null" else point.typed(data)

    def decode_with(self, text: bytes, files: list[Attachment]) -> Any:
        return self._point.typed(self._with_files(text, files))

    def decode_item(self, text: bytes, files: list[Attachment]) -> Any:
        return self._point.typed_item(self._with_files(text, files))

    def _with_files(self, text: bytes, files: list[Attachment]) -> Any:
        return placed(self._inner.decode(text), files, lambda file: file)


class _Written(str):
    """An annotation that `inspect` prints without quotes."""

    __slots__ = ()

    @classmethod
    def of(cls, annotation: Any) -> Any:
        if annotation is inspect.Parameter.empty:
            return annotation
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        return cls(re.sub(r"(?<![\w'\"])(?:(?:[A-Za-z_]\w*|<locals>)\.)+(?=[A-Za-z_])", "", text))

    def __repr__(self) -> str:
        return str(self)
