"""From a file's bytes to its text."""

import io
from collections.abc import Iterable, Iterator

import chardet

from pcct_ray.corpus.sources import Source
from pcct_ray.corpus.unpacking import open_bytes, reading, too_large, unpacked_limit
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.storage import Location

_SMALL = 1 << 20
# On English text these tie with Windows-1252 or with ASCII, and they are far rarer. --encoding still takes them.
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_NEVER_GUESSED = ("iso8859-1",)


def encoding_of(source: Source) -> str:
    """The encoding that the user named, or else the one that chardet finds at the top of the file."""
    if source.options.encoding:
        return source.options.encoding
    with open_bytes(source) as stream:
        head = stream.read(chardet.DEFAULT_MAX_BYTES + 1)
    found = chardet.detect(head, encoding_era=_ERAS, exclude_encodings=_NEVER_GUESSED, compat_names=False)["encoding"]
    if found is None:
        raise PcctError(f"{source.name} does not seem to be text. Check its ending, or name its --encoding.")
    # UTF-8 reads ASCII alike, and also whatever accents come further down.
    return "utf-8" if found == "ascii" else found


def encoding_warnings(sources: Iterable[Source]) -> list[str]:
    """Say which files are not Unicode, as their encoding is a guess from the frequencies of their letters."""
    files: dict[str, list[str]] = {}
    for source in sources:
        encoding = source.options.encoding
        if encoding and not encoding.startswith("utf"):
            files.setdefault(encoding, []).append(source.name)
    return [
        f"The encoding of {quoted(names, 3)} is taken to be {encoding}. If the accents look wrong, give --encoding; "
        "utf-8 suits a file that has only a few stray bytes."
        for encoding, names in files.items()
    ]


def read_lines(source: Source) -> Iterator[str]:
    """The file's lines, with every kind of line end read as a line feed, and stray bytes replaced."""
    encoding = encoding_of(source)
    limit = unpacked_limit(source)
    with open_bytes(source) as stream, io.TextIOWrapper(stream, encoding=encoding, errors="replace") as text:
        line = text.readline(limit + 1).removeprefix("\ufeff")
        while line:
            if len(line) >= limit:
                raise too_large(source)
            yield line
            line = text.readline(limit + 1)


def read_small_text(name: str, what: str) -> str:
    """The whole text of a list or a configuration file. `what` is its name in messages."""
    source = Source(Location.parse(name), name, "text")
    if not source.location.info.is_file:
        raise PcctError(f"The {what} {name} does not exist. Check the path.")
    text = io.StringIO()
    with reading(source):
        for line in read_lines(source):
            text.write(line)
            if text.tell() > _SMALL:
                raise PcctError(f"The {what} {name} is over 1 MB. Check that it is the right file.")
    return text.getvalue()
