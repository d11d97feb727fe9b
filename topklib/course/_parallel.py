"""Run notebooks side by side. Their models are small, so more kernels gain more than threads do."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from pathlib import Path
from typing import Any

import torch
from jupyter_client.manager import AsyncKernelManager

_MOST_JOBS = 4
"""By default. Each kernel holds its own copy of torch and of the data."""


def run_all(run: Callable[..., None], paths: Iterable[Path], jobs: int | None) -> None:
    """Call `run(path, kernel_manager_class=...)` for each path, `jobs` at a time.

    The kernels share torch's threads. The first error or an interruption stops them all.
    """
    paths, threads, managers = list(paths), torch.get_num_threads(), list[AsyncKernelManager]()
    jobs = min(jobs or min(threads, _MOST_JOBS), len(paths))
    share = f"__import__('os').environ['OMP_NUM_THREADS'] = '{max(1, threads // jobs)}'"

    class Manager(AsyncKernelManager):
        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            managers.append(self)
            return [
                *super().format_kernel_cmd(extra_arguments),
                f"--IPKernelApp.exec_lines={share}",
            ]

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
                for manager in managers:
                    process: Any = getattr(manager.provisioner, "process", None)
                    if process:
                        process.kill()
            log.removeFilter(silence)
