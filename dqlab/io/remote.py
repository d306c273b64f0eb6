"""The pyarrow file system behind a URL: pyarrow's own, or one of fsspec's in its handler.

Local paths do not come this way. pyarrow's listing drops a broken link without a word, and it opens no pipe.
"""

import errno
import importlib

import pyarrow as pa
from pyarrow import fs

from dqlab.common import errors

_ARROW_SCHEMES = ("s3://", "gs://", "gcs://", "hdfs://", "viewfs://", "abfs://", "abfss://")
# What fsspec's file systems call the facts that change with a file's content.
_VERSION_FACTS = ("size", "mtime", "created", "ETag", "etag", "LastModified")


class _WebHandler(fs.FSSpecHandler):
    """HTTP, where a file is a stream and a failure is worth telling."""

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._info(path) for path in paths]

    def _info(self, path: str) -> fs.FileInfo:
        try:
            return fs.FileInfo(path, fs.FileType.File, size=self.fs.info(path).get("size"))
        except FileNotFoundError as missing:
            if missing.__cause__:  # also a refusal, or no connection
                raise FileNotFoundError(errno.ENOENT, str(missing.__cause__)) from None
            return fs.FileInfo(path, fs.FileType.NotFound)

    def open_input_file(self, path: str) -> pa.NativeFile:
        # Many web servers cannot send a range of bytes.
        return pa.PythonFile(self.fs.open(path, "rb", block_size=0), "r")


def file_system(url: str) -> tuple[fs.FileSystem, str]:
    """The file system, and the path in it."""
    if url.startswith(_ARROW_SCHEMES):
        return fs.FileSystem.from_uri(url)
    scheme = url.partition(":")[0]
    try:
        system, path = importlib.import_module("fsspec").core.url_to_fs(url)
    except ImportError as cause:
        needed = '"fsspec[http]"' if scheme.startswith("http") else f"fsspec and its package for {scheme}"
        raise errors.MissingExtra(f"Reading {scheme} URLs needs more: pip install {needed}.") from cause
    handler = _WebHandler if path.startswith(("http://", "https://")) else fs.FSSpecHandler
    return fs.PyFileSystem(handler(system)), path


def sizes_below(system: fs.FileSystem, folder: str, *, recursive: bool) -> dict[str, int | None]:
    """The files by their path from the folder. There are none if it is no folder."""
    folder = folder.rstrip("/")
    try:
        found = system.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=recursive))
    except NotADirectoryError:
        return {}
    return {info.path.removeprefix(folder).lstrip("/"): info.size for info in found if info.is_file}


def is_folder(system: fs.FileSystem, path: str) -> bool:
    return bool(system.get_file_info(path).type == fs.FileType.Directory)


def version(system: fs.FileSystem, path: str) -> tuple[object, ...]:
    """What changes with a file's content. pyarrow's FileInfo has no place for an ETag."""
    if isinstance(system, fs.PyFileSystem):
        return tuple(map(system.handler.fs.info(path).get, _VERSION_FACTS))
    info = system.get_file_info(path)
    return info.size, info.mtime_ns
