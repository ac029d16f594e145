"""A source is one table of the input. Its bytes and lines are read out of any archive, compression and encoding."""

from __future__ import annotations

import hashlib
import io
import lzma
import posixpath
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import chardet
import pyarrow as pa
from python_calamine import CalamineError

from pcct_ray.errors import PcctError, first_line, quoted
from pcct_ray.runs.storage import Location

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MEGABYTE = 1 << 20
PROBE_ROWS = 500
"""How many rows at the top of a source decide how it is read."""
# Real text shrinks by 3 to 30 times. A file that grows past both of these limits was made to exhaust its reader.
MAX_COMPRESSION_RATIO = 200
MAX_UNCHECKED_BYTES = 100_000_000

_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".txt", ".text"], "text"),
    ".zip": "zip",
}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_MAX_HASHED_BYTES = 1024 * MEGABYTE
_HASH_BLOCK_BYTES = 8 * MEGABYTE
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Reddit's dumps are written with --long=31, which zstd refuses by default.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
# Only these encodings are guessed. Others tie with them on English text and are far rarer, but --encoding takes them.
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_ZIP_ENCRYPTED_FLAG = 0x1
_UNPACKING_ERRORS = (EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)


@dataclass(frozen=True)
class ReadOptions:
    """The flags that overrule what would otherwise be guessed.

    Args:
        encoding: The name of the files' encoding.
        header_row: The row that holds the column names, counted from 1 as a spreadsheet does.
        no_header: Whether the first row is a record. The columns are then `column_1`, `column_2` and so on.
    """

    encoding: str | None = None
    header_row: int | None = None
    no_header: bool = False

    def __post_init__(self) -> None:
        if self.header_row is not None and self.no_header:
            raise PcctError("--header-row and --no-header contradict each other. Leave one out.")
        if self.header_row is not None and self.header_row < 1:
            raise PcctError(f"--header-row cannot be {self.header_row}. Rows are counted from 1, as in a spreadsheet.")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding, errors="replace").read()
        except (LookupError, ValueError):
            name = quoted([str(self.encoding)])
            raise PcctError(
                f"{name} is not a known encoding. Give --encoding a name such as utf-8 or cp1252."
            ) from None


@dataclass(frozen=True)
class ByteRange:
    """A part of a text file. With no `end`, it goes on to the end of the file.

    It is read after a copy of the file's first `prefix_bytes`, so that the header, the separator and the nesting come
    out as they would for the whole file. The `prefix_rows` that the copy holds are then skipped.
    """

    start: int
    end: int | None
    prefix_bytes: int = 0
    prefix_rows: int = 0


class CannotCut(Exception):
    """A file has no sure place at which to cut it into byte ranges, and must be read as a whole."""


@dataclass(frozen=True)
class UnreadableRow:
    """Stands in for a row that could not be parsed, so that it keeps its place."""

    reason: str


@dataclass(frozen=True, eq=False)
class Source:
    """One table: a file, a member of a zip archive, or a sheet of a workbook.

    Sources are compared by identity, so that an open archive or workbook can be cached for as long as its source is
    in use, and never outlives a change to the file.
    """

    location: Location
    name: str
    format: str
    sheet: str | None = None
    member: str | None = None
    container: Source | None = None
    """The workbook that holds this sheet, or else the archive that holds this member."""
    options: ReadOptions = field(default_factory=ReadOptions)
    text_column: str | None = None
    """The text column as the user named it, which also shows where the header or the nested records are."""
    keep: tuple[str, ...] = ()
    """The other columns that the user named."""
    byte_range: ByteRange | None = None
    row_groups: range | None = None

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.member or self.location.path)

    @property
    def codec(self) -> str | None:
        return _CODECS.get(PurePosixPath(self.file_name.lower()).suffix)

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that Hive, Spark and pyarrow store as folders named `column=value`."""
        folders = self.location.path.split("/")[:-1] + (self.member or "").split("/")[:-1]
        columns: dict[str, str | None] = {}
        for folder in folders:
            name, equals, value = folder.partition("=")
            if name and equals:
                columns[unquote(name)] = None if value == _HIVE_NULL else unquote(value)
        return columns


def format_of(file_name: str) -> str | None:
    """Return the format that a file's ending stands for, whether or not the file is compressed."""
    path = PurePosixPath(file_name.lower())
    if path.suffix in _CODECS:
        path = path.with_suffix("")
    return _FORMATS.get(path.suffix)


def hash_sources(sources: Sequence[Source]) -> str:
    """Return a digest of the files' names and bytes. For a file over 1 GiB, its size and time stand for its bytes."""
    digest = hashlib.sha256()
    hashed_archives: set[str] = set()
    for source in sources:
        info = source.location.info
        digest.update(f"{source.name}\0{info.size}\0".encode())
        if info.path in hashed_archives:
            continue
        if source.member:
            hashed_archives.add(info.path)
        if info.size > _MAX_HASHED_BYTES:
            digest.update(str(info.mtime_ns).encode())
            continue
        for start in range(0, info.size, _HASH_BLOCK_BYTES):
            digest.update(source.location.read_range(start, _HASH_BLOCK_BYTES))
    return digest.hexdigest()


