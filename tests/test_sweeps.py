import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from tests.conftest import ROOT
from topklib import experiments, ui
from topklib.cli import main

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
    pd.testing.assert_frame_equal(
        experiments.sweep(old_sweep, [OLD / "dataset.npz"], epochs=2), stored, check_dtype=False
    )


def test_a_damaged_result_is_redone_and_a_newer_one_is_kept(old_sweep, capsys):
    (trial,) = old_sweep.glob("trials/*.json")
    content = json.loads(trial.read_text())
    command = ["sweep", "--data", str(OLD / "dataset.npz"), "--epochs=2", f"--out={old_sweep}"]
    trial.write_text(json.dumps(content | {"version": 2}))
    assert main(command) == 1 and "newer topklib" in capsys.readouterr().err
    trial.write_text("{")
    assert main(command) == 0 and json.loads(trial.read_text())["task"] == content["task"]
