"""Start kernels, side by side: the models are small, so more kernels gain more than threads do."""

import logging
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from pathlib import Path
from typing import Any

import torch
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

_MOST_JOBS = 4
"""By default. Each kernel holds its own copy of torch and of the data."""


class ThisPython(AsyncKernelManager):
    """A kernel of the Python that runs topklib, whichever kernels are registered."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launcher = str(Path(__file__).with_name("_launcher.py"))
        argv = [sys.executable, launcher, "-f", "{connection_file}"]
        return KernelSpec(argv=argv, language="python", env=self.environment())

    def environment(self) -> dict[str, str]:
        """Variables to set for the kernel."""
        return {}


def run_all(run: Callable[..., None], paths: Iterable[Path], jobs: int | None) -> None:
    """Call `run(path, kernel_manager_class=...)` for each path, `jobs` at a time.

    The kernels share torch's threads. The first error or an interruption stops them all.
    """
    paths, threads, managers = list(paths), torch.get_num_threads(), set[ThisPython]()
    jobs = min(jobs or min(threads, _MOST_JOBS), len(paths))
    share = max(1, threads // jobs)

    class Manager(ThisPython):
        def environment(self) -> dict[str, str]:
            managers.add(self)
            return {"OMP_NUM_THREADS": str(share)}

    log, silence = logging.getLogger("papermill"), logging.Filter("nothing")
    with ThreadPoolExecutor(jobs) as pool:
        futures = [pool.submit(run, path, kernel_manager_class=Manager) for path in paths]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            log.addFilter(silence)  # it would report each kernel that we stop as dead
            running = [future for future in futures if not future.cancel()]
            while wait(running, timeout=0.1).not_done:  # a kernel may still be starting
                for manager in managers.copy():
                    process: Any = getattr(manager.provisioner, "process", None)
                    if process:
                        process.kill()
            log.removeFilter(silence)
