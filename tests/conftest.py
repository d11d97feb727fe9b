import os
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import topklib as tk
from topklib import _loop
from topklib.theory.records import RECORDS

ROOT = Path(__file__).parents[1]
CPU_SECONDS = Counter()


def pytest_addoption(parser):
    parser.addoption("--cpu-durations", action="store_true", help="list the tests' CPU times")
    parser.addoption("--device", help="for tests/test_device*.py: sim, cuda, mps or auto")


def pytest_configure(config):
    if config.getoption("--device") == "sim":
        import_module("tests.simulated_device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    start = sum(os.times()[:4])
    result = yield
    CPU_SECONDS[item.nodeid] = sum(os.times()[:4]) - start
    return result


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--cpu-durations"):
        files = Counter()
        for test, seconds in CPU_SECONDS.items():
            files[test.partition("::")[0]] += seconds
        for name, seconds in [*CPU_SECONDS.most_common(20), *files.most_common()]:
            terminalreporter.write_line(f"{seconds:6.1f} s of CPU  {name}")


def unavailable(what, reason):
    """Skip, unless TOPKLIB_REQUIRE names `what`."""
    if what in os.environ.get("TOPKLIB_REQUIRE", ""):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def calibrated(rows, n=10, seed=0, sharpness=2.5):
    """Logits, and labels that are drawn from their softmax."""
    rng = np.random.default_rng(seed)
    scores = sharpness * rng.normal(size=(rows, n))
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(1)


@pytest.fixture(scope="session")
def real_data():
    """The folder of data sets that are too large, or not ours, to ship."""
    folder = Path(os.environ.get("TOPKLIB_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real data that is not shipped: set TOPKLIB_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def letter():
    data = tk.load_dataset("letter")
    return data, tk.base_scores(data.x_train, data.y_train, data.x_test)


@pytest.fixture
def device(request):
    """The type of the device that `--device` names."""
    name = request.config.getoption("--device")
    if name is None:
        pytest.skip("needs --device, which `make test-all` and `make test-gpu` give")
    chosen = _loop.pick_device(name).type
    assert chosen != "cpu", "there is no GPU here"
    return chosen


@pytest.fixture
def trained_on(monkeypatch):
    """The types of the devices on which training steps are made."""
    seen, run_steps = set(), _loop.run_steps

    def watched(*arguments):
        total = run_steps(*arguments)
        seen.add(total.device.type)
        return total

    monkeypatch.setattr(_loop, "run_steps", watched)
    return seen


@pytest.fixture
def blobs(tmp_path):
    """A small data set file with five classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=900)
    x = rng.normal(size=(5, 400))[y] / 12 + rng.normal(size=(900, 400))
    path = tmp_path / "blobs.npz"
    np.savez(path, x_train=x[:600], y_train=y[:600], x_test=x[600:], y_test=y[600:])
    return path


@pytest.fixture
def change_record(monkeypatch):
    """Replace formulas in a loss's record for the length of a test."""

    def change(name, **formulas):
        monkeypatch.setitem(RECORDS, name, RECORDS[name]._replace(**formulas))

    return change
