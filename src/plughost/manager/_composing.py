"""Runs several calls as a batch or as a pipeline."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from plughost.contract._errors import PluginError

Execute = Callable[[str, dict[str, Any]], Awaitable[Any]]


async def run_batch(
    execute: Execute, calls: Sequence[tuple[str, dict[str, Any]]], parallel: bool
) -> dict[str, Any]:
    async def outcome(name: str, input_data: dict[str, Any]) -> Any:
        try:
            return await execute(name, input_data)
        except (PluginError, KeyError) as error:
            return {"error": error.args[0] if isinstance(error, KeyError) else str(error)}

    if parallel:
        outcomes = await asyncio.gather(*(outcome(*call) for call in calls))
    else:
        outcomes = [await outcome(*call) for call in calls]
    seen: Counter[str] = Counter()
    results = {}
    for (name, _), result in zip(calls, outcomes, strict=True):
        seen[name] += 1
        results[name if seen[name] == 1 else f"{name}#{seen[name]}"] = result
    return results


async def run_pipeline(execute: Execute, names: Sequence[str], initial: dict[str, Any]) -> Any:
    result: Any = initial
    for name in names:
        if not isinstance(result, dict):
            result = {"items" if isinstance(result, list) else "value": result}
        result = await execute(name, result)
    return result