@contextmanager
def explain_read_errors(source: Source) -> Iterator[None]:
    """Turn what the libraries raise for a damaged file into a message."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException, CalamineError, *_UNPACKING_ERRORS) as error:
        raise PcctError(
            f"Cannot read {source.name} ({first_line(error)}). Check that it is whole and that its ending is right."
        ) from None


def read_bytes(source: Source, max_bytes: int | None = None) -> bytes:
    with _open_bytes(source) as stream:
        return bytes(stream.read(max_bytes))


def read_lines(source: Source) -> Iterator[str]:
    """Yield the file's lines, with every kind of line end read as a line feed, and invalid bytes replaced."""
    encoding = source.options.encoding or detect_encoding(source)
    with _open_bytes(source) as stream:
        for line in io.TextIOWrapper(stream, encoding=encoding, errors="replace"):
            yield line.removeprefix("\ufeff")  # Each part of a concatenated file may start with a byte order mark.


def read_small_text(name: str, kind: str) -> str:
    """Return the whole text of a list or a configuration file. `kind` is what messages call it."""
    source = Source(Location.parse(name), name, "text")
    if not source.location.info.is_file:
        raise PcctError(f"The {kind} {name} does not exist. Check the path.")
    with explain_read_errors(source):
        if len(read_bytes(source, MEGABYTE + 1)) > MEGABYTE:
            raise PcctError(f"The {kind} {name} is over 1 MB. Check that it is the right file.")
        return "".join(read_lines(source))


def detect_encoding(source: Source) -> str:
    """Return the encoding that the first megabyte is in."""
    head = read_bytes(source, MEGABYTE)
    # chardet rules UTF-8 out for one invalid byte, though no other encoding gives mostly valid UTF-8 by chance.
    valid_text = head.decode(errors="ignore")
    non_ascii_count = len(valid_text) - len(valid_text.encode("ascii", errors="ignore"))
    invalid_count = len(head.decode(errors="replace")) - len(valid_text)
    if non_ascii_count and non_ascii_count >= invalid_count:
        return "utf-8"
    guess = chardet.detect(
        head, max_bytes=MEGABYTE, encoding_era=_ERAS, exclude_encodings=["latin1"], compat_names=False
    )
    if guess["encoding"] is None:
        raise PcctError(f"{source.name} does not seem to be text. Check its ending, or name its --encoding.")
    # UTF-8 reads ASCII too, and also any accents that come after the first megabyte.
    return "utf-8" if guess["encoding"] == "ascii" else guess["encoding"]


def check_compression(source: Source) -> None:
    """Refuse a compression bomb by unpacking its first megabyte, since parsing up to the limit would take minutes."""
    with _open_bytes(source) as stream:
        while source.codec and stream.raw.packed.tell() < MEGABYTE and stream.read(MEGABYTE):
            pass


@lru_cache(maxsize=1)
def open_archive(source: Source) -> zipfile.ZipFile:
    """Return the open archive. It is cached, so that its index is not read again for every member."""
    return open_checked_zip(source.location.filesystem.open_input_file(source.location.path), source)


def open_checked_zip(stream: IO[bytes], source: Source) -> zipfile.ZipFile:
    """Open a zip archive or a zipped workbook, unless its index shows that it is too large or is encrypted."""
    archive = zipfile.ZipFile(stream)
    unpacked_size = sum(member.file_size for member in archive.infolist())
    _check_ratio(unpacked_size, source.location.info.size, source)
    for member in archive.infolist():
        if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
            raise PcctError(f"{source.name} is protected by a password. Unpack it first.")
    return archive


@contextmanager
def _open_bytes(source: Source) -> Iterator[Any]:
    location = source.location
    if source.member and source.container:
        stream = open_archive(source.container).open(source.member)
    elif byte_range := source.byte_range:
        prefix = location.read_range(0, byte_range.prefix_bytes)
        end = byte_range.end or location.info.size
        stream = io.BytesIO(prefix + location.read_range(byte_range.start, end - byte_range.start))
    else:
        stream = location.filesystem.open_input_file(location.path)
    with stream:
        yield io.BufferedReader(_Decompressor(stream, source), MEGABYTE) if source.codec else stream


class _Decompressor(io.RawIOBase):
    """Decompresses a stream, and raises an error as soon as the output is too large for the input read so far."""

    def __init__(self, packed: IO[bytes], source: Source) -> None:
        self.packed = packed
        self.source = source
        self.file_size = source.location.info.size
        self.unpacked_size = 0
        if source.codec == "zstd":
            self.unpacked = zstd.ZstdFile(packed, options=_ZSTD_OPTIONS)
        else:
            self.unpacked = pa.CompressedInputStream(packed, source.codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.unpacked.readinto(buffer)
        self.unpacked_size += count
        _check_ratio(self.unpacked_size, min(self.packed.tell(), self.file_size), self.source)
        return count


def _check_ratio(unpacked_size: int, packed_size: int, source: Source) -> None:
    if unpacked_size > max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * packed_size):
        raise PcctError(
            f"{source.name} unpacks to over {MAX_COMPRESSION_RATIO} times its size and over "
            f"{MAX_UNCHECKED_BYTES // 10**6} MB, the limit. If you trust it, unpack it or save it as CSV first."
        )
