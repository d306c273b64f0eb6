"""Whether input may be held whole. Its stored size does not tell: 6 MB of gzip can hold 3 GB."""

from collections.abc import Iterator, Sequence

from dqlab.common import display
from dqlab.io import limits
from dqlab.io.databases.reader import Query
from dqlab.io.stored import Stored
from dqlab.io.types.plan import Raw

# Unpacking twice takes time, so the size is counted only once this much has come of far less.
_SUSPECT_BYTES, _SUSPECT_TIMES = 16 << 20, 20


def unpacks_past(files: Sequence[Stored | Query], limit: int) -> bool:
    if sum(file.size or 0 for file in files) > limit:
        return True
    for file in files:
        limit -= file.unpacked_size(limit)
        if limit < 0:
            return True
    return False


def within_limits(
    owned: Iterator[tuple[Stored | Query, Raw]],
    files: Sequence[Stored | Query],
    name: str,
    most_held: int | None,
) -> Iterator[tuple[Stored | Query, Raw]]:
    """Raises `TooLarge` if the files unpack to far more than their size, or past `most_held` bytes."""
    stored, held, taken = sum(file.size or 0 for file in files), 0, 0
    before, position, is_counted = None, 0, not stored
    for file, raw in owned:
        held += raw.batch.nbytes
        taken += raw.bytes_read - (position if file is before else 0)
        before, position = file, raw.bytes_read
        if most_held is not None and held > most_held:
            raise _too_large(name, f"its rows take more than {most_held >> 20:,} MB")
        if not is_counted and held > max(_SUSPECT_BYTES, _SUSPECT_TIMES * taken):
            limit, is_counted = max(limits.UNPACKED_BYTES, limits.UNPACKED_TIMES * stored), True
            if unpacks_past(files, limit):
                raise _too_large(name, f"its {stored / 2**20:,.1f} MB unpack to more than {limit >> 20:,} MB")
        yield file, raw


def _too_large(name: str, cause: str) -> limits.TooLarge:
    return limits.TooLarge(
        f"Cannot read {display.printable(name)} into memory: {cause}. Use dqlab.scan, Suite.validate or a "
        "pipeline, which read it in blocks, or unpack it first."
    )
