"""One file's bytes, wherever it is kept and however it is compressed."""

import contextlib
import errno
import importlib
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

import pyarrow as pa
import xxhash
from pyarrow import fs

from dqlab.common import display, errors
from dqlab.common.secrets import scrub

_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh\d(1AY|\x17rE)": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
    rb"\xfd7zXZ": "xz",
    rb"PK\x03\x04": "zip",
}
_DAMAGE = (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


class ByteStream(NamedTuple):
    """`read` gives decompressed bytes, and `tell` the position among the stored ones."""

    read: Callable[[int], bytes]
    tell: Callable[[], int]


@dataclass(frozen=True)
class Stored:
    """A file on this machine, or with a `system` elsewhere."""

    name: str
    size: int | None
    # The path and the file system may hold credentials.
    path: str = field(repr=False)
    system: fs.FileSystem | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    # What came from a pipe, which can be read only once.
    content: bytes | None = field(default=None, repr=False)
    partition: tuple[tuple[str, str | None], ...] = ()

    @property
    def _is_web(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    def _open(self) -> IO[bytes]:
        if self.content is not None:
            return pa.BufferReader(self.content)
        if self.system is None:
            return open(self.path, "rb")
        return self.system.open_input_file(self.path)

    def version(self) -> object:
        """What changes with the content, as far as the file system tells."""
        if self.content is not None:
            return None
        try:
            if self.system is not None:
                return version(self.system, self.path)
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns, status.st_ino

    def digest(self) -> str:
        state = xxhash.xxh3_128()
        with named(self.name, self.secrets), self._open() as file:
            while block := file.read(1 << 20):
                state.update(block)
        return f"xxh3_128:{state.hexdigest()}"

    def _codec(self) -> str | None:
        with self._open() as file:
            start = _filled(file.read, 8)
        return next((codec for magic, codec in _CODECS.items() if re.match(magic, start)), None)

    def unpacked_size(self, enough: int) -> int:
        """Counted up to `enough`. The size that gzip records wraps round at 4 GB, and bz2 records none."""
        with named(self.name, self.secrets):
            if not self._codec():
                return self.size or 0
            size = 0
            with self.stream() as stream:
                while size <= enough and (block := stream.read(1 << 20)):
                    size += len(block)
        return size

    @contextlib.contextmanager
    def stream(self) -> Iterator[ByteStream]:
        codec = self._codec()
        with contextlib.ExitStack() as stack:
            inner = file = stack.enter_context(self._open())
            if codec == "zip" and self._is_web:
                file = stack.enter_context(_copy(ByteStream(file.read, file.tell)))
            with _decompressing(codec):
                if codec:
                    inner = stack.enter_context(_unpacked(file, codec))

            def read(size: int) -> bytes:
                with _decompressing(codec, file):
                    return _filled(inner.read, size)

            yield ByteStream(read, file.tell)

    @contextlib.contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For the formats that are read from their end. What cannot seek goes to a temporary file."""
        if self._is_web or self._codec():
            with self.stream() as stream, _copy(stream) as file:
                yield file
        else:
            is_local = self.system is None and self.content is None
            with pa.OSFile(self.path) if is_local else self._open() as file:
                yield file


def _filled(read: Callable[[int], bytes], size: int) -> bytes:
    """Less than `size` only at the end."""
    pieces = []
    while size and (piece := read(size)):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


@contextlib.contextmanager
def _copy(stream: ByteStream) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        while block := stream.read(1 << 20):
            file.write(block)
        file.seek(0)
        yield file


def _unpacked(file: IO[bytes], codec: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    if codec == "xz":
        return lzma.open(file)
    if codec != "zip":
        return pa.CompressedInputStream(file, codec)
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if {"xl/workbook.xml", "xl/workbook.bin", "[Content_Types].xml", "content.xml"} & set(names):
        file.seek(0)
        return contextlib.nullcontext(file)
    if len(names) != 1:
        raise errors.BadValue(f"it is a zip archive of {display.count(len(names), 'file')}. Unpack it first.")
    try:
        return archive.open(names[0])
    except RuntimeError as cause:  # a password, or an unknown method
        raise errors.BadValue(f"it cannot be unzipped ({brief(cause)}). Unpack it first.") from cause


@contextlib.contextmanager
def _decompressing(codec: str | None, file: IO[bytes] | None = None) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as cause:
        if not codec:
            raise
        place = f" near byte {file.tell():,}" if file else ""
        raise errors.BadValue(
            f"its {codec} data is damaged or cut short{place} ({brief(cause)}). Copy it again."
        ) from cause


def brief(cause: BaseException) -> str:
    """Secrets go before the text is cut, or the start of one would be left."""
    return display.printable(scrub(str(cause).strip().partition("\n")[0][:2000])[:200].rstrip("."))


@contextlib.contextmanager
def named(name: str, secrets: tuple[str, ...] = ()) -> Iterator[None]:
    """Readers word the place and the cause. This adds the file, and keeps credentials out."""
    shown = display.printable(name)
    try:
        yield
    except Exception as cause:
        problem: errors.Error
        if isinstance(cause, errors.BadValue):
            problem = errors.BadValue(f"Cannot read {shown}: {cause}")
        elif isinstance(cause, errors.Error):
            if not secrets:
                raise
            problem = cause
        elif isinstance(cause, OSError):
            problem = errors.file_problem("read", shown, cause)
        elif "://" in name:  # Each file system has exceptions of its own.
            problem = errors.FileProblem(f"Cannot read {shown}: {errors.reason(cause)}.")
        else:
            raise
        said = scrub(str(problem), secrets) if secrets else str(problem)
        origin = cause.__cause__ if isinstance(cause, errors.BadValue) else cause
        raise type(problem)(said) from None if secrets else origin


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
