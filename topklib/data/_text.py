"""The text of a file, which may be compressed."""

import bz2
import gzip
import lzma
import re
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

PACKINGS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MOST_UNPACKED = 2 * 2**30
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_NOT_TEXT = "it is not text, or its encoding must be named with --encoding, such as gbk or cp1251"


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


def _encoding(raw: bytes, name: str) -> str:
    """UTF-8 if the bytes are that, however odd their words, and else the library's best match."""
    matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=2)
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    best = matches.best()
    # Western words never have three accented letters in a row, as those of other scripts do.
    if best is None or (best.encoding == "cp1252" and re.search(rb"[\x80-\xff]{3}", raw)):
        raise ValueError(_NOT_TEXT)
    if best.encoding == "cp1252":
        warnings.warn(
            f"{name} is read as cp1252: if accents look wrong, pass --encoding", stacklevel=2
        )
    return best.encoding


def read_text(path: Path, encoding: str | None) -> str:
    """The text of a plain or compressed file, with one kind of line end."""
    raw = _unpack(path) if path.suffix.lower() in PACKINGS else path.read_bytes()
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is a workbook or an archive, not text: unpack it, or save it as CSV")
    encoding = encoding or _encoding(raw, path.name)
    try:
        text = raw.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"it cannot be read with --encoding {encoding} ({error})") from None
    if "\0" in text:
        raise ValueError(_NOT_TEXT)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
