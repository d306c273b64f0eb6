"""Snapshots of checked files: small ones are kept in memory, and a change to the others is detected."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dqlab.common import errors
from dqlab.engines.sources import Files
from dqlab.io import Chunk, InputPart
from dqlab.io.file_part import FilePart
from dqlab.io.stored import Stored

CHANGED_MEANWHILE = "The data changed while it was being checked. Check it again."
MOST_HELD_BYTES = 16 * 2**20
# A file that unpacks to more than so many times its size is not held.
_MOST_GROWTH, _SMALL_BYTES = 8, 2**16


class _HeldPart:
    """It keeps its chunks, the first time that all of them are read."""

    def __init__(self, part: InputPart) -> None:
        self._part, self.name, self.size = part, part.name, part.size
        self.held: list[Chunk] | None = None

    def digest(self) -> str | None:
        return self._part.digest()

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        if self.held is not None:
            yield from self.held
            return
        room, kept = _MOST_GROWTH * (self.size or 0) + _SMALL_BYTES, list[Chunk]()
        for chunk in self._part.chunks(columns):
            room -= chunk.batch.nbytes
            if room >= 0:
                kept.append(chunk)
            yield chunk
        if room >= 0 and columns is None:
            self.held = kept


class HeldFiles:
    """`source` is to be read in place of the given one. A query needs nothing: it runs once."""

    def __init__(self, source: Files) -> None:
        parts = source.input.parts
        files = [part.file if isinstance(part, FilePart) else None for part in parts]
        self._files = [
            (at, file, file.version()) for at, file in enumerate(files) if isinstance(file, Stored)
        ]
        self.source = copy.copy(source)
        if self._files and source.client is None and source.size <= MOST_HELD_BYTES:
            self.source.input = replace(source.input, parts=list(map(_HeldPart, parts)))

    def have_changed(self) -> bool:
        """Whether reading them again may give other rows."""
        parts = self.source.input.parts
        unheld = (entry for entry in self._files if getattr(parts[entry[0]], "held", None) is None)
        return any(file.version() != version for _, file, version in unheld)

    def check_unchanged(self) -> None:
        if self.have_changed():
            raise errors.BadValue(CHANGED_MEANWHILE)
