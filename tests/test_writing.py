"""Nothing of the user's is lost when topklib writes, and nothing of topklib's is left behind."""

import os
from pathlib import Path

import numpy as np
import pytest

from topklib import _files, _writing

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def write(out, files, **options):
    with _writing.output_folder(out, **options) as scratch:
        for name, text in files.items():
            _files.write_text(scratch / name, text)


def write_one(out, text, inputs=()):
    with _writing.output_file(out, "sets.csv", inputs) as temporary:
        temporary.write_text(text)


def edit(path, text):
    """Change a file until the file system's coarse clock shows that it came after the list."""
    listing = next(up / _writing.LIST for up in path.parents if (up / _writing.LIST).exists())
    path.write_text(text)
    while path.stat().st_mtime_ns <= listing.stat().st_mtime_ns:
        path.write_text(text)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != _writing.LIST]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_our_own_files_are_replaced_and_others_stay(tmp_path):
    for name in ("notes", ".topklib-settings/old"):
        _files.write_text(tmp_path / name, "mine")
    os.utime(tmp_path / ".topklib-settings", (0, 0))
    write(tmp_path, {"a": "first", "figures/b": "first"})
    write(tmp_path, {"figures/b": "second"})
    write(tmp_path, {"a": "third"})
    mine = {"notes": "mine", ".topklib-settings/old": "mine"}
    assert contents(tmp_path) == mine | {"a": "third", "figures/b": "second"}
    assert (tmp_path / _writing.LIST).read_text() == "a\nfigures/b\n"


def test_an_edited_file_is_refused_before_the_work_also_after_another_run(tmp_path):
    write(tmp_path, {"a": "first"})
    edit(tmp_path / "a", "edited")
    write(tmp_path, {"b": "other"})
    refused = pytest.raises(FileExistsError, match="a is not as topklib left it.*--overwrite")
    with refused, _writing.output_folder(tmp_path, ["a"]):
        pytest.fail("the work began")
    assert contents(tmp_path) == {"a": "edited", "b": "other"}
    write(tmp_path, {"a": "asked for"}, expected=["a"], overwrite=True)
    assert contents(tmp_path)["a"] == "asked for"


@posix
def test_an_old_file_that_is_moved_into_the_place_of_ours_is_not_ours(tmp_path):
    write(tmp_path, {"a": "first"})
    edit(tmp_path / "old", "mine")
    os.utime(tmp_path / "old", (0, 0))
    os.replace(tmp_path / "old", tmp_path / "a")
    assert _writing.own_files(tmp_path) == set()


def test_a_late_refusal_keeps_both_the_users_file_and_the_results(tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(FileExistsError, match="The new results are kept in") as caught:
        write(tmp_path, {"a": "new", "b": "new"})
    kept = Path(str(caught.value).split("kept in ")[1]).name
    assert contents(tmp_path) == {"b": "mine", f"{kept}/a": "new", f"{kept}/b": "new"}


def test_a_default_name_spares_a_users_file_and_a_given_one_spares_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_one(None, "first")
    write_one(None, "second")
    edit(tmp_path / "sets.csv", "edited")
    with pytest.raises(FileExistsError, match="--out sets.csv"):
        write_one(None, "third")
    with pytest.raises(FileExistsError, match="is an input"):
        write_one("sets.csv", "third", [None, tmp_path / "sets.csv"])
    with pytest.raises(FileExistsError, match="is an input"):
        write(tmp_path, {}, expected=["sets.csv"], overwrite=True, inputs=["sets.csv"])
    assert contents(tmp_path) == {"sets.csv": "edited"}
    write_one("sets.csv", "asked for")
    assert contents(tmp_path) == {"sets.csv": "asked for"}


def test_a_failure_changes_nothing(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(KeyboardInterrupt), _writing.atomic(tmp_path / "a") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(OSError), _writing.output_folder(tmp_path, overwrite=True) as scratch:
        (scratch / "a").write_text("half")
        raise OSError
    assert os.listdir(tmp_path) == ["a"] and contents(tmp_path) == {"a": "mine"}


@posix
@pytest.mark.parametrize("writer", [_files.write_text, write_one])
def test_the_home_folder_links_and_modes_are_respected(writer, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    link, real = tmp_path / "link", tmp_path / "real"
    link.symlink_to("real")
    writer("~/link", "first")
    real.chmod(0o640)
    writer(link, "second")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert contents(tmp_path) == {"link": "second", "real": "second"}


@posix
def test_overwrite_follows_no_link_and_removes_no_folder(tmp_path):
    out, theirs = tmp_path / "out", tmp_path / "theirs"
    for path in (out / "a" / "note", out / "figures", theirs):
        _files.write_text(path, "mine")
    (out / "b").symlink_to(theirs)
    for name in ("a", "figures/c"):
        with pytest.raises(FileExistsError, match="in its way"):
            write(out, {}, expected=[name], overwrite=True)
    write(out, {"b": "new"}, overwrite=True)
    assert contents(out) == {"a/note": "mine", "figures": "mine", "b": "new"}
    assert theirs.read_text() == "mine"


@posix
def test_a_pipe_is_written_and_a_folder_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_one(tmp_path / "pipe", "text")
    assert os.read(reader, 9) == b"text" and os.listdir(tmp_path) == ["pipe"]
    os.close(reader)
    with pytest.raises(IsADirectoryError, match="is a folder"):
        write_one(tmp_path, "text")


def test_arrays_are_remembered_unless_they_are_damaged(tmp_path):
    def remembered(value):
        return _files.remembered(tmp_path / "a.npz", lambda: {"x": np.array(value)})["x"]

    assert (remembered(1), remembered(2)) == (1, 1)
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-30])
    assert remembered(3) == 3


def test_a_size_just_past_the_limit_is_rounded_up():
    with pytest.raises(ValueError, match=r"holds 2\.1 GiB, and the limit is 2 GiB"):
        _files.require_size(2**31 + 1, 2**31)


def test_the_advice_on_pickled_names_works(tmp_path):
    names = np.array(["cat", "dog"], dtype=object)
    np.savez(tmp_path / "a.npz", classes=names)
    with pytest.raises(ValueError, match="never unpickled") as caught:
        _files.read_npz(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", classes=eval(str(caught.value).split("names as ")[1]))
    assert _files.read_npz(tmp_path / "a.npz")["classes"].tolist() == ["cat", "dog"]
