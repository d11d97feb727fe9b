"""A script that starts a kernel: `python _launcher.py -f CONNECTION FOLDER [OPTION ...]`."""

import os
import signal
import sys
import threading
import time


def _end_with(parent: int) -> None:
    """ipykernel's own watch misses a parent that dies early, and spares the cells' processes."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    if os.name == "posix":
        parent = int(os.environ.pop("JPY_PARENT_PID"))
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    sys.path = [*sys.path[not sys.flags.safe_path :], os.getcwd()]  # without this script's folder
    os.chdir(sys.argv.pop(3))
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or ipykernel 6 warns about its debugger

    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance()
