"""A call, written out for a person to copy."""

import json
import keyword
from collections.abc import Callable
from typing import Any

from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.json_schema import with_files_as
from plughost._engine.base.shell import IS_POWERSHELL, command_line
from plughost._engine.model.operation import Operation

_WIDTH = 80


class _FromPath(str):
    """A file's name, which is written as the code that reads the file."""

    def __repr__(self) -> str:
        return f"File.from_path({str(self)!r})"


def as_python(
    identity: Identity, operation: Operation, arguments: dict[str, Any], document: str | None
) -> str:
    imports, opening = "Workbench", [repr(document)] if document else []
    if identity.name != PACKAGE:
        own_group = identity.group != f"{identity.name}.plugins"
        group = f", group={identity.group!r}" if own_group else ""
        imports = "Application, Workbench"
        opening.append(f"app=Application({identity.name!r}{group})")
    if (named := _with_paths(operation, arguments, _FromPath)) != arguments:
        imports, arguments = imports.replace("Workbench", "File, Workbench"), named

    if operation.confirm or not all(map(_is_keyword_argument, arguments)):
        method, given = "invoke", [repr(arguments), *["confirmed=True"] * operation.confirm]
    else:
        method, given = "call", [f"{name}={value!r}" for name, value in arguments.items()]
    given.insert(0, repr(operation.name))
    call = f"    result = wb.{method}({', '.join(given)})"
    if len(call) > _WIDTH:
        call = "\n".join([f"    result = wb.{method}(", *(f"        {x}," for x in given), "    )"])

    return (
        f"from {PACKAGE} import {imports}\n\n"
        f"with Workbench.open({', '.join(opening)}) as wb:\n{call}\n"
        "print(result.unwrap())"
    )


def as_command(
    identity: Identity, operation: Operation, arguments: dict[str, Any], document: str | None
) -> str:
    words, pipe = ["call", operation.name], ""
    # No path in --args is opened, so each parameter that holds a file is a word of its own.
    named = _with_paths(operation, arguments, "@{}".format)
    pairs = {key: value for key, value in named.items() if value != arguments[key]}
    words += (
        f"{key}={one if isinstance(one, str) else _as_json(one)}" for key, one in pairs.items()
    )
    arguments = {key: value for key, value in arguments.items() if key not in pairs}
    if arguments and IS_POWERSHELL:
        # Version 5 drops the double quotes of an argument, and pipes nothing but ASCII.
        pipe = f"{command_line([json.dumps(arguments)])} | "
        words += ["--args", "-"]
    elif arguments:
        words += ["--args", _as_json(arguments)]
    if document:
        words += ["--open", document]
    if operation.confirm:
        words.append("--yes")
    return pipe + identity.command(*words)


def _as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    # What a terminal would obey, or not show, is spelt out.
    return text if text.isprintable() else json.dumps(value)


def _with_paths(
    operation: Operation, arguments: dict[str, Any], form: Callable[[str], str]
) -> dict[str, Any]:
    """Each file is taken to be in the working folder, since a browser tells only its name."""

    def path(value: Any, options: object) -> Any:
        if not isinstance(value, dict):
            return value
        name = str(value.get("name") or "").rpartition("/")[2] or "file"
        name = "".join(one if one.isprintable() else "_" for one in name)
        return form(f"./{name}" if name.startswith("~") else name)

    if not operation.takes_files:
        return arguments
    schema = operation.input_schema
    named: dict[str, Any] = with_files_as(path, arguments, schema, schema)
    return named


def _is_keyword_argument(name: str) -> bool:
    # Python normalises other identifiers, so they might arrive spelt differently.
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
