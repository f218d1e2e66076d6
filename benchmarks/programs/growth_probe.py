"""Open a workbench and call the operation named by the argument. Print what that cost, as JSON."""

import asyncio
import json
import sys
from statistics import median
from time import perf_counter

import psutil

BURSTS, CALLS = 15, 2000


async def probe(operation: str) -> dict[str, float]:
    started = perf_counter()
    from plughost import AsyncWorkbench  # its import is part of the start-up

    async with AsyncWorkbench.open() as workbench:
        (await workbench.call(operation, a=2, b=3)).unwrap()
        start_up = perf_counter() - started
        memory = psutil.Process().memory_info().rss
        bursts = []
        for _ in range(BURSTS):
            started = perf_counter()
            for _ in range(CALLS):
                result = await workbench.call(operation, a=2, b=3)
            bursts.append(perf_counter() - started)
        return {
            "call": median(bursts) / CALLS * 1e6,
            "start-up": start_up * 1e3,
            "memory": memory / 1e6,
            "answer": result.unwrap(),
            "operations": len(workbench.tools()),
        }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(probe(sys.argv[1]))))
