"""Rows that all differ, so that a lost, repeated or misplaced one is noticed."""

from collections.abc import Iterable, Iterator
from typing import Any

from harness.timing import expect


def rows(count: int) -> Iterator[dict[str, Any]]:
    return ({"a": number, "b": 1, "label": "row"} for number in range(count))


def check_sums(sums: Iterable[Any], count: int) -> None:
    for number, data in zip(range(count), sums, strict=True):
        expect(data, {"total": number + 1, "label": "row"})
