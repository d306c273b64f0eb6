"""A small table that a step holds in memory: a file, or a frame."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from dqlab.common import display, errors, parallel
from dqlab.common.types import FilePath, TableLike
from dqlab.io import Chunk, Input, revising
from dqlab.io.revising import as_written
from dqlab.pipelines import sources, values
from dqlab.pipelines.manifest import digest_of

FOLDER = "_tables"
TableSource: TypeAlias = TableLike | FilePath | Mapping[str, object]


class Lookup:
    """A file is given by its path, or as {"source": path} with reading options."""

    def __init__(self, given: object) -> None:
        self.options = dict(given) if isinstance(given, Mapping) else {"source": given}
        if (source := self.options.pop("source", None)) is None:
            raise errors.BadValue("A table is a frame, a path, or a mapping of source and reading options.")
        sources.check_options(self.options)
        if isinstance(source, str) and re.fullmatch(r"[0-9a-f]{32}\.arrow", Path(source).name):
            source = _stored(Path(source)) if Path(source).parent.name == FOLDER else source
        self.is_frame = not isinstance(source, str | os.PathLike | list)
        self.source = None if self.is_frame else sources.absolute(source)
        self._table = _settled(sources.as_table(source)) if self.is_frame else None
        self.digest = sources.TablePart("", self._table).digest() if self.is_frame else ""

    @property
    def name(self) -> str:
        """A frame is stored with the output, under this name."""
        if self.is_frame:
            return f"{FOLDER}/{self.digest.partition(':')[2]}.arrow"
        return str(sources.without_secrets(self.source))

    def to_plain(self) -> object:
        options = sources.plain_options(self.options)[0]
        source = self.name if self.is_frame else sources.without_secrets(self.source)
        return {"source": source, **options} if options else source

    def refresh(self) -> None:
        """Reads the file, if it changed since the last run."""
        if self.is_frame:
            return
        found = sources.opened(self.source, self.options)
        digests = [part.digest() for part in found.parts]
        digest = digests[0] if len(digests) == 1 else digest_of(repr(digests).encode())
        if digest and digest == self.digest and None not in digests:
            return
        chunks = [chunk for part in found.parts for chunk in part.chunks()]
        if any(chunk.unparsed or not all(skip.rows for skip in chunk.skipped) for chunk in chunks):
            found, chunks = self._read_again(found)
        self._table = sources.as_table(pa.Table.from_batches([own.batch for own in chunks], found.schema))
        self.digest = (
            digest if digest and None not in digests else sources.TablePart("", self._table).digest()
        )

    def _read_again(self, found: Input) -> tuple[Input, list[Chunk]]:
        """With types that all rows fit. A stray cell makes its column text, as it does in the first rows."""
        found = revising.revised(found, parallel.each) if revising.can_revise(found) else found
        chunks = [chunk for part in found.parts for chunk in part.chunks()]
        misfits = [cell for chunk in chunks if chunk.unparsed for cell in chunk.unparsed.to_pylist()]
        if not misfits:
            return found, chunks
        for cell in misfits:
            if (name := cell["column"]) in sources.types_of(self.options.get("schema") or {}):
                raise errors.BadValue(
                    f"In the table {self.name}, {name} has {display.quoted(cell['text'])}, which is not of "
                    f"type {found.schema.field(name).type}. Correct it, or give the table another schema."
                )
        found = as_written(found, {cell["column"] for cell in misfits})
        return found, [chunk for part in found.parts for chunk in part.chunks()]

    def table(self) -> pa.Table:
        return self._table

    def __repr__(self) -> str:
        return "<frame>" if self.is_frame else repr(self.to_plain())


def _settled(table: pa.Table) -> pa.Table:
    """In the form that it will have when it is read back, so that its digest stays."""
    return values.from_bytes(values.to_bytes(table.unify_dictionaries().combine_chunks()))


def _stored(path: Path) -> pa.Table:
    """A frame that an earlier job kept. The next keeps it too, so that each can be run again on its own."""
    try:
        with pa.OSFile(str(path)) as file:
            return pa.ipc.open_file(file).read_all()
    except (OSError, pa.ArrowException) as cause:
        raise errors.FileProblem(f"Cannot read the look-up table {path}: {cause}") from cause
