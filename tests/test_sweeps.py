import json
import os
import shutil
import signal
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from tests.conftest import ROOT
from topklib import _workers, experiments, ui
from topklib.cli import main
from topklib.data import load_dataset
from topklib.experiments import _checkpoints, _trials

OLD = ROOT / "tests" / "data" / "format-1"
DATA = OLD / "dataset.npz"
GRID = "--loss logistic hinge --lam 0.02 0.2 --ks 1,2 1,2,4 --seed 1 --epochs 10"
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def sweep(out, data=DATA, **more):
    return experiments.sweep(out, [data], epochs=2, jobs=1, progress=False, **more)


def saved(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("trials/*.json")}


@pytest.fixture
def old_sweep(tmp_path):
    return shutil.copytree(OLD / "sweep", tmp_path / "sweep")


@pytest.fixture
def untrained(monkeypatch):
    """A trial only counts the test rows, and fails for the hinge loss."""

    def trial(self, recipe, loss, *more):
        return 1 / 0 if loss == "hinge" else {"test_rows": len(self.data.y_test)}

    monkeypatch.setattr(experiments.Experiment, "trial", trial)


@pytest.mark.parametrize("sample", ["sweep", "sweep-with-rows"])
def test_a_sweep_of_format_1_is_read_and_not_run_again(sample, tmp_path):
    old_sweep = shutil.copytree(OLD / sample, tmp_path / sample)
    stored, before = experiments.read_sweep(old_sweep), saved(old_sweep)
    pd.testing.assert_frame_equal(sweep(old_sweep), stored, check_dtype=False)
    assert saved(old_sweep) == before


def test_a_larger_grid_trains_only_what_is_missing(old_sweep, untrained):
    before = saved(old_sweep)
    assert sweep(old_sweep, seeds=[0, 1]).test_rows.notna().tolist() == [False, True]
    assert len(saved(old_sweep)) == 2 and before.items() <= saved(old_sweep).items()


def test_each_trial_gets_its_settings_and_the_callers_threads_stay(blobs, tmp_path):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    table = sweep(tmp_path, blobs, lams=[0.01, 5], choices=[[3, 1]], losses=["gce"], seeds=[4])
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)
    settings = table[["lam", "ks", "loss", "seed"]].to_numpy().tolist()
    assert settings == [[0.01, "1 3", "gce", 4], [5, "1 3", "gce", 4]]
    assert table.mean_size[1] < table.mean_size[0]
    pd.testing.assert_frame_equal(experiments.read_sweep(tmp_path), table)


def test_a_damaged_result_is_redone_and_a_newer_one_is_kept(old_sweep, capsys, untrained):
    (trial,) = old_sweep.glob("trials/*.json")
    content = json.loads(trial.read_text())
    command = ["sweep", "--data", str(DATA), "--epochs=2", f"--out={old_sweep}", "--overwrite"]
    trial.write_text(json.dumps(content | {"version": 2}))
    assert main(command) == 1 and "newer topklib" in capsys.readouterr().err
    trial.write_text("{")
    assert main(command) == 0 and json.loads(trial.read_text())["task"] == content["task"]


@pytest.mark.parametrize("names_its_rows", [True, False])
def test_a_trial_is_redone_when_only_the_test_file_changes(names_its_rows, tmp_path, untrained):
    data = load_dataset(DATA)
    table = pd.DataFrame(data.x_train[:, :3]).add_prefix("x").assign(label=data.y_train)
    table.to_csv(tmp_path / "a_train.csv", index=False)
    table[:60].to_csv(tmp_path / "a_test.csv", index=False)
    sweep(tmp_path, tmp_path / "a_train.csv")
    if not names_its_rows:
        (path,) = tmp_path.glob("trials/*.json")
        path.write_text(path.read_text().replace('"rows"', '"unknown"'))
    table[:50].to_csv(tmp_path / "a_test.csv", index=False)
    assert sweep(tmp_path, tmp_path / "a_train.csv").test_rows.tolist() == [50]


def test_a_table_is_read_with_the_named_column_and_encoding(tmp_path, untrained):
    table = pd.DataFrame({"x": np.sin(range(100)), "类别": ["猫", "狗", "鸟", "鱼"] * 25})
    table.to_csv(tmp_path / "a.csv", index=False, encoding="gbk")
    result = sweep(tmp_path, tmp_path / "a.csv", label_column="类别", encoding="gbk")
    assert result.test_rows.tolist() == [30]


