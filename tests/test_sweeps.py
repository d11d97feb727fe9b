import json
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster

from tests.conftest import ROOT
from tests.test_own_notebooks import kill_and_wait_for_its_children, wait_until
from topklib import experiments, ui
from topklib.cli import main
from topklib.data import load_dataset
from topklib.experiments import _pool, _trials, sweeps

OLD = ROOT / "tests" / "data" / "format-1"
GRID = "--loss logistic hinge --lam 0.02 0.2 --ks 1,2 1,2,4 --seed 0 1 --epochs 40 --device cpu"
# A job in a shell's background, as in CI, inherits an ignored SIGINT.
LAUNCH = """import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("topklib", run_name="__main__", alter_sys=True)"""


def start(out, *more):
    command = ["sweep", "--data", OLD / "dataset.npz", *GRID.split(), "--out", out, *more]
    return subprocess.Popen(
        [sys.executable, "-c", LAUNCH, *map(str, command)], stderr=subprocess.PIPE, text=True
    )


def saved(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("trials/*.json")}


def wait_for_results(process, out, count):
    while len(saved(out)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_cluster_gives_the_local_table_despite_an_interruption_and_a_dead_worker(tmp_path):
    local, remote = tmp_path / "local", tmp_path / "remote"
    assert start(local, "--jobs", 2).wait(600) == 0
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        first = start(remote, "--scheduler", cluster.scheduler_address)
        wait_for_results(first, remote, 2)
        first.send_signal(signal.SIGINT)
        assert first.wait(120) == 130
        before = saved(remote)
        assert len(before) < 16 and not (remote / "sweep.csv").exists()
        victim = min(client.run(os.getpid).values())
        second = start(remote, "--scheduler", cluster.scheduler_address)
        wait_for_results(second, remote, len(before) + 1)
        os.kill(victim, signal.SIGKILL)
        assert len(saved(remote)) < 16 and second.wait(600) == 0
    assert before.items() <= saved(remote).items()
    assert (remote / "sweep.csv").read_bytes() == (local / "sweep.csv").read_bytes()
    table = experiments.read_sweep(remote)
    assert len(table.drop_duplicates(["loss", "lam", "ks", "seed"])) == 16
    sizes = table[table.loss == "logistic"].groupby("lam").mean_size.mean()
    assert sizes[0.02] > sizes[0.2]
    assert len(ui.plot_accuracy_cardinality(table, along="lam").axes[0].lines) == 2 + 4


@pytest.fixture
def old_sweep(tmp_path):
    return shutil.copytree(OLD / "sweep", tmp_path / "sweep")


def test_a_sweep_of_format_1_is_read_and_not_run_again(old_sweep, monkeypatch):
    stored = experiments.read_sweep(old_sweep)
    monkeypatch.setattr("topklib.experiments.sweeps._workers", None)
    with pytest.warns(match=r"stale.*\n  6ecfd976306e2523e850.json .*lam 0.05.*earlier topklib"):
        table = experiments.sweep(old_sweep, [OLD / "dataset.npz"], epochs=2)
    pd.testing.assert_frame_equal(table, stored, check_dtype=False)


def test_a_damaged_result_is_redone_and_a_newer_one_is_kept(old_sweep, capsys):
    (trial,) = old_sweep.glob("trials/*.json")
    content = json.loads(trial.read_text())
    command = ["sweep", "--data", str(OLD / "dataset.npz"), "--epochs=2", f"--out={old_sweep}"]
    trial.write_text(json.dumps(content | {"version": 2}))
    assert main(command) == 1 and "newer topklib" in capsys.readouterr().err
    trial.write_text("{")
    assert main(command) == 0 and json.loads(trial.read_text())["task"] == content["task"]


@pytest.fixture
def quick_sweep(tmp_path, monkeypatch):
    """A sweep into ~/out whose worker is a thread, and which fails on an unexpected warning."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(_pool, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "stale")
        yield lambda **more: experiments.sweep("~/out", [OLD / "dataset.npz"], epochs=2, **more)


def test_trials_of_other_code_are_named_and_kept(quick_sweep, tmp_path, monkeypatch):
    first = quick_sweep()
    (old,) = tmp_path.glob("out/trials/*.json")
    monkeypatch.setitem(_trials.SOFTWARE, "code", "changed")
    with pytest.warns(match=rf"1 of 2.*\n  {old.name} .*seed 0.*other code of topklib \S+$"):
        assert quick_sweep(seeds=[0, 1])[:1].equals(first)
    old.unlink()
    assert len(quick_sweep(seeds=[0, 1])) == len(experiments.read_sweep("~/out")) == 2


def test_the_checksum_of_the_code_sees_any_module(tmp_path, monkeypatch):
    monkeypatch.setattr(_trials, "__file__", str(tmp_path / "experiments" / "_trials.py"))
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets" / "costs.py").write_text("cost = 1")
    before = _trials._code_checksum()
    (tmp_path / "sets" / "costs.py").write_text("cost = 2")
    assert _trials._code_checksum() != before


def test_trials_are_redone_when_only_the_test_rows_change(quick_sweep, tmp_path, monkeypatch):
    first, data = quick_sweep(), load_dataset(OLD / "dataset.npz")
    changed = replace(data, x_test=data.x_test[:50], y_test=data.y_test[:50])
    monkeypatch.setattr(sweeps, "load_dataset", lambda source, **_: changed)
    with pytest.warns(match="stale trials, 1 of 1.*\n.*its rows have changed"):
        assert sum(map(int, quick_sweep().counts[0].split())) == 50
    (old,) = tmp_path.glob("out/trials/stale/*.json")
    assert json.loads(old.read_text())["line"]["counts"] == first.counts[0]


def test_an_edited_table_is_moved_aside(quick_sweep, tmp_path):
    quick_sweep()
    (tmp_path / "out" / "sweep.csv").write_text("my notes")
    quick_sweep()
    assert [path.read_text() for path in tmp_path.glob("out/sweep.kept*")] == ["my notes"]


def test_the_workers_end_when_the_sweep_is_killed(tmp_path):
    process = start(tmp_path, "--jobs", 1)
    wait_for_results(process, tmp_path, 1)
    kill_and_wait_for_its_children(process)


def test_a_scheduler_without_workers_and_a_dead_one_are_named(quick_sweep, tmp_path, monkeypatch):
    file = tmp_path / "scheduler.json"
    options = ["--host=127.0.0.1", "--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", "scheduler", *options, f"--scheduler-file={file}"]
    with subprocess.Popen(command) as scheduler:
        try:
            wait_until(lambda: file.exists() and file.read_text().endswith("}"))
            address = json.loads(file.read_text())["address"]
            monkeypatch.setattr(_pool, "_PATIENCE", 0)
            with pytest.raises(ConnectionError, match=f"{address} has had no workers.*0 of 1"):
                quick_sweep(scheduler=address)
            monkeypatch.setattr(_pool, "_PATIENCE", 100)
            monkeypatch.setattr(_pool.tqdm, "write", lambda *waiting: scheduler.kill())
            with pytest.raises(ConnectionError, match=f"{address} was lost"):
                quick_sweep(scheduler=address)
        finally:
            scheduler.kill()
