"""Compiles JMESPath expressions, and works out which values they read before they run."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import jmespath
from jmespath.exceptions import IncompleteExpressionError, ParseError
from jmespath.functions import Functions

from plughost._engine.base.wording import clipped, did_you_mean, sentences

Node = Mapping[str, Any]
Path = tuple[str | None, ...]
"""Keys from the top of an expression's scope. None means any item of a list."""

LITERALS = "A literal is written as 'text', `1` or `true`."
_FUNCTIONS: Mapping[str, Any] = Functions.FUNCTION_TABLE


class ExpressionError(Exception):
    pass


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        self.reads: list[Path] = []
        try:
            self._compiled = jmespath.compile(text)
            self._read(self._compiled.parsed, ())
        except RecursionError:
            raise ExpressionError("It is nested too deeply.") from None
        except ValueError as error:
            raise ExpressionError(_syntax_problem(text, error)) from None

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        try:
            value = self._compiled.search(scope)
            json.dumps(value, allow_nan=False)  # to_number('nan') and &key give what is not JSON
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            raise ExpressionError(f"Cannot evaluate {self.text}: {error}") from None
        return value

    def inputs(self, scope: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yield the name and value of all that it reads. An item counts as its whole list."""
        for path in dict.fromkeys(p[: p.index(None)] if None in p else p for p in self.reads):
            value: Any = scope
            for key in path:
                value = value.get(key) if isinstance(value, Mapping) else None
            yield dotted(path), value

    def _read(self, node: Node, start: Path | None) -> None:
        if (path := self._follow(node, start)) is not None:
            self.reads.append(path)

    def _follow(self, node: Node, start: Path | None) -> Path | None:
        """Return the path that the node reads from `start`, or None if it computes a value."""
        kind, children = node["type"], node["children"]
        if kind == "field":
            return None if start is None else (*start, node["value"])
        if kind in ("current", "identity"):
            return start
        if kind in ("index", "slice"):
            return (*start, None) if start is not None and kind == "index" else start
        if kind in ("subexpression", "index_expression", "pipe"):
            if kind != "pipe" and children[0]["type"] == "not_expression":
                raise ExpressionError("!a.b means (!a).b, which is always null. Write !(a.b).")
            for child in children:
                start = self._follow(child, start)
            return start
        if kind in ("projection", "filter_projection"):
            whole = self._follow(children[0], start)
            start, children = None if whole is None else (*whole, None), children[1:]
            self.reads += [] if whole is None else [whole]
        elif kind == "value_projection":
            self._read(children[0], start)
            start, children = None, children[1:]
        elif kind == "expref":
            start = None
        elif kind == "function_expression":
            _check_function(node["value"], len(children))
        elif kind == "comparator":
            _check_operands(children)
        for child in children:
            self._read(child, start)
        return None


def dotted(path: Path) -> str:
    return "".join("[]" if key is None else f".{key}" for key in path).removeprefix(".")


def _check_function(name: str, given: int) -> None:
    if name not in _FUNCTIONS:
        advice = did_you_mean(name, _FUNCTIONS)
        raise ExpressionError(sentences(f"JMESPath has no function {name}().", advice))
    signature = _FUNCTIONS[name]["signature"]
    variadic = signature and signature[-1].get("variadic")
    if given < len(signature) or (given > len(signature) and not variadic):
        takes = f"{len(signature)} or more" if variadic else len(signature)
        raise ExpressionError(f"The number of arguments to {name}() must be {takes}, not {given}.")


def _check_operands(operands: list[Node]) -> None:
    # A bare `false` names a key. That reads as null, so a filter would silently match nothing.
    for operand in operands:
        if operand["type"] == "field" and (word := operand["value"]) in ("true", "false", "null"):
            raise ExpressionError(f"Write {word} in backticks: `{word}`.")


def _syntax_problem(text: str, error: ValueError) -> str:
    problem = f"{clipped(text, 200)!r} is not valid JMESPath"
    if isinstance(error, IncompleteExpressionError) or not text.strip():
        return f"{problem}: it is incomplete."
    if isinstance(error, ParseError):
        return f"{problem} at character {error.lex_position + 1}. {LITERALS}"
    return f"{problem}: {error}."
