"""The container of a saved state or monitor: header, compression and checksum."""

import json
import re
import struct
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash

from dqlab.common import errors, memory
from dqlab.common.files import FileKind, FileVersions, as_path
from dqlab.common.types import FilePath
from dqlab.state import codec

VERSION = 5
_VERSION = struct.Struct("<I")
_SIZES = struct.Struct("<QQ")
_CHECKSUM_BYTES = 16


class SavedFormat(NamedTuple):
    """`hint` tells someone who opened another kind of file what to do."""

    mark: bytes
    version: int
    noun: str
    hint: str
    records: codec.Records

    @property
    def file_kind(self) -> FileKind:
        return FileKind(f"a saved dqlab {self.noun}", re.escape(self.mark))


STATE = SavedFormat(
    b"\x89dqlab\r\n",
    VERSION,
    "state",
    "dqlab.load opens what dq.save wrote; for data, use dqlab.read, and for a monitor, Monitor.load.",
    codec.RECORDS,
)


def dumps(content: dict[str, object], kind: SavedFormat = STATE) -> bytes:
    writer = codec.Writer(kind.records)
    text = json.dumps({name: writer.write(part) for name, part in content.items()}, separators=(",", ":"))
    sizes = _SIZES.pack(len(text), len(writer.data))
    writer.data[:0] = text.encode()
    compressed = pa.Codec("zstd", compression_level=3).compress(writer.data, asbytes=True)
    body = kind.mark + _VERSION.pack(kind.version) + sizes + compressed
    return bytes(body + xxhash.xxh3_128_digest(body))


def loads(saved: bytes, name: str, kind: SavedFormat = STATE) -> dict[str, Any]:
    _check_mark(saved, name, kind)
    sizes_at = len(kind.mark) + _VERSION.size
    if len(saved) >= sizes_at and (version := _VERSION.unpack_from(saved, len(kind.mark))[0]) > kind.version:
        raise errors.BadValue(
            f"{name} was saved by a newer dqlab, in format version {version}; this one reads up to "
            f"version {kind.version}. Upgrade dqlab to open it."
        )
    body = memoryview(saved)[:-_CHECKSUM_BYTES]
    if xxhash.xxh3_128_digest(body) != saved[-_CHECKSUM_BYTES:]:
        raise damaged(name, "its checksum does not match, so it was cut short or altered", kind)
    if len(body) >= sizes_at + _SIZES.size:
        _check_size(sum(_SIZES.unpack_from(body, sizes_at)), name, kind)
    try:
        text_size, data_size = _SIZES.unpack_from(body, sizes_at)
        compressed = body[sizes_at + _SIZES.size :]
        content = memoryview(pa.decompress(compressed, text_size + data_size, "zstd", asbytes=True))
        parts = json.loads(bytes(content[:text_size]))
        return {key: codec.read(part, content[text_size:], kind.records) for key, part in parts.items()}
    except Exception as cause:
        raise damaged(name, f"its content makes no sense ({type(cause).__name__}: {cause})", kind) from cause


def _check_size(size: int, name: str, kind: SavedFormat) -> None:
    """What is unpacked and what is made of it are held together."""
    if 2 * size > memory.total():
        raise errors.BadValue(
            f"{name} unpacks to {memory.spelled(size)}, and the limit is half of the "
            f"{memory.spelled(memory.total())} of memory. Open it on a larger machine, or build the "
            f"{kind.noun} again with fewer windows or groups."
        )


def damaged(name: str, why: str, kind: SavedFormat = STATE) -> errors.BadValue:
    return errors.BadValue(f"{name} is damaged: {why}. Restore a copy, or build the {kind.noun} again.")


def contents(
    source: FilePath | bytes | bytearray | memoryview, versions: FileVersions, kind: SavedFormat = STATE
) -> tuple[bytes, str]:
    """The bytes that were given or are at a path, and what to call them."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), f"The {kind.noun}"
    versions.follow(path := as_path(source))
    try:
        with path.open("rb") as file:
            # A large data file given by mistake is refused before it is read.
            mark = file.read(len(kind.mark))
            _check_mark(mark, str(path), kind)
            saved = mark + file.read()
    except OSError as cause:
        raise errors.file_problem("open", path, cause) from cause
    versions.record(path, saved)
    return saved, str(path)


def _check_mark(saved: bytes, name: str, kind: SavedFormat) -> None:
    if not saved.startswith(kind.mark):
        what = f"is not a saved dqlab {kind.noun}, or its start is damaged" if saved else "is empty"
        raise errors.BadValue(f"{name} {what}. {kind.hint}")
