"""`map` in this process and on Dask."""

from collections.abc import Iterator

from harness import installation
from harness.figures import Figure
from harness.options import Options

from groups.batches import in_process, on_dask


def measure(options: Options) -> Iterator[Figure]:
    installation.workload().activate()
    yield from in_process.speed(options)
    yield in_process.memory(options)
    yield from on_dask.cpu_bound(options)
    yield from on_dask.trivial(options)
