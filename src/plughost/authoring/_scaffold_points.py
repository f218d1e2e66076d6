"""`plugins new --implements`: a plugin for an application's points, and its test."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from plughost._engine.base.identity import PACKAGE
from plughost._engine.base.wording import listed
from plughost._engine.model.point import unknown_point
from plughost.authoring._code import (
    Brackets,
    Code,
    Imports,
    around,
    docstring,
    import_lines,
    is_name,
    laid_out,
    quoted,
)
from plughost.authoring._point_source import PointSource
from plughost.contract._errors import PluginError
from plughost.contract._extension_point import ExtensionPoint
from plughost.sdk._application import Application
from plughost.sdk._exports import export_of

_OWN_NAMES = ("Plugin", "manifest", "register", "api", "app", "host", "answer", "load_plugin")
_BUILT_IN_TYPES = ("bool", "bytes", "dict", "float", "int", "list", "set", "str", "tuple")
_OF_PACKAGE = {
    PACKAGE: ("Application", "PluginAPI", "PluginManifest", "extension_point"),
    f"{PACKAGE}.testing": ("LoadPlugin", "assert_contract"),
}
_TYPED = ("pydantic", "pydantic_core", "typing_extensions", PACKAGE, *sys.stdlib_module_names)
_FOLLOW = """
# The application's types are read even if it does not ship a py.typed file.
[[tool.mypy.overrides]]
module = [{}]
follow_untyped_imports = true
"""


def point_values(app: Application, name: str, wanted: Sequence[str]) -> dict[str, str]:
    """Return the values for the templates in templates/points."""
    known = {point.name: point for point in app.extension_points}
    for unknown in (one for one in wanted if one not in known):
        fault, hint = unknown_point(unknown, list(known))
        every = f"Its points are {listed(known, most=len(known))}." if known else hint
        hint = f"{hint} {every}" if hint.endswith("?") else every
        raise PluginError(f"Nothing was written, since {fault}.", hint)
    return _Scaffold(app, name, [known[one] for one in dict.fromkeys(wanted)]).values()


class _Scaffold:
    def __init__(self, app: Application, name: str, points: list[ExtensionPoint[..., Any]]) -> None:
        self._app, self._name = app, name
        self._imports = Imports([*_OWN_NAMES, *_BUILT_IN_TYPES])
        for module, names in _OF_PACKAGE.items():
            for one in names:
                self._imports.add(module, one)
        for point in points:
            # A parameter would hide an import of the same name from the function's body.
            self._imports.names.taken.update(inspect.signature(point.function).parameters)
        self._sources = [PointSource(point, self._imports) for point in points]

    def values(self) -> dict[str, str]:
        app, names = self._app, [source.point.name for source in self._sources]
        functions = "\n\n".join(map(self._function, self._sources))
        setup, app_import = self._application()
        tests = "\n\n\n".join(map(self._test, self._sources))
        in_plugin = self._used(f"PluginAPI, PluginManifest\n{textwrap.dedent(functions)}")
        in_test = self._used(f"assert_contract\n{setup}\n{tests}") + app_import
        packages = {module.partition(".")[0] for module, _, _ in in_plugin + in_test} - {*_TYPED}
        patterns = ", ".join(quoted(f"{package}.*") for package in sorted(packages))
        needed = (c for one in self._sources for c in one.point.terms.required_capabilities)
        grants = dict.fromkeys(c for c in needed if c not in app.grant)
        return {
            "description": quoted(f"Implements {listed(names, most=3)}."),
            "plugin_imports": import_lines(in_plugin),
            "functions": functions,
            "test_imports": import_lines(in_test),
            "setup": setup and f"{setup}\n",
            "tests": tests,
            "allow": app._identity.grant_command(self._name, grants),
            "mypy_overrides": _FOLLOW.format(patterns) if packages else "",
        }

    def _used(self, source: str) -> list[tuple[str, str, str]]:
        nodes = ast.walk(ast.parse(source))
        return self._imports.used_in({node.id for node in nodes if isinstance(node, ast.Name)})

    def _function(self, source: PointSource) -> str:
        point = source.point
        name = self._imports.names.claim(f"{self._name}_{point.name}".lower())
        summary = point.terms.description.strip().partition("\n\n")[0]
        lines = [
            laid_out(f"@api.registry.implements({source.reference() or quoted(point.name)})", 2),
            laid_out(source.definition(name), 2),
            docstring(summary or f"Implement {point.name}.", 3, reflow=True),
        ]
        result = source.passed_on or source.result()
        if result is None:
            lines.append(laid_out('raise NotImplementedError("Return a value of this type.")', 3))
        elif point.terms.streams:
            lines.append(laid_out(around("yield ", result), 3))
        elif point.terms.output_schema != {"type": "null"}:
            lines.append(laid_out(around("return ", result), 3))
        return "\n".join(lines)

    def _application(self) -> tuple[str, list[tuple[str, str, str]]]:
        """Return the code or the import that defines `app` in the test."""
        app = self._app
        if export := export_of(app):
            return "", [(*export, "app")]
        points, blocks = [], []
        for source in self._sources:
            if (reference := source.reference()) is None:
                reference = source.point.name
                definition = laid_out(source.definition(reference))
                blocks.append(f"@extension_point\n{definition}\n    raise NotImplementedError")
            points.append(reference)
        options = [quoted(app.name), f"group={quoted(app.group)}"]
        listing = Brackets("extension_points=[", points, "]")
        stand_in = laid_out(Brackets("app = Application(", [*options, listing], ")"))
        note = "# This stands in for the application, which no module exports."
        return "\n" * (1 + bool(blocks)) + "\n\n\n".join([*blocks, f"{note}\n{stand_in}"]), []

    def _test(self, source: PointSource) -> str:
        point, arguments = source.point, source.arguments()
        options: list[Code] = ["Plugin", "app=app"]
        if needed := point.terms.required_capabilities:
            options.append(Brackets("grant=[", [*map(quoted, needed)], "]"))
        opening = [f"def test_it_implements_{point.name}(load_plugin: LoadPlugin) -> None:"]
        opening += [laid_out(Brackets("host = load_plugin(", options, ")"), 1), ""]
        passed_on = arguments and arguments.get(source.passed_on or "")
        result = passed_on or source.result()
        if arguments is None or result is None:
            plugins = f"host.extensions({quoted(point.name)}).plugins == [{quoted(self._name)}]"
            note = "    # No valid values could be made up for a call, so add one here."
            return "\n".join([*opening, note, f"    assert {plugins}"])
        reference = (source.is_exact() and source.reference()) or quoted(point.name)
        named = [_keyword(key, value) for key, value in arguments.items()]
        method = "stream" if point.terms.streams else "all"
        call = Brackets(f"[answer] = host.extensions({reference}).{method}(", named, ")")
        lines = [*opening, laid_out(call, 1), "", "    assert answer.ok, answer.error"]
        if source.is_exact() and (passed_on or not source.passed_on):
            verb = "is" if result in ("None", "True", "False") else "=="
            lines.append(laid_out(around(f"assert answer.value {verb} ", result), 1))
        return "\n".join(lines)


def _keyword(key: str, value: Code) -> Code:
    """A key of an unpacked `TypedDict` can be any text."""
    return around(f"{key}=", value) if is_name(key) else around(f"**{{{quoted(key)}: ", value, "}")
