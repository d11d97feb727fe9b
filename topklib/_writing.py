"""Write files whole or not at all, and replace none unasked that topklib did not write."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike

LIST = ".written-by-topklib.txt"
"""In an output folder: the files that commands wrote there, one on each line."""

_HIDDEN = ".topklib-"
_OVERWRITE = "move it, choose another --out, or pass --overwrite (overwrite=True)"


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`, which goes when the block ends."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_HIDDEN, dir=folder) as name:
        yield Path(name)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path, which replaces `path` if the block ends without an error.

    A link is followed, the file keeps its mode, and a device or a pipe is written directly.
    """
    given = Path(path).expanduser()
    if given.is_dir():
        raise IsADirectoryError(f"{path}: is a folder")
    if given.exists() and not given.is_file():
        yield given
        return
    target = given.resolve()
    with scratch(target.parent) as folder:
        temporary = folder / target.name
        yield temporary
        with open(temporary, "rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)


def _changed_at(file: Path) -> int:
    """A file that is moved here keeps its time of modification, but not that of its status."""
    status = file.lstat()
    return max(status.st_mtime_ns, status.st_ctime_ns)


def own_files(folder: Path) -> set[str]:
    """The files in the folder's list that nobody has changed, or put there, since."""
    listing = folder / LIST
    if not listing.is_file():
        return set()
    written = listing.stat().st_mtime_ns
    names = listing.read_text(encoding="utf-8", errors="replace").splitlines()
    files = {name: folder / name for name in names if (folder / name).is_file()}
    return {name for name, file in files.items() if _changed_at(file) <= written}


def _write_list(folder: Path, names: set[str]) -> None:
    (folder / LIST).unlink(missing_ok=True)  # a link under that name is not followed
    with atomic(folder / LIST) as temporary:
        temporary.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")


def _spare_inputs(outputs: Iterable[Path], inputs: Iterable[PathLike | None]) -> None:
    read = [Path(file).expanduser() for file in inputs if file]
    for output in outputs:
        if output.is_file() and any(file.exists() and output.samefile(file) for file in read):
            raise FileExistsError(f"{output} is an input of this run: choose another --out")


def _require_room(folder: Path, names: list[str], remedy: str | None) -> None:
    """Refuse what stands in the way of `names`. Without a `remedy`, any file may be replaced."""
    ours = own_files(folder)
    for name in names:
        place = folder / name
        parents = [folder / parent for parent in Path(name).parents]
        if place.is_dir() or any(os.path.lexists(p) and not p.is_dir() for p in parents):
            raise FileExistsError(f"{place} cannot be written: a folder or a file is in its way")
        if remedy and os.path.lexists(place) and name not in ours:
            raise FileExistsError(f"{place} is not as topklib left it: {remedy}")


@contextmanager
def output_file(
    out: PathLike | None, default: str, inputs: Iterable[PathLike | None] = ()
) -> Iterator[Path]:
    """A temporary path for a command's one file. Enter the block before the work starts.

    `out` is replaced unless it is an input. The `default`, which nobody asked for, is replaced only
    if topklib wrote it.
    """
    target = Path(default if out is None else out).expanduser()
    _spare_inputs([target], inputs)
    if out is not None:
        with atomic(target) as temporary:
            yield temporary
        return
    _require_room(target.parent, [target.name], f"to replace it, pass --out {target}")
    with output_folder(target.parent) as folder:
        yield folder / target.name


@contextmanager
def output_folder(
    out: PathLike,
    expected: Iterable[str] = (),
    overwrite: bool = False,
    inputs: Iterable[PathLike | None] = (),
) -> Iterator[Path]:
    """A scratch folder, whose files move into `out` if the block succeeds.

    They replace only topklib's own files, or any with `overwrite`, but never one of the `inputs`.
    The `expected` names are checked before the block. If another turns out to be taken, nothing
    moves, and the results are kept in a new folder that the error names.
    """
    target, inputs, names = Path(out).expanduser().absolute(), list(inputs), list(expected)
    remedy = None if overwrite else _OVERWRITE
    _spare_inputs([target / name for name in names], inputs)
    with scratch(target) as folder:
        _require_room(target, names, remedy)
        yield folder
        files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.name != LIST]
        made = [file.relative_to(folder).as_posix() for file in files]
        changed = [name for name in made if not _same_content(folder / name, target / name)]
        try:
            _spare_inputs([target / name for name in changed], inputs)
            _require_room(target, changed, remedy)
        except FileExistsError as error:
            kept = tempfile.mkdtemp(prefix="new-results-", dir=target)
            for entry in folder.iterdir():
                shutil.move(entry, kept)
            raise FileExistsError(f"{error}. The new results are kept in {kept}") from None
        _deliver(folder, target, changed)


def _same_content(new: Path, old: Path) -> bool:
    return old.is_file() and filecmp.cmp(new, old, shallow=False)


def _deliver(source: Path, target: Path, names: list[str]) -> None:
    """Move the files and list them. The user named only the folder, so no link is followed."""
    ours = own_files(target)
    try:
        for name in names:
            if (target / name).is_symlink():
                (target / name).unlink()
            with atomic(target / name) as temporary:
                shutil.move(source / name, temporary)
            ours.add(name)
    finally:
        _write_list(target, ours)
