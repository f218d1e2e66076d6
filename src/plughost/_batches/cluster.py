"""Opens a Dask client for local processes or for an address, or uses the caller's own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dask.config
from distributed import Client, LocalCluster

from plughost.contract._errors import PluginError

_CONNECT_SECONDS = 10
# Dask must not retry a lost chunk, so that finding the bad row kills few workers.
_LOCAL_CONFIG = {"distributed.scheduler.allowed-failures": 0}
# A terminal sends Ctrl-C to the workers too, but the client must be the one to stop them.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    try:
        with dask.config.set(_LOCAL_CONFIG):
            cluster = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                # Whoever reaches a scheduler can run code, and other users reach loopback too.
                security=True,
                preload=[_IGNORE_CTRL_C],
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError as error:
        raise PluginError(
            f"The worker processes did not start: {error}",
            'In a script, start the batch under `if __name__ == "__main__":`. '
            "A frozen application must first call multiprocessing.freeze_support().",
        ) from error
    with cluster, Client(cluster, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        yield client


@contextmanager
def remote_client(scheduler: str | Client) -> Iterator[Client]:
    if not isinstance(scheduler, str):
        if scheduler.asynchronous:
            raise PluginError("The Dask client is asynchronous.", "Pass its scheduler's address.")
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PluginError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}",
            "Check the address, such as tcp://127.0.0.1:8786, and that the scheduler is running.",
        ) from None
    with client:
        yield client
