"""Write files whole or not at all, and never over what someone else put there."""

import errno
import hashlib
import json
import os
import platform
import re
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

PathLike = str | os.PathLike

LEDGER = ".written-by-topklib.json"
"""In each folder that a command writes into: the checksum of every file that it put there."""

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_OURS = re.compile(rf"\.topklib-{_MACHINE}-(\d+)-[0-9a-f]{{12}}(\.partial)?")
_WITHOUT_OWNER = re.compile(r"\.topklib-\w{8}|\.[0-9a-f]{32}\.partial")
"""Earlier releases did not name the process, so these count as abandoned after a week."""


def _abandoned(path: Path) -> bool:
    if _WITHOUT_OWNER.fullmatch(path.name):
        return time.time() - path.stat().st_mtime > 7 * 24 * 3600
    owner = _OURS.fullmatch(path.name)
    if not owner:
        return False
    import psutil

    try:
        return psutil.Process(int(owner[1])).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def tidy(folder: Path) -> None:
    """Remove the hidden files of processes on this machine that were killed while writing."""
    for path in folder.glob(".*"):
        with suppress(OSError):  # it is someone else's, or another run was quicker
            if _abandoned(path):
                _remove(path)


@contextmanager
def _hidden(folder: Path, suffix: str, purpose: PathLike) -> Iterator[Path]:
    """An unused name in `folder` that tells its process. Errors name `purpose` in its place."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    tidy(folder)
    path = folder / f".topklib-{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex[:12]}{suffix}"
    try:
        yield path
    except OSError as error:
        if error.errno in NO_ROOM or error.filename == str(path):
            raise OSError(error.errno, error.strerror, str(purpose)) from None
        raise
    finally:
        with suppress(OSError):
            _remove(path)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`, which goes when the block ends."""
    with _hidden(folder, "", folder) as path:
        path.mkdir()
        yield path


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path`, which replaces it if the block ends without an error.

    A link is followed, the file keeps its mode, and a device or a pipe is written directly.
    """
    given = Path(path).expanduser()
    if given.is_dir():
        raise IsADirectoryError(f"{path}: is a folder")
    if given.exists() and not given.is_file():
        yield given
        return
    target = Path(os.path.realpath(given))
    mode = target.stat().st_mode & 0o777 if target.exists() else None
    with _hidden(target.parent, ".partial", path) as temporary:
        temporary.touch(0o666 if mode is None else 0o600)
        yield temporary
        with open(temporary, "rb+") as written:
            os.fsync(written.fileno())
        if mode is not None:
            with suppress(PermissionError):  # some file systems have no modes
                temporary.chmod(mode)
        os.replace(temporary, target)


def checksum(path: Path) -> str | None:
    """The SHA-256 of a file, or None if there is none that can be read."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _ledger(folder: Path) -> dict[str, str]:
    """With the ledger lost or damaged, every file counts as the user's."""
    try:
        return dict(json.loads((folder / LEDGER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _enter(path: Path) -> None:
    """Record that topklib wrote `path` as it is now."""
    entries = _ledger(path.parent) | {path.name: checksum(path)}
    with atomic(path.parent / LEDGER) as temporary:
        temporary.write_text(json.dumps(entries, indent=1, sort_keys=True) + "\n")


def is_ours(path: Path) -> bool:
    """Whether a command wrote this file, and nobody has changed it since."""
    return _ledger(path.parent).get(path.name, "") == checksum(path)


def _move_aside(path: Path) -> None:
    names = (path.with_name(f"{path.stem}.kept-{i}{path.suffix}") for i in count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    sys.stderr.write(f"{path} is not as topklib left it, so it is kept as {kept}.\n")


def _is_in_the_way(path: Path, new: Path) -> bool:
    return path.exists() and not is_ours(path) and checksum(path) != checksum(new)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Like `atomic`, but a file that topklib did not write, or that was edited, is moved aside."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    with atomic(path) as temporary:
        yield temporary
        if not temporary.is_file():  # a device or a pipe
            return
        if _is_in_the_way(target, temporary):
            _move_aside(target)
    _enter(target)


def deliver(file: Path, folder: Path, name: Path) -> None:
    """Move `file` to `folder`/`name`, and whatever of the user's is in its way aside.

    The user named only the folder, so a link to a file of theirs is moved, not followed.
    """
    for parent in reversed(name.parents[:-1]):
        if os.path.lexists(folder / parent) and not (folder / parent).is_dir():
            _move_aside(folder / parent)
    place = folder / name
    if (place.is_symlink() or not place.is_file()) and _is_in_the_way(place, file):
        _move_aside(place)
    with atomic(place) as temporary:
        shutil.move(file, temporary)
        if _is_in_the_way(place, temporary):
            _move_aside(place)
    _enter(place)


@contextmanager
def staging(out: PathLike) -> Iterator[Path]:
    """A scratch folder whose files are delivered into `out` only if the block succeeds."""
    target = Path(out).expanduser().absolute()
    with scratch(target) as folder:
        yield folder
        for file in sorted(folder.rglob("*")):
            if file.is_file() and file.name != LEDGER:
                deliver(file, target, file.relative_to(folder))
