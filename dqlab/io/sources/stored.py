"""One file's bytes, wherever it is kept and however it is compressed."""

import contextlib
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, NamedTuple

import pyarrow as pa
import xxhash

from dqlab.common import display, errors
from dqlab.common.secrets import scrub

if TYPE_CHECKING:
    from pyarrow import fs

_FSSPEC_VERSION_FACTS = ("size", "mtime", "created", "ETag", "etag", "LastModified")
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
    """A file, or a folder, in a pyarrow file system."""

    name: str
    size: int | None
    # The path and the file system may hold credentials.
    path: str = field(repr=False)
    system: "fs.FileSystem" = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    # What came from a pipe, which can be read only once.
    content: bytes | None = field(default=None, repr=False)
    partition: tuple[tuple[str, str | None], ...] = ()

    @property
    def is_local(self) -> bool:
        return bool(self.system.type_name == "local")

    @property
    def _is_web(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    def info(self) -> "fs.FileInfo":
        return self.system.get_file_info(os.fsencode(self.path))  # A name need not be UTF-8.

    def _open(self) -> IO[bytes]:
        if self.content is not None:
            return pa.BufferReader(self.content)
        return self.system.open_input_file(os.fsencode(self.path))

    def version(self) -> object:
        """What changes with the content, as far as the file system tells."""
        if self.content is not None:
            return None
        try:
            if self.system.type_name.startswith("py::"):  # pyarrow's FileInfo has no place for an ETag.
                return tuple(map(self.system.handler.fs.info(self.path).get, _FSSPEC_VERSION_FACTS))
            info = self.info()
        except OSError:
            return None
        return info.size, info.mtime_ns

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
            with self._open() as file:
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
            # pyarrow words a local failure at length, with the whole path.
            short = (
                OSError(cause.errno, os.strerror(cause.errno)) if cause.errno and "://" not in name else cause
            )
            problem = errors.file_problem("read", shown, short)
        elif "://" in name:  # Each file system has exceptions of its own.
            problem = errors.FileProblem(f"Cannot read {shown}: {errors.reason(cause)}.")
        else:
            raise
        said = scrub(str(problem), secrets) if secrets else str(problem)
        origin = cause.__cause__ if isinstance(cause, errors.BadValue) else cause
        raise type(problem)(said) from None if secrets else origin
