"""Make calls side by side, in local processes or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any

import joblib

Calls = Mapping[Any, Callable[[], Any]]

_PATIENCE = 30
"""Seconds to wait for a scheduler, and for its first worker."""


def _end_with(parent: int) -> None:
    """joblib's workers would go on after their parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def locally(calls: Calls, jobs: int) -> Iterator[tuple[Any, Any]]:
    """Each call's key and result, as it ends. An error stops the other calls and their children.

    There are at most `jobs` processes, which share the cores. A single job runs in this process.
    """
    parallel = joblib.Parallel(
        n_jobs=max(1, min(jobs, len(calls))),
        return_as="generator_unordered",
        batch_size=1,
        idle_worker_timeout=5,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    keyed = joblib.delayed(lambda key, call: (key, call()))
    return parallel(keyed(key, call) for key, call in calls.items())


def on_cluster(calls: Calls, scheduler: str) -> Iterator[tuple[Any, Any]]:
    """The same on Dask. joblib's back end for it waits for ever if a call kills its workers."""
    try:
        import distributed
    except ImportError:
        raise ImportError('a scheduler needs the cluster extra: pip install ".[cluster]"') from None
    try:
        with distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_PATIENCE)
            keys = {client.submit(call, pure=False): key for key, call in calls.items()}
            for future in distributed.as_completed(keys, loop=client.loop):
                yield keys[future], future.result()
    except CancelledError:
        raise ConnectionError(f"the Dask scheduler at {scheduler} was lost") from None
    except distributed.KilledWorker as error:
        raise RuntimeError(str(error)) from None
