"""The part of the public surface that is declared: commands, routes, settings and codes."""

import ast
from http import HTTPStatus
from pathlib import Path

import typer
from starlette.routing import Mount

import plughost
from plughost import AsyncWorkbench, ErrorCode
from plughost._engine.base.toml_keys import leaves
from plughost._engine.settings.keys import LAYOUT
from plughost.console import console_app
from plughost.console._answers import STATUS_BY_CODE
from plughost.console._openapi import openapi_document
from support.public_surface import REQUIRED, STEP


def command_surface(program):
    return dict(_command("command", typer.main.get_command(program)))


def _command(subject, command):
    yield subject, set()
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for parameter in command.params:
        traits = {f"taking {choice}" for choice in _choices(parameter)}
        if parameter.required:
            traits.add(REQUIRED)
        if parameter.multiple or parameter.nargs == -1:
            traits.add("repeatable")
        if parameter in arguments:
            yield f"{subject}{STEP}argument {arguments.index(parameter) + 1}", traits
            continue
        traits.add("a flag" if parameter.is_flag else "given a value")
        first, *others = [*parameter.opts, *parameter.secondary_opts]
        yield subject + STEP + first, traits | {f"spelt {other}" for other in others}
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(subject + STEP + name, inner)


def _choices(parameter):
    return [getattr(one, "value", one) for one in parameter.type_descriptor.choices or ()]


async def route_surface():
    async with AsyncWorkbench.open() as workbench:
        surface = dict(_routes("", console_app(workbench, token="unused").routes))
        document = openapi_document(workbench, "")
    for path, methods in document["paths"].items():
        methods.pop("parameters", None)  # those of the path itself
        for method, described in methods.items():
            subject = f"route {path}{STEP}{method.upper()}"
            surface[subject] = set()
            for name, required in _inputs(described):
                surface[subject + STEP + name] = {REQUIRED} if required else set()
    return surface


def _routes(prefix, routes):
    for route in routes:
        if isinstance(route, Mount):
            if prefix + route.path != "/api/page":  # these are the page's own, and not promised
                yield from _routes(prefix + route.path, route.routes)
            continue
        subject = f"route {prefix}{route.path}"
        yield subject, set()
        yield from ((subject + STEP + method, set()) for method in route.methods or ())


def _inputs(described):
    for parameter in described.get("parameters", ()):
        yield f"{parameter['in']} {parameter['name']}", parameter.get("required")
    for content in described.get("requestBody", {}).get("content", {}).values():
        for name in content["schema"].get("properties", ()):
            yield f"body {name}", name in content["schema"].get("required", ())


def settings_surface():
    return {f"setting {'.'.join(key)}": set() for key, _ in leaves(LAYOUT)}


def code_surface():
    """The host's error codes: those of `ErrorCode`, and those that the source spells out."""
    codes = set(ErrorCode)
    for file in Path(plughost.__file__).parent.rglob("*.py"):
        codes.update(filter(None, map(_code_in, ast.walk(ast.parse(file.read_bytes())))))
    return {
        f"error {code}": {f"HTTP {STATUS_BY_CODE[code]}"} if code in STATUS_BY_CODE else set()
        for code in codes
    }


def _code_in(node):
    match node:
        case (
            ast.keyword("code", ast.Constant(str(code)))
            | ast.Assign([ast.Name("code")], ast.Constant(str(code)))
            | ast.Call(ast.Name("_Refusal"), [_, ast.Constant(str(code)), *_])
        ):
            return code
        case ast.Call(ast.Name("Refusal"), [ast.Attribute(ast.Name("HTTPStatus"), status), *_]):
            return HTTPStatus[status].name.lower()
    return None
