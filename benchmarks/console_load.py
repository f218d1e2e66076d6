"""The console's call route under load, against a bare route on the same framework.

    python benchmarks/console_load.py [SECONDS]

Both add two numbers from a JSON body, in an async function, in a server process each. The clients
are wrk's, which must be on PATH: a Python client would be slower than either server.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

CLIENTS = 64
_TOKEN = "benchmark"
_SLICE_SECONDS = 3
_WARM_UP_SECONDS = 2

_WRK_SCRIPT = f"""
wrk.method = "POST"
wrk.body = '{{"a": 2, "b": 3}}'
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer {_TOKEN}"

function done(summary)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  io.write(string.format('{{"requests": %d, "errors": %d, "seconds": %f}}\\n',
    summary.requests, errors, summary.duration / 1e6))
end
"""


@dataclass
class _Server:
    process: psutil.Process
    url: str
    totals: Counter[str] = field(default_factory=Counter)

    def load(self, script: Path, seconds: int) -> None:
        """A socket error, a timeout and any status of 400 or more count as errors."""
        options = [f"--connections={CLIENTS}", f"--duration={seconds}s", "--timeout=10s"]
        command = ["wrk", "--threads=1", *options, f"--script={script}", f"{self.url}/api/call/add"]
        server, client = _cpu_seconds(self.process), _cpu_seconds_of_children()
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        self.totals.update(json.loads(report.splitlines()[-1]))
        self.totals.update(
            server_cpu=_cpu_seconds(self.process) - server,
            client_cpu=_cpu_seconds_of_children() - client,
        )

    @property
    def memory_mb(self) -> float:
        return round(self.process.memory_info().rss / 2**20, 1)

    def per(self, measure: str) -> float:
        return self.totals["requests"] / self.totals[measure]


def measure(seconds: int = 30) -> dict[str, Any]:
    """Load each route for `seconds`, in alternating slices, so that both meet the same machine."""
    if shutil.which("wrk") is None:
        raise RuntimeError("This benchmark needs wrk on PATH. On Debian: apt-get install wrk")
    with (
        tempfile.TemporaryDirectory() as home,
        _started("console", home) as console,
        _started("bare", home) as bare,
    ):
        script = Path(home, "call.lua")
        script.write_text(_WRK_SCRIPT)
        for server in (console, bare):
            server.load(script, _WARM_UP_SECONDS)
            server.totals = Counter(errors=server.totals["errors"])
        memory_at_start = console.memory_mb
        for spent in range(0, seconds, _SLICE_SECONDS):
            for server in (console, bare):
                server.load(script, min(_SLICE_SECONDS, seconds - spent))
        return {
            "clients": CLIENTS,
            "seconds": seconds,
            "requests": console.totals["requests"],
            "errors": console.totals["errors"],
            "bare_errors": bare.totals["errors"],
            "requests_per_second": round(console.per("seconds")),
            "bare_requests_per_second": round(bare.per("seconds")),
            "throughput_ratio": round(console.per("seconds") / bare.per("seconds"), 3),
            # The same by the servers' processor time, which other work disturbs less.
            "cpu_ratio": round(console.per("server_cpu") / bare.per("server_cpu"), 3),
            # Of one core. Near 1, it would be wrk that was being measured.
            "client_load": round(bare.totals["client_cpu"] / bare.totals["seconds"], 3),
            "memory_start_mb": memory_at_start,
            "memory_end_mb": console.memory_mb,
        }


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


@contextmanager
def _started(kind: str, home: str) -> Iterator[_Server]:
    command = [sys.executable, __file__, "--serve", kind, home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=home) as process:
        try:
            assert process.stdout is not None
            if not (link := process.stdout.readline().strip()):
                raise RuntimeError(f"The {kind} server did not start.")
            yield _Server(psutil.Process(process.pid), link.partition("/#")[0])
        finally:
            process.terminate()


def _announce(link: str) -> None:
    print(link, flush=True)


async def _serve_console(home: str) -> None:
    from plughost import AsyncWorkbench, FunctionToolSource
    from plughost.console import serve_console

    source = FunctionToolSource()

    @source.tool(read_only=True)
    async def add(a: int, b: int) -> dict[str, int]:
        """Add two numbers."""
        return {"sum": a + b}

    workbench = AsyncWorkbench.open(home=home, sources=[source])
    await serve_console(workbench, token=_TOKEN, port=0, on_ready=_announce)


async def _serve_bare(home: str) -> None:
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    from plughost._http.listening import bind, run_server, url_of

    async def add(request: Request) -> JSONResponse:
        body = await request.json()
        return JSONResponse({"sum": body["a"] + body["b"]})

    app = Starlette(routes=[Route("/api/call/add", add, methods=["POST"])])
    with bind("127.0.0.1", 0) as listener:
        await run_server(app, listener, on_ready=lambda: _announce(url_of(listener)))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--serve", kind, home]:
            asyncio.run({"console": _serve_console, "bare": _serve_bare}[kind](home))
        case given:
            print(json.dumps(measure(*map(int, given)), indent=2))
