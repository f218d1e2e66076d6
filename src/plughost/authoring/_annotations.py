"""An application's types, as annotations in a plugin's source."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from plughost._engine.base.json_schema import Schema, is_file, types_of
from plughost.authoring._code import Imports, Unwritable
from plughost.authoring._literals import literal
from plughost.authoring._samples import null_last
from plughost.contract._file import File

_PLAIN = {"string": str, "integer": int, "number": float, "boolean": bool, "null": NoneType}
_PLAIN |= {"array": list[Any], "object": dict[str, Any]}


def annotation(kind: Any, imports: Imports) -> str:
    """Return `kind` as source. `Annotated` is dropped, since the host checks the point's type."""
    origin, arguments = get_origin(kind), get_args(kind)
    if generic := getattr(kind, "__pydantic_generic_metadata__", None):
        origin, arguments = generic["origin"], generic["args"]
    if kind is None or kind is NoneType:
        return "None"
    if kind is ...:
        return "..."
    if isinstance(kind, TypeVar):
        raise Unwritable
    if origin is Annotated:
        return annotation(arguments[0], imports)
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(annotation(one, imports) for one in arguments))
    if origin is Literal:
        values = ", ".join(str(literal(one, None, imports)) for one in arguments)
        return f"{imports.add('typing', 'Literal')}[{values}]"
    if origin is None or not arguments:
        kind = origin or kind
        # A strict type checker wants to know what a container holds.
        bare = {list: list[Any], set: set[Any], dict: dict[Any, Any], tuple: tuple[Any, ...]}
        return annotation(bare[kind], imports) if kind in [*bare] else imports.of(kind)
    return f"{imports.of(origin)}[{', '.join(annotation(one, imports) for one in arguments)}]"


def plain_type(schema: Any, root: Schema, *, is_item: bool = False) -> Any:
    """Return the Python type of a schema's JSON, to replace a type that cannot be imported."""
    kinds: list[Any] = []
    for option in null_last(schema, root):
        if is_file(option):
            kinds.append(File)
        elif "items" in option and "prefixItems" not in option and not is_item:
            kinds.append(list[plain_type(option["items"], root, is_item=True)])  # type: ignore[misc]
        else:
            kinds += [_PLAIN.get(str(one), Any) for one in sorted(types_of([option]), key=str)]
    return Any if Any in kinds or not kinds else Union[tuple(kinds)]  # noqa: UP007
