"""The text of a file, which may be compressed."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

_PACKED: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WESTERN = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030"]
"""Offered only for runs of bytes outside ASCII, or the detector takes "cão" for Japanese."""
_HEAD_START = {"ascii": 3.0, "utf_8": 3.0, "cp1252": 0.1}
"""A table of numbers has too few words to tell encodings apart, so the usual ones win a tie."""


def unpacked_name(path: Path) -> Path:
    """The path without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in _PACKED else path


def other_packings(path: Path) -> list[Path]:
    """The names of this file with any compression, or none."""
    return [Path(f"{unpacked_name(path)}{suffix}") for suffix in ("", *_PACKED)]


def _read_bytes(path: Path, limit: int) -> bytes:
    if path.suffix.lower() not in _PACKED:
        return path.read_bytes()
    blocks, size = [], 0
    try:
        with _PACKED[path.suffix.lower()](path) as file:
            while size <= limit and (block := file.read(2**24)):
                blocks.append(block)
                size += len(block)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"it is damaged, or not a {path.suffix} file ({error})") from None
    if size > limit:
        raise ValueError(f"unpacked, it is larger than the limit of {limit / 2**30:g} GiB")
    return b"".join(blocks)


def read_text(path: Path, encoding: str | None, limit: int) -> tuple[str, list[str]]:
    """The text of a plain or compressed file, and a note if its encoding is a guess."""
    raw, notes = _read_bytes(path, limit), []
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is a workbook or an archive, not text: unpack it, or save it as CSV")
    if encoding is None:
        offered = _WESTERN + (_OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{3}", raw[: 2**22]) else [])
        matches = charset_normalizer.from_bytes(
            raw, cp_isolation=offered, threshold=2, preemptive_behaviour=False
        )
        if not matches:
            raise ValueError("it is not text, or its encoding must be named with --encoding")
        _, encoding = min(
            ((match, name) for match in matches for name in match.could_be_from_charset),
            key=lambda pair: round(pair[0].chaos - _HEAD_START.get(pair[1], 0), 2),
        )
        if not encoding.startswith(("utf", "ascii")):
            notes.append(
                f"{path.name} is not UTF-8, and was read as {encoding}. If names look wrong, "
                "name its encoding with --encoding."
            )
    try:
        text = raw.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"it cannot be read with --encoding {encoding} ({error})") from None
    if "\0" in text:
        raise ValueError("it is not text, or its encoding must be named with --encoding")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), notes
