"""Timing that survives a noisy machine: contenders take turns, and the median counts."""

import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from statistics import median
from time import perf_counter
from typing import Any

import psutil

Trial = Callable[[], float]
"""Does the work once, checks the result, and returns what it measured."""

MEGABYTE = 1e6
_TRIAL_SECONDS = 0.03
_WARM_UP_CALLS = 50


class WrongResultError(Exception):
    """The work failed, so its time says nothing."""


def expect(actual: Any, expected: Any) -> None:
    if actual != expected:
        raise WrongResultError(f"Expected {expected!r:.500}, but got {actual!r:.500}.")


def expect_no_failures(workbench: Any) -> None:
    """For loops too hot to look at every answer: the host has counted them."""
    expect(sum(plugin["failures"] for plugin in workbench.health().values()), 0)


def take_turns(trials: Mapping[Any, Callable[[], Any]], rounds: int) -> dict[Any, list[Any]]:
    """Every trial's result in each round. The order rotates, so that none always goes first."""
    names = list(trials)
    samples: dict[Any, list[Any]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(trials[name]())
    return samples


def medians(trials: Mapping[Any, Trial], rounds: int) -> dict[Any, float]:
    return {name: median(samples) for name, samples in take_turns(trials, rounds).items()}


def call_trial(call: Callable[[], Any], check: Callable[[Any], None]) -> Trial:
    """Microseconds a call. The last result of each trial is checked, off the clock."""

    def repeat(count: int) -> float:
        started = perf_counter()
        for _ in range(count):
            result = call()
        seconds = perf_counter() - started
        check(result)
        return seconds / count

    return _sized(repeat)


def async_call_trial(
    run: Callable[[Any], float], call: Callable[[], Awaitable[Any]], check: Callable[[Any], None]
) -> Trial:
    """`call_trial` for a call that is awaited. `run` runs a coroutine on its event loop."""

    async def repeat(count: int) -> float:
        started = perf_counter()
        for _ in range(count):
            result = await call()
        seconds = perf_counter() - started
        check(result)
        return seconds / count

    return _sized(lambda count: run(repeat(count)))


def command_trial(
    command: Sequence[Any], variables: Mapping[str, str] | None, check: Callable[[str], None]
) -> Trial:
    """Milliseconds from start to exit. A first run, not counted, fills the caches."""

    def trial() -> float:
        started = perf_counter()
        output = output_of(command, variables)
        seconds = perf_counter() - started
        check(output)
        return seconds * 1e3

    trial()
    return trial


def output_of(command: Sequence[Any], variables: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(command, env=variables, capture_output=True, encoding="utf-8")
    if done.returncode:
        said = (done.stdout + done.stderr)[-2000:]
        raise WrongResultError(f"{command} exited with code {done.returncode}:\n{said}")
    return done.stdout


def resident_mb(process: psutil.Process | None = None) -> float:
    return (process or psutil.Process()).memory_info().rss / MEGABYTE


def _sized(repeat: Callable[[int], float]) -> Trial:
    # Equal time, not equal counts: a burst of noise is then as likely to hit any contender.
    repeat(1)
    count = max(1, round(_TRIAL_SECONDS / repeat(_WARM_UP_CALLS)))
    return lambda: repeat(count) * 1e6
