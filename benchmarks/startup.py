"""The time that a new process takes, over that of `import torch`."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Result, seconds

_COMMANDS = {
    "import torch": ["-c", "import torch"],
    "import topklib": ["-c", "import topklib"],
    "topklib --help": ["-m", "topklib", "--help"],
}


def run() -> Iterator[Result]:
    start = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    took = seconds({n: partial(start, [sys.executable, *c]) for n, c in _COMMANDS.items()}, 7)
    reference = took.pop("import torch")
    yield Result("seconds of import torch", reference)
    for name, each in took.items():
        yield Result(name, each / reference, at_most=0.25)
