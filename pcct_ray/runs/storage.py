"""A path on any filesystem that pyarrow can open, tried again when an object store fails for a moment."""

from __future__ import annotations

import json
import os
import posixpath
import re
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa
from pyarrow import fs
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_delay, wait_random_exponential

from pcct_ray.errors import PcctError, first_line, redacted

_OBJECT_STORES = ("s3", "gs", "gcs")
# pyarrow raises a plain OSError for every fault, so its text is all there is to go by. The codes of curl are for a
# timeout or a broken connection. A refused connection usually means a wrong address, so it is not retried.
_TRANSIENT_FAULT = re.compile(
    r"AWS Error (?:INTERNAL_FAILURE|SLOW_DOWN|SERVICE_UNAVAILABLE|THROTTLING|REQUEST_TIMEOUT)"
    r"|HTTP status (?:429|50[0234])"
    r"|curlCode: (?:18|28|52|55|56)\b"
)
_RETRY_SECONDS = 180


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, OSError | PcctError) and bool(_TRANSIENT_FAULT.search(str(error)))


def _give_up(state: RetryCallState) -> NoReturn:
    assert state.outcome is not None
    fault = _TRANSIENT_FAULT.findall(str(state.outcome.exception()))[0]
    raise PcctError(f"The storage keeps failing ({fault}). When it is back, run the same command to carry on.")


retried = retry(
    retry=retry_if_exception(_is_transient),
    wait=wait_random_exponential(multiplier=0.5, max=20),
    stop=stop_after_delay(_RETRY_SECONDS),
    retry_error_callback=_give_up,
)
"""Decorates a function that reads or writes storage, and that may safely run twice."""


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    scheme: str = ""
    """The URI's scheme, such as "s3". It is empty for a local path."""

    @classmethod
    def parse(cls, name: str | os.PathLike[str]) -> Location:
        name = os.fspath(name)
        if "://" not in name:
            return cls(fs.LocalFileSystem(), Path(name).expanduser().absolute().as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(name)
        except (pa.ArrowException, OSError) as error:
            raise _open_error(name, error) from None
        if "@" in path and redacted(name).count("@") == 1 and "***@" in redacted(name):
            raise _open_error(name, ValueError())  # A "/" in the secret made the rest of it a path.
        if isinstance(filesystem, fs.LocalFileSystem):
            return cls(filesystem, path.rstrip("/"))
        return cls(filesystem, path.rstrip("/"), scheme=name.partition("://")[0])

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}" if self.scheme else self.path

    def __truediv__(self, name: str) -> Location:
        return self.at(posixpath.join(self.path, name))

    def at(self, path: str) -> Location:
        return Location(self.filesystem, path, self.scheme)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Location:
        return self.at(posixpath.dirname(self.path))

    @property
    @retried
    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info.type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info.type == fs.FileType.Directory)

    def contains(self, other: Location) -> bool:
        """Return whether `other` is this path or lies below it, whatever links lead there."""
        if self.scheme != other.scheme:
            return False
        if self.scheme:
            return f"{other.path}/".startswith(f"{self.path}/")
        return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())

    @retried
    def files(self) -> list[Location]:
        """Return every file below this folder, in order of path."""
        infos = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True, allow_not_found=True))
        infos.sort(key=lambda info: info.path)
        return [self.at(info.path) for info in infos if info.is_file]

    @retried
    def children(self) -> list[Location]:
        """Return the files and folders directly inside this folder."""
        infos = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self.at(info.path) for info in infos]

    @retried
    def make_folder(self) -> None:
        self.filesystem.create_dir(self.path)

    @retried
    def remove(self) -> None:
        if not self.scheme and Path(self.path).is_symlink():
            Path(self.path).unlink()
        elif self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.exists():
            self.filesystem.delete_file(self.path)

    @retried
    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path) as stream:
            return bytes(stream.read())

    @retried
    def read_range(self, start: int, length: int) -> bytes:
        """Return so many bytes from `start` on, or as many as there are."""
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read_at(min(length, file.size() - start), start))

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    @retried
    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        with self._atomic_path() as path, self.filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)

    def write_text(self, text: str) -> None:
        self.write_bytes(text.encode())

    def write_json(self, value: Any) -> None:
        self.write_text(json.dumps(value, indent=2) + "\n")

    def copy_folder(self, target: Location, without: tuple[str, ...] = ()) -> None:
        """Copy every file, in order of path, except those with the endings `without`."""
        for file in self.files():
            if not file.name.endswith(without):
                file.copy_file(target / posixpath.relpath(file.path, self.path))

    @retried
    def copy_file(self, target: Location) -> None:
        if not target.parent.exists():
            target.parent.make_folder()
        with target._atomic_path() as path:
            fs.copy_files(self.path, path, source_filesystem=self.filesystem, destination_filesystem=target.filesystem)

    def move(self, target: Location) -> None:
        """Move a file or a folder. An object store has no folders to rename, so there the files go one by one."""
        if self.scheme not in _OBJECT_STORES:
            target.remove()
            self.filesystem.move(self.path, target.path)
            return
        files = self.files() if self.is_folder() else [self]
        paths = [file.path for file in files]
        targets = [target.path + path.removeprefix(self.path) for path in paths]
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(retried(self.filesystem.move), paths, targets))

    @contextmanager
    def local_folder(self, without: tuple[str, ...] = ()) -> Iterator[Path]:
        """Yield this folder on the local disk, downloaded for the duration if it is remote."""
        if not self.scheme:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            self.copy_folder(Location.parse(folder), without)
            yield Path(folder)

    @contextmanager
    def _atomic_path(self) -> Iterator[str]:
        """Yield a path to write, so that no reader finds half a file. An object appears whole; a file is renamed."""
        if self.scheme in _OBJECT_STORES:
            yield self.path
            return
        partial = self.parent / f".{self.name}.{uuid.uuid4().hex[:8]}.partial"
        try:
            yield partial.path
        except OSError:
            partial.remove()
            raise
        self.filesystem.move(partial.path, self.path)


def _open_error(uri: str, error: Exception) -> PcctError:
    if redacted(uri) == uri:
        return PcctError(f"Cannot open {uri} ({first_line(error)}). Give a path, or a URI such as s3://…")
    # The library's message can quote any piece of the URI, in which the secret would not be recognised.
    return PcctError(f"Cannot open {uri}. Check the URI, and percent-encode its secret: write / as %2F and + as %2B.")


def absolute(name: str) -> str:
    """Return a path or URI in a form that means the same from any working folder."""
    return name if "://" in name else Location.parse(name).path
