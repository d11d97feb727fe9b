"""Read and write the formats, without ever running anything in a file."""

import hashlib
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import IO, TYPE_CHECKING

import numpy as np

from topklib._writing import PathLike as PathLike
from topklib._writing import atomic

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 16 * 2**30
"""The largest data set or model that is read, after unpacking."""


def write_text(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    """Write `text` atomically."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode(encoding))


def write_npz(path: PathLike, arrays: dict) -> None:
    """Write `arrays` atomically, under exactly the name given."""
    with atomic(path) as temporary, open(temporary, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def require_size(size: int, limit: int) -> None:
    """Refuse a size in bytes that is past the limit."""
    if size > limit:
        held = math.ceil(10 * size / 2**30) / 10
        raise ValueError(f"it holds {held:.1f} GiB, and the limit is {limit / 2**30:g} GiB")


def existing(path: PathLike, limit: int = MAX_BYTES) -> Path:
    """The path of a file that exists, is not empty and is not too large."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"{path}: {'is a folder' if file.is_dir() else 'no such file'}")
    with naming(path):
        if file.stat().st_size == 0:
            raise ValueError("the file is empty")
        require_size(file.stat().st_size, limit)
    return file


@contextmanager
def _numpy_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        EOFError,
        OSError,
        RuntimeError,
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ValueError(f"it is damaged, or not {kind} ({error})") from None
    except MemoryError:
        raise ValueError("it declares an array that is larger than the memory") from None


def _read_array(file: IO[bytes], kind: str) -> np.ndarray:
    formats = np.lib.format
    with _numpy_errors(kind):
        is_first = formats.read_magic(file) == (1, 0)
        read_header = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
        _, _, dtype = read_header(file)
        if not dtype.hasobject:
            file.seek(0)
            return formats.read_array(file, allow_pickle=False)
    raise ValueError(
        "it holds Python objects, which are never unpickled: save numbers as a numeric array and "
        "names as np.array(list(names), dtype=str)"
    )


def read_npz(path: Path, limit: int = MAX_BYTES) -> dict[str, np.ndarray]:
    """All arrays of an .npz file. Its unpacked size is checked before anything is unpacked."""
    kind, arrays = "an .npz archive", {}
    with _numpy_errors(kind):
        archive = zipfile.ZipFile(path)
    with archive:
        members = [item for item in archive.infolist() if item.filename.endswith(".npy")]
        require_size(sum(item.file_size for item in members), limit)
        for item in members:
            with _numpy_errors(kind):
                member = archive.open(item)
            arrays[item.filename.removesuffix(".npy")] = _read_array(member, kind)
    return arrays


def read_npy(path: Path) -> np.ndarray:
    """The array of an .npy file."""
    with open(path, "rb") as file:
        return _read_array(file, "an .npy file")


def remembered(path: Path, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays at `path`. If they are absent or damaged, they are computed and stored there."""
    with suppress(ValueError):
        return read_npz(path)
    arrays = compute()
    write_npz(path, arrays)
    return arrays


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_arrays(arrays: dict[str, np.ndarray], *names: str) -> None:
    """Require every one of `names`."""
    if missing := [name for name in names if name not in arrays]:
        raise ValueError(
            f"it lacks {', '.join(missing)}; it holds {', '.join(arrays) or 'nothing'}"
        )


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def write_csv(path: PathLike, table: "pd.DataFrame", encoding: str = "utf-8") -> None:
    """Write `table` atomically, with its index if that has a name. Text stays text."""
    table = table.reset_index(drop=table.index.names == [None]).rename(columns=_as_text)
    words = table.select_dtypes(exclude=["number", "bool"]).columns
    table[words] = table[words].map(_as_text)
    write_text(path, table.to_csv(index=False, lineterminator="\n"), encoding)
