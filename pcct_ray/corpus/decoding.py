"""From a file's bytes to its text."""

import io
from collections.abc import Iterator
from functools import partial

import chardet

from pcct_ray.corpus.sources import Source
from pcct_ray.corpus.unpacking import CHUNK, open_bytes, read_bytes, reading
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

# On English text the others tie with Windows-1252 or with ASCII, and they are far rarer. --encoding still takes them.
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_detect = partial(
    chardet.detect, max_bytes=CHUNK, encoding_era=_ERAS, exclude_encodings=["iso8859-1"], compat_names=False
)


def encoding_of(source: Source) -> str:
    """The encoding that the user named, or else the one that the first megabyte is in."""
    if source.options.encoding:
        return source.options.encoding
    head = read_bytes(source, CHUNK)
    # chardet rules UTF-8 out for one stray byte, though no other encoding gives mostly valid UTF-8 by chance.
    valid = head.decode(errors="ignore")
    accents = len(valid) - len(valid.encode("ascii", errors="ignore"))
    strays = len(head.decode(errors="replace")) - len(valid)
    if accents and accents >= strays:
        return "utf-8"
    found = _detect(head)["encoding"]
    if found is None:
        raise PcctError(f"{source.name} does not seem to be text. Check its ending, or name its --encoding.")
    # UTF-8 reads ASCII alike, and also whatever accents come further down.
    return "utf-8" if found == "ascii" else found


def read_lines(source: Source) -> Iterator[str]:
    """The file's lines, with every kind of line end read as a line feed, and stray bytes replaced."""
    with open_bytes(source) as stream:
        for line in io.TextIOWrapper(stream, encoding=encoding_of(source), errors="replace"):
            yield line.removeprefix("\ufeff")  # Each part of a concatenated file may start with this mark.


def read_small_text(name: str, what: str) -> str:
    """The whole text of a list or a configuration file. `what` is its name in messages."""
    source = Source(Location.parse(name), name, "text")
    if not source.location.info.is_file:
        raise PcctError(f"The {what} {name} does not exist. Check the path.")
    with reading(source):
        if len(read_bytes(source, CHUNK + 1)) > CHUNK:
            raise PcctError(f"The {what} {name} is over 1 MB. Check that it is the right file.")
        return "".join(read_lines(source))
