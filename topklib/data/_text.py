"""The text of a file, which may be compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

PACKINGS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MOST_UNPACKED = 2 * 2**30
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_TEXT = "it is not text: save a workbook as CSV, or name the encoding with --encoding"


def unpacked_name(path: Path) -> Path:
    """The path without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in PACKINGS else path


def _unpack(path: Path) -> bytes:
    """The size is measured first, by unpacking without keeping anything."""
    try:
        with PACKINGS[path.suffix.lower()](path) as file:
            while file.read(2**18):
                if file.tell() > _MOST_UNPACKED:
                    raise ValueError(f"it unpacks past the limit of {_MOST_UNPACKED / 2**30:g} GiB")
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"it is damaged, or not a {path.suffix} file ({error})") from None


def read_text(path: Path, encoding: str | None) -> str:
    """The text of a plain or compressed file, with one kind of line end."""
    raw = _unpack(path) if path.suffix.lower() in PACKINGS else path.read_bytes()
    if encoding is None:
        # Asked to judge the words of a table, the library takes some valid UTF-8 for cp1252.
        found = charset_normalizer.from_bytes(
            raw,
            cp_isolation=_ENCODINGS,
            steps=1,
            chunk_size=1,
            threshold=9,
            language_threshold=2,
            preemptive_behaviour=False,
        ).best()
        if found is None:
            raise ValueError(_NOT_TEXT)
        encoding = found.encoding
    try:
        text = raw.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"it cannot be read with --encoding {encoding} ({error})") from None
    if "\0" in text:
        raise ValueError(_NOT_TEXT)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
