"""A call, written out for a person to copy."""

import json
import keyword
from typing import Any

from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.shell import IS_POWERSHELL, command_line
from plughost._engine.model.operation import Operation

_WIDTH = 80


def as_python(
    identity: Identity, operation: Operation, arguments: dict[str, Any], document: str | None
) -> str:
    imports, opening = "Workbench", [repr(document)] if document else []
    if identity.name != PACKAGE:
        own_group = identity.group != f"{identity.name}.plugins"
        group = f", group={identity.group!r}" if own_group else ""
        imports = "Application, Workbench"
        opening.append(f"app=Application({identity.name!r}{group})")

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
    if arguments and IS_POWERSHELL:
        # Version 5 drops the double quotes of an argument, and pipes nothing but ASCII.
        pipe = f"{command_line([json.dumps(arguments)])} | "
        words += ["--args", "-"]
    elif arguments:
        text = json.dumps(arguments, ensure_ascii=False)
        # What a terminal would obey, or not show, is spelt out.
        words += ["--args", text if text.isprintable() else json.dumps(arguments)]
    if document:
        words += ["--open", document]
    if operation.confirm:
        words.append("--yes")
    return pipe + identity.command(*words)


def _is_keyword_argument(name: str) -> bool:
    # Python normalises other identifiers, so they might arrive spelt differently.
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
