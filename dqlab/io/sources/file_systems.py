"""The pyarrow file system behind a path or a URL: one of pyarrow's own, or one of fsspec's in its handler."""

import importlib
import os
import re

import pyarrow as pa
from pyarrow import fs

from dqlab.common import errors

_ARROW_SCHEMES = ("s3://", "gs://", "gcs://", "hdfs://", "viewfs://", "abfs://", "abfss://")


def file_system(source: str) -> tuple[fs.FileSystem, str]:
    """The file system, and the path in it."""
    if source.startswith("file://"):
        from urllib.request import url2pathname

        return fs.LocalFileSystem(), url2pathname(source.removeprefix("file://").removeprefix("localhost"))
    if not (url := re.match(r"(\w[\w+.-]+)://", source)):
        return fs.LocalFileSystem(), os.path.expanduser(source)
    if source.startswith(_ARROW_SCHEMES):
        return fs.FileSystem.from_uri(source)
    try:
        system, path = importlib.import_module("fsspec").core.url_to_fs(source)
    except ImportError as cause:
        needed = '"fsspec[http]"' if url[1].startswith("http") else f"fsspec and its package for {url[1]}"
        raise errors.MissingExtra(f"Reading {url[1]} URLs needs more: pip install {needed}.") from cause
    handler = _WebHandler if path.startswith(("http://", "https://")) else fs.FSSpecHandler
    return fs.PyFileSystem(handler(system)), path


class _WebHandler(fs.FSSpecHandler):
    """HTTP, where a file is a stream and a failure is worth telling."""

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._info(path) for path in paths]

    def _info(self, path: str) -> fs.FileInfo:
        try:
            return fs.FileInfo(path, fs.FileType.File, size=self.fs.info(path).get("size"))
        except FileNotFoundError as missing:
            if missing.__cause__:  # also a refusal, or no connection
                raise FileNotFoundError(str(missing.__cause__)) from None
            return fs.FileInfo(path, fs.FileType.NotFound)

    def open_input_file(self, path: str) -> pa.NativeFile:
        # Many web servers cannot send a range of bytes.
        return pa.PythonFile(self.fs.open(path, "rb", block_size=0), "r")
