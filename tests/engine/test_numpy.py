from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pytest
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_serializer

from support.functions import serving
from support.modes import in_every_mode


@dataclass(frozen=True, slots=True)
class Fit:
    count: int
    slopes: list[float]


class Report(BaseModel):
    details: dict[str, Any]


class Own(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    values: np.ndarray

    @field_serializer("values")
    def total(self, values):
        return int(values.sum())


def answer(kind, value):
    def give() -> kind:
        return value

    with serving(give) as wb:
        return wb.call("give")


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (int, np.arange(4).sum(), 6),
        (int, np.uint64(2**64 - 1), 2**64 - 1),
        (bool, np.arange(4).any(), True),
        (float, np.float32(0.5), 0.5),
        (list[list[int]], np.eye(2, dtype=np.int8), [[1, 0], [0, 1]]),
        (tuple[float, float], np.array([1.5, 2]), [1.5, 2.0]),
        (dict[int, int], {np.int64(1): np.int64(2)}, {"1": 2}),
        (set[int], {np.int32(1)}, [1]),
        (Fit, Fit(np.int64(2), np.ones(1)), {"count": 2, "slopes": [1.0]}),
        (Report, Report(details={"n": [np.int64(2)]}), {"details": {"n": [2]}}),
        (Any, np.array(7), 7),
        (Any, np.array(["a", "b"]), ["a", "b"]),
        (Any, np.array([np.int8(1), None], dtype=object), [1, None]),
        (Any, np.ma.masked_invalid([1, np.nan]), [1.0, None]),
        (Any, np.array(["2024-03-01T12:00", "NaT"], "M8[ns]"), ["2024-03-01T12:00:00", None]),
        (Any, [np.datetime64("2024-03-01"), np.timedelta64(90, "s")], ["2024-03-01", "PT1M30S"]),
        (Any, [Own(values=np.arange(3)), np.int8(1)], [{"values": 3}, 1]),
        (np.int64, np.int64(1), 1),
        (np.datetime64, np.datetime64("2024-03-01"), "2024-03-01"),
        (np.bool_, np.True_, True),
        (Annotated[np.floating, Field(gt=0)], np.float16(2), 2.0),
        (np.ndarray | None, np.arange(2), [0, 1]),
        (dict[str, NDArray[np.float64]], {"a": np.zeros((1, 1))}, {"a": [[0.0]]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_numpys_values_are_ordinary_results(kind, value, expected):
    assert repr(answer(kind, value).unwrap()) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (int, np.True_),
        (int, np.float32(1.5)),
        (list[int], np.eye(2, dtype=int)),
        (np.ndarray, "text"),
        (Any, np.datetime64("2024-03-01T00:00:00.000000001")),
        (Any, np.timedelta64(1, "M")),
        (Any, np.zeros(1, [("name", "i4")])),
        (Any, {np.int8(1): "a", "1": "b"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_they_are_checked_and_never_altered(kind, value):
    assert answer(kind, value).error.code == "invalid_output"


@pytest.mark.parametrize("value", [float("nan"), np.float32("nan"), np.array([1, np.nan])])
def test_for_nan_the_hint_says_how_to_send_none(value):
    error = answer(Any, value).error
    assert "NaN" in error.message
    assert "x if math.isfinite(x) else None" in error.hint


def test_a_huge_array_is_refused_without_being_converted():
    error = answer(Any, {"image": np.broadcast_to(0, (10**6, 10**6))}).error
    assert (error.code, "limits.output_bytes" in error.hint) == ("output_too_large", True)


@in_every_mode
def test_they_cross_in_both_directions_in_every_mode(world, isolation):
    register = """
        import numpy
        @tool
        def scale(values: list[int], by: int) -> list[int]:
            return numpy.array(values) * by
    """
    world.plugin("maths", register, isolation=isolation)
    with world.open() as wb:
        assert wb.call("scale", values=np.arange(3), by=np.int64(2)).unwrap() == [0, 2, 4]


def test_the_host_never_imports_numpy(world):
    world.plugin("plain", "tool(name='odd')(lambda: [object(), {1: 2}])")
    program = """
        import sys
        from plughost import Workbench
        print(Workbench.open().call("odd").error.code, "numpy" in sys.modules)
    """
    assert world.python(program).text == "invalid_output False\n"
