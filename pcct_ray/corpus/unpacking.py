"""A source's bytes, out of its archive and its compression, within limits."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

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


@contextmanager
def open_bytes(source: Source) -> Iterator[BinaryIO]:
    """Open the source's bytes as a stream."""
    with ExitStack() as stack:
        stream: Any
        if source.member and source.container:
            stream = _archive(source.container).open(source.member)
        elif stretch := source.stretch:
            length = (stretch.end or source.location.info.size) - stretch.start
            read = source.location.read_range
            stream = io.BytesIO(read(0, stretch.top) + read(stretch.start, length))
        else:
            stream = source.location.filesystem.open_input_stream(source.location.path, compression=None)
        stack.enter_context(stream)
        if source.codec == "zstd":
            stream = stack.enter_context(zstd.ZstdFile(stream, options=_LONG_WINDOW))
        elif source.codec:
            stream = stack.enter_context(pa.CompressedInputStream(stream, source.codec))
        yield stream


def read_bytes(source: Source) -> bytes:
    """Read all of the source's bytes, for the formats that cannot be streamed."""
    limit = unpacked_limit(source)
    content = io.BytesIO()
    with open_bytes(source) as stream:
        while chunk := stream.read(1 << 20):
            content.write(chunk)
            if content.tell() > limit:
                raise too_large(source)
    return content.getvalue()


def unpacked_limit(source: Source) -> int:
    """The most of a source that may be held in memory at once."""
    return max(ALWAYS_ALLOWED, MAX_RATIO * (source.location.info.size or 0))


def too_large(source: Source) -> PcctError:
    return PcctError(
        f"{source.name} unpacks to over {MAX_RATIO} times its size and over {ALWAYS_ALLOWED // 10**6} MB, the limit. "
        "If you trust it, unpack it or save it as CSV first."
    )


def check_declared_size(archive: zipfile.ZipFile, source: Source) -> None:
    """Refuse a zip bomb from its index, without unpacking any of it."""
    if sum(info.file_size for info in archive.infolist()) > unpacked_limit(source):
        raise too_large(source)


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
