"""A source's bytes and lines, out of its archive, its compression and its encoding, within limits."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any

import chardet
import pyarrow as pa
from python_calamine import CalamineError

from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.storage import Location

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Real text shrinks by 3 to 30 times. A file that grows past both of these limits was made to exhaust its reader.
MAX_RATIO = 200
ALWAYS_ALLOWED = 100_000_000
CHUNK = 1 << 20
# Reddit's dumps are written with --long=31, which zstd refuses by default.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
# On English text the others tie with Windows-1252 or with ASCII, and they are far rarer. --encoding still takes them.
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_ENCRYPTED = 0x1
_DAMAGE = (
    OSError,
    EOFError,
    NotImplementedError,
    UnicodeError,
    pa.ArrowException,
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Turn what the libraries raise for a damaged file into a message."""
    try:
        yield
    except _DAMAGE as error:
        raise PcctError(
            f"Cannot read {source.name} ({first_line(error)}). Check that it is whole and that its ending is right."
        ) from None


class _Unpacked(io.RawIOBase):
    """The bytes of a compressed file, which is refused as soon as they outgrow what has been read of it."""

    def __init__(self, packed: IO[bytes], source: Source) -> None:
        self.packed = packed
        self.source = source
        self.file_size = source.location.info.size
        self.length = 0
        if source.codec == "zstd":
            self.stream = zstd.ZstdFile(packed, options=_LONG_WINDOW)
        else:
            self.stream = pa.CompressedInputStream(packed, source.codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(buffer)
        self.length += count
        _check_size(self.length, min(self.packed.tell(), self.file_size), self.source)
        return count


@contextmanager
def open_bytes(source: Source) -> Iterator[Any]:
    """Open the source's bytes as a stream."""
    location = source.location
    if source.member and source.container:
        stream = open_archive(source.container).open(source.member)
    elif stretch := source.stretch:
        length = (stretch.end or location.info.size) - stretch.start
        stream = io.BytesIO(location.read_range(0, stretch.top) + location.read_range(stretch.start, length))
    else:
        stream = location.filesystem.open_input_file(location.path)
    with stream:
        yield io.BufferedReader(_Unpacked(stream, source), CHUNK) if source.codec else stream


def read_bytes(source: Source, most: int | None = None) -> bytes:
    """Return all of the source's bytes, or the first `most`."""
    with open_bytes(source) as stream:
        return bytes(stream.read(most))


def check_compression(source: Source) -> None:
    """Unpack the start of a compressed file unparsed, as parsing up to the limit would take minutes."""
    with open_bytes(source) as stream:
        while source.codec and stream.raw.packed.tell() < CHUNK and stream.read(CHUNK):
            pass


def _check_size(unpacked: int, packed: int, source: Source) -> None:
    if unpacked > max(ALWAYS_ALLOWED, MAX_RATIO * packed):
        raise PcctError(
            f"{source.name} unpacks to over {MAX_RATIO} times its size and over {ALWAYS_ALLOWED // 10**6} MB, "
            "the limit. If you trust it, unpack it or save it as CSV first."
        )


def checked_archive(stream: IO[bytes], source: Source) -> zipfile.ZipFile:
    """Return a zip archive or a zipped workbook, unless its index shows that it is too large or cannot be read."""
    archive = zipfile.ZipFile(stream)
    members = archive.infolist()
    _check_size(sum(member.file_size for member in members), source.location.info.size, source)
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise PcctError(f"{source.name} is protected by a password. Unpack it first.")
    return archive


@lru_cache(maxsize=1)
def open_archive(source: Source) -> zipfile.ZipFile:
    """Return the open archive. It is kept, so that its index is not read again for every member."""
    return checked_archive(source.location.filesystem.open_input_file(source.location.path), source)


def encoding_of(source: Source) -> str:
    """Return the encoding that the user named, or else the one that the first megabyte is in."""
    if source.options.encoding:
        return source.options.encoding
    head = read_bytes(source, CHUNK)
    # chardet rules UTF-8 out for one stray byte, though no other encoding gives mostly valid UTF-8 by chance.
    valid = head.decode(errors="ignore")
    accents = len(valid) - len(valid.encode("ascii", errors="ignore"))
    strays = len(head.decode(errors="replace")) - len(valid)
    if accents and accents >= strays:
        return "utf-8"
    guess = chardet.detect(head, max_bytes=CHUNK, encoding_era=_ERAS, exclude_encodings=["latin1"], compat_names=False)
    if guess["encoding"] is None:
        raise PcctError(f"{source.name} does not seem to be text. Check its ending, or name its --encoding.")
    # UTF-8 reads ASCII alike, and also whatever accents come further down.
    return "utf-8" if guess["encoding"] == "ascii" else guess["encoding"]


def read_lines(source: Source) -> Iterator[str]:
    """Yield the file's lines, with every kind of line end read as a line feed, and stray bytes replaced."""
    with open_bytes(source) as stream:
        for line in io.TextIOWrapper(stream, encoding=encoding_of(source), errors="replace"):
            yield line.removeprefix("\ufeff")  # Each part of a concatenated file may start with this mark.


def read_small_text(name: str, what: str) -> str:
    """Return the whole text of a list or a configuration file. `what` is its name in messages."""
    source = Source(Location.parse(name), name, "text")
    if not source.location.info.is_file:
        raise PcctError(f"The {what} {name} does not exist. Check the path.")
    with reading(source):
        if len(read_bytes(source, CHUNK + 1)) > CHUNK:
            raise PcctError(f"The {what} {name} is over 1 MB. Check that it is the right file.")
        return "".join(read_lines(source))
