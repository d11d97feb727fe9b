"""Nothing of the user's is lost when topklib writes, and nothing of topklib's is left behind."""

import errno
import os
import subprocess
import sys

import numpy as np
import pytest

from topklib import _files, _writing

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def replace(path, text):
    with _files.replacing(path) as temporary:
        temporary.write_text(text)


def stage(path, text):
    with _writing.staging(path.parent) as scratch:
        (scratch / path.name).write_text(text)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != _writing.LEDGER]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("write", [replace, stage])
def test_only_our_own_unchanged_file_is_replaced(write, tmp_path, capsys):
    path = tmp_path / "sets.csv"
    path.write_text("mine")
    write(path, "first")
    assert str(tmp_path / "sets.kept-1.csv") in capsys.readouterr().err
    write(path, "second")
    assert not capsys.readouterr().err
    path.write_text("edited")
    write(path, "third")
    expected = {"sets.csv": "third", "sets.kept-1.csv": "mine", "sets.kept-2.csv": "edited"}
    assert contents(tmp_path) == expected
    (tmp_path / _writing.LEDGER).write_text("[1")
    write(path, "third")
    assert contents(tmp_path) == expected


@pytest.mark.parametrize("writer", [_files.atomic, _files.replacing, _writing.staging])
def test_a_full_disk_names_the_target_and_changes_nothing(writer, tmp_path):
    (tmp_path / "a").write_text("mine")
    target = tmp_path if writer is _writing.staging else tmp_path / "a"
    with pytest.raises(OSError, match="No space") as caught, writer(target) as temporary:
        raise OSError(errno.ENOSPC, "No space left on device", str(temporary))
    assert caught.value.filename == str(target)
    assert os.listdir(tmp_path) == ["a"] and contents(tmp_path) == {"a": "mine"}


@posix
@pytest.mark.parametrize("write", [_files.write_text, replace, stage])
def test_the_home_folder_links_and_modes_are_respected(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    link, real = tmp_path / "link", tmp_path / "real"
    link.symlink_to("real")
    write(type(link)("~/link"), "first")
    real.chmod(0o640)
    write(link, "second")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert contents(tmp_path) == {"link": "second", "real": "second"}


@posix
def test_folders_files_and_links_in_the_way_of_a_folders_files_are_moved(tmp_path):
    out, theirs = tmp_path / "out", tmp_path / "theirs"
    (out / "a").mkdir(parents=True)
    for path in (out / "a" / "note", out / "figures", theirs):
        path.write_text("mine")
    (out / "b").symlink_to(theirs)
    with _writing.staging(out) as scratch:
        for name in ("a", "b", "figures/c"):
            _files.write_text(scratch / name, "new")
    kept = dict.fromkeys(["a.kept-1/note", "b.kept-1", "figures.kept-1"], "mine")
    assert contents(out) == kept | dict.fromkeys(["a", "b", "figures/c"], "new")
    assert theirs.read_text() == "mine"


@posix
def test_a_pipe_is_written_and_a_folder_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    replace(tmp_path / "pipe", "text")
    assert os.read(reader, 9) == b"text" and os.listdir(tmp_path) == ["pipe"]
    os.close(reader)
    with pytest.raises(IsADirectoryError, match="is a folder"):
        replace(tmp_path, "text")


def test_leftovers_are_tidied_once_their_process_is_dead(tmp_path):
    script = f"""import runpy
w = runpy.run_path({_writing.__file__!r})
with w["staging"]("."), w["atomic"]("a"): print(flush=True); input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        _files.write_text(tmp_path / ".topklib-notes", "mine")
        assert len(os.listdir(tmp_path)) == 3
        process.kill()
    for name, time in ((".topklib-ab_de123", None), (".topklib-old_1234", (0, 0))):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, time)
    _files.write_text(tmp_path / "a", "")
    assert sorted(os.listdir(tmp_path)) == [".topklib-ab_de123", ".topklib-notes", "a"]


def test_a_size_just_past_the_limit_is_rounded_up():
    with pytest.raises(ValueError, match=r"holds 2\.1 GiB, and the limit is 2 GiB"):
        _files._require_size(2**31 + 1, 2**31)


def test_the_advice_on_pickled_names_works(tmp_path):
    names = np.array(["cat", "dog"], dtype=object)
    np.savez(tmp_path / "a.npz", classes=names)
    with pytest.raises(ValueError, match="never unpickled") as caught:
        _files.read_npz(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", classes=eval(str(caught.value).split("names as ")[1]))
    assert _files.read_npz(tmp_path / "a.npz")["classes"].tolist() == ["cat", "dog"]
