"""Run the benchmarks, and print each figure beside its target."""

import argparse
import os
import platform
from importlib import import_module

import torch

NAMES = (
    "accuracy",
    "losses",
    "selector",
    "grid",
    "baselines",
    "scaling",
    "memory",
    "startup",
    "sliders",
    "browser",
    "site",
    "coverage",
    "set_sizes",
    "any_costs",
    "verdicts",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"unknown benchmark {min(unknown)!r}: choose from {', '.join(NAMES)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, torch {torch.__version__}")
    for name in names:
        module = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__}")
        for result in module.run():
            print(f"  {result}", flush=True)


if __name__ == "__main__":
    main()
