"""Find out how a text file is encoded."""

import codecs
import re
from pathlib import Path

import charset_normalizer

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def detect_encoding(path: Path) -> str:
    """The encoding that the file declares or that is valid UTF, and else a guess."""
    with open(path, "rb") as file:
        head = file.read(4096)
        for mark, encoding in _MARKS.items():
            if head.startswith(mark):
                return encoding
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise ValueError(
                "it is a workbook or an archive, not text: unpack it, or save it as CSV"
            )
        for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
            if high_bytes.count(0) > 0.7 * len(high_bytes):
                return encoding
        if b"\0" in head:
            raise ValueError("it is a binary file, not text")
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")()
        while block := file.read(2**22):
            try:
                decoder.decode(block)
            except UnicodeDecodeError:
                return _guess(block)
    return "utf-8"


def _guess(block: bytes) -> str:
    """Western text has lone accented letters; other scripts have runs, which the detector knows."""
    words = re.findall(rb"[A-Za-z]*[\x80-\xff][A-Za-z\x80-\xff]*", block)[:2000]
    foreign = sum(bool(re.search(rb"[\x80-\xff]{3}", word)) for word in words) > len(words) / 2
    if foreign and (best := charset_normalizer.from_bytes(block[:200_000]).best()):
        return best.encoding
    return "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", block) else "cp1252"
