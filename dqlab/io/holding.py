"""Refusing, early, to hold a source that is too large. It can still be streamed."""

from collections.abc import Iterator, Sequence

from dqlab.common import display, memory
from dqlab.io import limits
from dqlab.io.databases.reader import QuerySource
from dqlab.io.sources.stored import Stored, named
from dqlab.io.types.plan import Raw
from dqlab.table.sizes import bytes_of

File = Stored | QuerySource
# Unpacking twice takes time, so the size is counted only once this much has come of far less.
_SUSPECT_BYTES, _SUSPECT_TIMES = 16 << 20, 20
# The start of a packed file is tried before any parsing, up to so many stored bytes.
_TRIED_BYTES = 256 << 10
# The rest is judged by the rows so far once they take this share of the memory, with room for error.
_PROJECTED_FROM, _PROJECTION_MARGIN = 1 / 32, 1.5
# Fewer files of a folder say nothing of how well its others pack.
_TELLING_FILES = 10


def within_limits(
    owned: Iterator[tuple[File, Raw]], files: Sequence[File], name: str, most_held: int | None
) -> Iterator[tuple[File, Raw]]:
    """Raises `TooLarge` past the memory or `most_held` bytes, or if the files unpack to far more."""
    stored, held, taken = sum(file.size or 0 for file in files), 0, 0
    _check_memory(name, stored, stored)
    needed = own = begun = 0
    before, position, is_counted = None, 0, not stored
    if _starts_dense(max(files, key=lambda file: file.size or 0)):
        _check_unpacked(name, files)
        is_counted = True
    for file, raw in owned:
        # Columns of nothing take no room in Arrow, but do in pandas.
        held += (size := max(bytes_of(raw.batch), raw.batch.num_rows * raw.batch.num_columns))
        if file is not before:
            position, own, begun = 0, 0, begun + 1
        more = 2 * size + raw.text_bytes  # The frame is a second copy.
        needed, own = needed + more, own + more
        taken += raw.bytes_read - position
        before, position = file, raw.bytes_read
        if most_held is not None and held > most_held:
            raise _too_large(name, f"its rows take more than {most_held >> 20:,} MB")
        if not is_counted and held > max(_SUSPECT_BYTES, _SUSPECT_TIMES * taken):
            _check_unpacked(name, files)
            is_counted = True
        if begun > _TELLING_FILES and taken:
            _check_memory(name, needed, needed * stored / taken)
        else:
            _check_memory(name, needed, needed - own + own * (file.size or 0) / position if position else 0)
        yield file, raw


def _check_memory(name: str, needed: int, projected: float) -> None:
    if needed < _SUSPECT_BYTES or needed < _PROJECTED_FROM * memory.total():
        return
    if max(needed, projected / _PROJECTION_MARGIN) > memory.total():
        about, limit = memory.spelled(max(needed, projected)), memory.spelled(memory.total())
        raise _too_large(name, f"it needs about {about} or more, and the limit is the {limit} that there are")


def _starts_dense(file: File) -> bool:
    if isinstance(file, QuerySource) or not file.is_local:  # It is not worth a request.
        return False
    with named(file.name, file.secrets), file.stream() as stream:
        size = 0
        while size <= _SUSPECT_BYTES and stream.tell() < _TRIED_BYTES and (block := stream.read(1 << 18)):
            size += len(block)
        return size > max(_SUSPECT_BYTES, _SUSPECT_TIMES * stream.tell())


def _check_unpacked(name: str, files: Sequence[File]) -> None:
    stored = sum(file.size or 0 for file in files)
    if unpacks_past(files, limit := max(limits.UNPACKED_BYTES, limits.UNPACKED_TIMES * stored)):
        cause = f"its {stored / 2**20:,.1f} MB unpack to more than {limit >> 20:,} MB"
        raise _too_large(name, cause, ", or unpack it first")


def unpacks_past(files: Sequence[File], limit: int) -> bool:
    if sum(file.size or 0 for file in files) > limit:
        return True
    for file in files:
        limit -= file.unpacked_size(limit)
        if limit < 0:
            return True
    return False


def _too_large(name: str, cause: str, other_way: str = "") -> limits.TooLarge:
    return limits.TooLarge(
        f"Cannot read {display.printable(name)} into memory: {cause}. Use dqlab.scan, Suite.validate or a "
        f"pipeline, which read it in blocks{other_way}."
    )
