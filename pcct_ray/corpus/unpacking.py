"""A source's bytes, out of its archive and its compression, within limits."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError

from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, first_line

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
        stream = _archive(source.container).open(source.member)
    elif stretch := source.stretch:
        length = (stretch.end or location.info.size) - stretch.start
        stream = io.BytesIO(location.read_range(0, stretch.top) + location.read_range(stretch.start, length))
    else:
        stream = location.filesystem.open_input_file(location.path)
    with stream:
        yield io.BufferedReader(_Unpacked(stream, source), CHUNK) if source.codec else stream


def read_bytes(source: Source, most: int | None = None) -> bytes:
    """Read all of the source's bytes, or the first `most`."""
    with open_bytes(source) as stream:
        return bytes(stream.read(most))


def check_compression(source: Source) -> None:
    """Unpack the start of a compressed file unparsed, as parsing up to the limit would take minutes."""
    with open_bytes(source) as stream:
        while source.codec and stream.raw.packed.tell() < CHUNK and stream.read(CHUNK):
            pass


def check_declared_size(archive: zipfile.ZipFile, source: Source) -> None:
    """Refuse a zip bomb from its index, without unpacking any of it."""
    _check_size(sum(info.file_size for info in archive.infolist()), source.location.info.size, source)


def _check_size(unpacked: int, packed: int, source: Source) -> None:
    if unpacked > max(ALWAYS_ALLOWED, MAX_RATIO * packed):
        raise PcctError(
            f"{source.name} unpacks to over {MAX_RATIO} times its size and over {ALWAYS_ALLOWED // 10**6} MB, "
            "the limit. If you trust it, unpack it or save it as CSV first."
        )


def archive_members(source: Source) -> list[str]:
    """The paths of the files in a zip archive, in order."""
    archive = _archive(source)
    check_declared_size(archive, source)
    members = [info for info in archive.infolist() if not info.filename.endswith("/")]
    if any(info.flag_bits & _ENCRYPTED for info in members):
        raise PcctError(f"{source.name} is protected by a password. Unpack it first.")
    names = sorted({info.filename for info in members})
    if len(names) < len(members):
        raise PcctError(f"{source.name} holds two files of the same name. Unpack it, and rename one.")
    return names


@lru_cache(maxsize=1)
def _archive(source: Source) -> zipfile.ZipFile:
    """The open archive. It is kept, so that its index is not read again for every member."""
    return zipfile.ZipFile(source.location.filesystem.open_input_file(source.location.path))
