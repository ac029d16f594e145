"""A path on any filesystem that pyarrow can open."""

from __future__ import annotations

import json
import os
import posixpath
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from pcct_ray.errors import PcctError, first_line, redacted
from pcct_ray.runs.retries import retried

_OBJECT_STORES = ("s3", "gs", "gcs")


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    scheme: str = ""

    @classmethod
    def parse(cls, name: str | os.PathLike[str]) -> Location:
        name = os.fspath(name)
        if "://" not in name:
            return cls(fs.LocalFileSystem(), Path(name).expanduser().absolute().as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(name)
        except (pa.ArrowException, OSError) as error:
            raise _unopened(name, error) from None
        if "@" in path and redacted(name).count("@") == 1 and "***@" in redacted(name):
            raise _unopened(name, ValueError())  # A "/" in the secret made the rest of it a path.
        local = isinstance(filesystem, fs.LocalFileSystem)
        return cls(filesystem, path.rstrip("/"), "" if local else name.partition("://")[0])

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
        """Whether `other` is this path or lies below it, whatever links lead there."""
        if self.scheme != other.scheme:
            return False
        if self.scheme:
            return f"{other.path}/".startswith(f"{self.path}/")
        return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())

    @retried
    def files(self) -> list[Location]:
        """Every file below this folder, in order of path."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True, allow_not_found=True))
        return [self.at(path) for path in sorted(info.path for info in found if info.is_file)]

    @retried
    def children(self) -> list[Location]:
        """The files and folders directly inside this folder."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self.at(info.path) for info in found]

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
        with self._whole() as path, self.filesystem.open_output_stream(path, compression=None) as stream:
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
        with target._whole() as path:
            fs.copy_files(self.path, path, source_filesystem=self.filesystem, destination_filesystem=target.filesystem)

    def move(self, target: Location) -> None:
        """Move a file or a folder. An object store has no folders to rename, so there the files go one by one."""
        if self.scheme not in _OBJECT_STORES:
            target.remove()
            self.filesystem.move(self.path, target.path)
            return
        paths = [file.path for file in self.files()] if self.is_folder() else [self.path]
        targets = [target.path + path.removeprefix(self.path) for path in paths]
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(retried(self.filesystem.move), paths, targets))

    @contextmanager
    def local_folder(self, without: tuple[str, ...] = ()) -> Iterator[Path]:
        """This folder on the local disk, downloaded for the duration if it is remote."""
        if not self.scheme:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            self.copy_folder(Location.parse(folder), without)
            yield Path(folder)

    @contextmanager
    def _whole(self) -> Iterator[str]:
        """The path to write so that no reader finds half a file. An object appears whole, and a file is renamed."""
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


def _unopened(uri: str, error: Exception) -> PcctError:
    if redacted(uri) == uri:
        return PcctError(f"Cannot open {uri} ({first_line(error)}). Give a path, or a URI such as s3://…")
    # The library's message can quote any piece of the URI, in which the secret would not be recognised.
    return PcctError(f"Cannot open {uri}. Check the URI, and percent-encode its secret: write / as %2F and + as %2B.")


def absolute(name: str) -> str:
    """Return a path or URI in a form that means the same from any working folder."""
    return name if "://" in name else Location.parse(name).path
