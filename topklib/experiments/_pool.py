"""Run calls in local processes or on a Dask cluster."""

import asyncio
import logging
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

_PATIENCE = 30
"""Seconds for which a scheduler may be without workers."""


def _end_with_parent() -> None:
    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


class _Cluster:
    """Tells a slow trial from a cluster that will never finish it."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.name = client, f"the Dask scheduler at {address}"
        self.deadline: float | None = None

    def lost(self) -> ConnectionError:
        return ConnectionError(f"the connection to {self.name} was lost")

    def check(self) -> None:
        if self.client.status != "running":
            raise self.lost()
        try:
            workers = self.client.nthreads(callback_timeout=60)
        except OSError:
            raise self.lost() from None
        if workers:
            self.deadline = None
        elif self.deadline is None:
            self.deadline = time.monotonic() + _PATIENCE
            tqdm.write(f"Waiting up to {_PATIENCE} s: {self.name} has no workers.", sys.stderr)
        elif time.monotonic() > self.deadline:
            raise ConnectionError(f"{self.name} has had no workers for {_PATIENCE} s")


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs a traceback when we close a client that is trying to reconnect."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def _completed(
    executor: Executor, function: Callable, calls: Mapping[str, tuple], cluster: _Cluster | None
) -> Iterator[tuple[str, Future]]:
    names = {executor.submit(function, *arguments): name for name, arguments in calls.items()}
    while names:
        done = wait(names, 1, FIRST_COMPLETED).done
        yield from ((names.pop(future), future) for future in done if not future.cancelled())
        if cluster and any(future.cancelled() for future in done):
            raise cluster.lost()
        if cluster and not done:
            cluster.check()


@contextmanager
def workers(
    function: Callable, calls: Mapping[str, tuple], jobs: int, scheduler: str | None
) -> Iterator[Iterator[tuple[str, Future]]]:
    """The name and the future of each call, as it finishes. `calls` holds the arguments."""
    if scheduler is None:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _end_with_parent)
        try:
            yield _completed(pool, function, calls, None)
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError('a scheduler needs the cluster extra: pip install ".[cluster]"') from None
    logging.getLogger("distributed.client").addFilter(_is_news)
    with Client(scheduler, timeout=20, set_as_default=False) as client:
        executor = client.get_executor(pure=False)
        yield _completed(executor, function, calls, _Cluster(client, scheduler))
