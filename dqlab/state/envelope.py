"""The outside of a saved state: a mark, a version, a checksum and compressed content."""

import contextlib
import json
import os
import secrets
import shutil
import struct
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from dqlab import errors
from dqlab.state import codec

VERSION = 2
_MARK = b"\x89dqlab\r\n"
_VERSION = struct.Struct("<I")
_SIZES = struct.Struct("<QQ")
_CHECKSUM_BYTES = 16


def seal(content: dict[str, Any]) -> bytes:
    writer = codec.Writer()
    text = json.dumps({name: writer.write(part) for name, part in content.items()}, separators=(",", ":"))
    compressed = pa.Codec("zstd", compression_level=3).compress(text.encode() + writer.data, asbytes=True)
    body = _MARK + _VERSION.pack(VERSION) + _SIZES.pack(len(text), len(writer.data)) + compressed
    return bytes(body + xxhash.xxh3_128_digest(body))


def unseal(saved: bytes, name: str) -> dict[str, Any]:
    _check_mark(saved, name)
    sizes_at = len(_MARK) + _VERSION.size
    if len(saved) >= sizes_at and (version := _VERSION.unpack_from(saved, len(_MARK))[0]) > VERSION:
        raise errors.BadValue(
            f"{name} was saved by a newer dqlab, in format version {version}; this one reads up to "
            f"version {VERSION}. Upgrade dqlab to open it."
        )
    body = memoryview(saved)[:-_CHECKSUM_BYTES]
    if xxhash.xxh3_128_digest(body) != saved[-_CHECKSUM_BYTES:]:
        raise damaged(name, "its checksum does not match, so it was cut short or altered")
    try:
        text_size, data_size = _SIZES.unpack_from(body, sizes_at)
        compressed = body[sizes_at + _SIZES.size :]
        content = memoryview(pa.decompress(compressed, text_size + data_size, "zstd", asbytes=True))
        parts = json.loads(bytes(content[:text_size]))
        return {key: codec.read(part, content[text_size:]) for key, part in parts.items()}
    except Exception as cause:
        raise damaged(name, f"its content makes no sense ({type(cause).__name__}: {cause})") from cause


def damaged(name: str, why: str) -> errors.BadValue:
    return errors.BadValue(f"{name} is damaged: {why}. Restore a copy, or build the state again.")


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A large data file given by mistake is refused before it is read.
            mark = file.read(len(_MARK))
            _check_mark(mark, str(path))
            return mark + file.read()
    except OSError as cause:
        raise errors.file_problem("open", path, cause) from cause


def write_file(path: Path, content: bytes) -> None:
    """All or nothing: a reader sees the old file or the new one."""
    target = path.resolve()
    draft = target.parent / f".dqlab-{secrets.token_hex(8)}.tmp"
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as cause:
        raise errors.file_problem("save to", path, cause) from cause
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _check_mark(saved: bytes, name: str) -> None:
    if not saved.startswith(_MARK):
        what = "is not a saved dqlab state, or its start is damaged" if saved else "is empty"
        raise errors.BadValue(
            f"{name} {what}. dqlab.load opens what dq.save wrote; for data, use dqlab.read."
        )