def test_an_edited_table_is_refused_before_any_training(old_sweep, monkeypatch):
    monkeypatch.setenv("HOME", str(old_sweep))
    with open(old_sweep / "sweep.csv", "a") as table:
        table.write("my notes\n")
    with pytest.raises(FileExistsError, match="--overwrite"):
        sweep("~", seeds=[0, 1])
    assert len(saved(old_sweep)) == 1 and "my notes" in (old_sweep / "sweep.csv").read_text()
    sweep("~", overwrite=True)
    assert len(experiments.read_sweep("~")) == 1


def test_a_table_that_is_edited_during_the_sweep_is_kept(old_sweep, monkeypatch):
    def trial(*settings):
        return {"letters": (old_sweep / "sweep.csv").write_text("my notes")}

    monkeypatch.setattr(experiments.Experiment, "trial", trial)
    with pytest.raises(FileExistsError, match="--overwrite"):
        sweep(old_sweep, seeds=[1])
    assert (old_sweep / "sweep.csv").read_text() == "my notes" and len(saved(old_sweep)) == 2


def test_a_trial_that_fails_does_not_stop_the_others(tmp_path, untrained):
    with pytest.raises(RuntimeError, match="1 of 2 trials failed.*hinge.*ZeroDivisionError"):
        sweep(tmp_path, losses=["hinge", "logistic"])
    assert len(saved(tmp_path)) == 1 and not (tmp_path / "sweep.csv").exists()


def test_checkpoints_of_other_software_are_not_used(tmp_path, monkeypatch):
    def remembered(value):
        return _checkpoints.remembered(tmp_path, "key", lambda: {"x": np.array(value)})["x"]

    assert remembered(1) == 1 and remembered(2) == 1
    monkeypatch.setitem(_trials.SOFTWARE, "torch", "0.1")
    assert remembered(3) == 3
    assert len(_checkpoints._CODE) >= len(list(ROOT.glob("topklib/*/*.py")))
    monkeypatch.setattr(_checkpoints, "_CODE", _checkpoints._CODE[1:])
    assert remembered(4) == 4


def command(data, out, *more):
    return list(map(str, ["sweep", "--data", data, *GRID.split(), "--out", out, *more]))


@contextmanager
def cluster(**options):
    """On loopback, and without the profiler, which would take more time than the trials."""
    import dask
    from distributed import LocalCluster

    options |= {"host": "127.0.0.1", "threads_per_worker": 1, "dashboard_address": None}
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    with dask.config.set(quiet), LocalCluster(**options) as started:
        yield started


@posix
@pytest.mark.slow
def test_a_cluster_gives_the_local_table_despite_an_interruption_and_a_dead_worker(
    blobs, tmp_path, monkeypatch
):
    local, remote = tmp_path / "local", tmp_path / "remote"
    assert main(command(blobs, local, "--jobs", 1)) == 0
    write = _trials.write

    def write_and_stumble(*trial):
        write(*trial)
        if len(saved(remote)) == 2:
            raise KeyboardInterrupt
        if len(saved(remote)) == 3:
            os.kill(victim, signal.SIGKILL)

    monkeypatch.setattr(_trials, "write", write_and_stumble)
    with cluster(n_workers=1) as dask:
        words = command(blobs, remote, "--scheduler", dask.scheduler_address)
        victim = dask.workers[0].pid
        assert main(words) == 130
        before = saved(remote)
        assert len(before) == 2 and not (remote / "sweep.csv").exists()
        assert main(words) == 0 and dask.workers[0].pid != victim
    assert before.items() <= saved(remote).items()
    assert (remote / "sweep.csv").read_bytes() == (local / "sweep.csv").read_bytes()
    table = experiments.read_sweep(remote)
    assert len(table.drop_duplicates(["loss", "lam", "ks", "seed"])) == 8
    sizes = table[table.loss == "logistic"].groupby("lam").mean_size.mean()
    assert sizes[0.02] > sizes[0.2]
    assert len(ui.plot_accuracy_cardinality(table, along="lam").axes[0].lines) == 2 + 4


@posix
@pytest.mark.slow
def test_a_cluster_that_cannot_finish_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(_workers, "_PATIENCE", 3)
    with cluster(n_workers=0, scheduler_kwargs={"allowed_failures": 0}) as dask:
        with pytest.raises(OSError, match="workers"):
            sweep(tmp_path, scheduler=dask.scheduler_address)
        dask.scale(1)
        dask.wait_for_workers(1)
        with pytest.raises(RuntimeError, match="died"):
            list(_workers.on_cluster({"a": partial(os._exit, 1)}, dask.scheduler_address))
        dask.wait_for_workers(1)
        calls = {"first": os.getpid, "never": signal.pause}
        results = _workers.on_cluster(calls, dask.scheduler_address)
        assert next(results) == ("first", dask.workers[0].pid)
        dask.sync(dask.scheduler.close)
        with pytest.raises(ConnectionError, match="lost"):
            next(results)
