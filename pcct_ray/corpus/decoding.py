"""From a file's bytes to its text."""

import codecs
import io
from pathlib import PurePosixPath
from typing import TextIO

import charset_normalizer
import pyarrow as pa

from pcct_ray.corpus.sources import CODECS
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

_PROBE = 1 << 20
_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file that is ASCII or UTF-8 as far as it was probed can still hold a Windows quote or accent further on.
codecs.register_error("pcct-windows-1252", _as_windows_1252)


def open_bytes(file: Location) -> pa.NativeFile:
    codec = CODECS.get(PurePosixPath(file.name.lower()).suffix)
    return file.filesystem.open_input_stream(file.path, compression=codec)


def open_text(file: Location) -> TextIO:
    """The file's text, with every kind of line end read as a line feed."""
    with open_bytes(file) as stream:
        encoding = _encoding(stream.read(_PROBE), file)
    return io.TextIOWrapper(open_bytes(file), encoding=encoding, errors="pcct-windows-1252")


def read_small_text(name: str, what: str) -> str:
    file = Location.parse(name)
    if not file.info.is_file:
        raise PcctError(f"The {what} {name} does not exist. Check the path.")
    with open_text(file) as stream:
        text = stream.read(_PROBE + 1)
    if len(text) > _PROBE:
        raise PcctError(f"The {what} {name} is over 1 MB. Check that it is the right file.")
    return text


def _encoding(head: bytes, file: Location) -> str:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    if head.count(0) <= len(head) // 50:
        as_utf8 = head.decode("utf-8", "ignore")
        invalid = len(head) - len(as_utf8.encode())
        accented = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
        # With so few other bytes a detector only guesses among Latin code pages, and Windows-1252 is the common one.
        if invalid <= max(accented, len(head) // 10):
            return "utf-8-sig"
    if guess := charset_normalizer.from_bytes(head).best():
        return guess.encoding
    raise PcctError(f"{file.name} is not text in any known encoding. Check its ending, or save it as UTF-8.")
