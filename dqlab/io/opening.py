"""From a source and its options to a schema and parts."""

import contextlib
from collections.abc import Container, Generator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.io import formats, revising
from dqlab.io.databases.reader import QuerySource
from dqlab.io.file_part import FilePart, raws_of
from dqlab.io.options import ReadOptions, checked
from dqlab.io.parts import Input, InputPart
from dqlab.io.sources import locating
from dqlab.io.sources.stored import Stored, named
from dqlab.io.types import cells, planning
from dqlab.io.types.inference import Key
from dqlab.io.types.plan import Raw, ReadPlan, ReadRequest
from dqlab.table.parsing import numbers
from dqlab.table.parsing.arrays import matches

BLOCK = 2 << 20
SAMPLED_FILES = 16


def open_input(source: object, *, as_text: Container[str] = (), **options: object) -> Input:
    """Reads the heads of up to 16 files, spread over all, and settles the schema. See `keep_text`."""
    opened = Opened(source, options)
    files, is_even = opened.files, True
    if isinstance(files[0], QuerySource):
        with named(files[0].name):
            is_even = files[0].fetch()
    chosen = np.unique(np.linspace(0, len(files) - 1, SAMPLED_FILES).round().astype(int)).tolist()
    heads = [opened.head(files[at], max(BLOCK // len(chosen), 1)) for at in chosen]
    is_all = len(chosen) == len(files) and (opened.form.untyped == "nothing" or all(h.is_last for h in heads))
    opened.keep_text(heads, as_text)
    found, notes = opened.settle(heads, is_all=is_all)
    parts: list[InputPart] = [
        FilePart(file, opened.form, opened.options, found, opened.keys, BLOCK) for file in files
    ]
    first = Input(found.schema, parts, (*opened.notes, *notes))
    if (
        is_all
        or not isinstance(files[0], QuerySource)
        or (is_even and not found.blank and not found.spellings)
    ):
        return first
    # The query's rows are at hand, so no work has to start on a guess.
    return revising.revised(first, lambda work, parts: enumerate(map(work, parts)), is_restart=False)


class Opened:
    """The files of a source, their format, and the columns that the names of their folders add."""

    def __init__(
        self, source: object, options: Mapping[str, object], again: QuerySource | Stored | None = None
    ) -> None:
        """`again` is a query or a pipe of this source that has been read, and has kept its content."""
        self.options, self.notes = checked(options), list[str]()
        self.files: Sequence[Stored | QuerySource]
        if self.options.connection is not None:
            self.files, self.form = [again or QuerySource(source, self.options.connection)], formats.QUERY
        else:
            files = [again] if isinstance(again, Stored) else locating.locate(source, self.notes)
            # Jobs leave files of no bytes for partitions with no rows.
            if 0 < len(empty := [file.name for file in files if file.size == 0]) < len(files):
                self.notes.append(f"left out {display.printable(display.listing(empty))}, with no content.")
                files = [file for file in files if file.size != 0]
            with named(files[0].name, files[0].secrets):
                self.files, self.form = files, formats.of(files[0], self.options)
        first, more = self.files[0].name, len(self.files) - 1
        self.name = f"{first} and {display.count(more, 'other file')}" if more else first
        self.keys: list[Key] = []

    def head(self, file: Stored | QuerySource, block: int) -> Raw:
        with contextlib.closing(self.raws(file, ReadRequest(self.options, block))) as raws:
            return next(raws)

    def raws(self, file: Stored | QuerySource, request: ReadRequest) -> Generator[Raw, None, None]:
        for raw in raws_of(file, self.form, request, self.keys):
            self.keys = self.keys or list(raw.columns)
            self.notes += [f"{display.printable(file.name)}: {note}" for note in raw.notes]
            yield raw

    def keep_text(self, raws: Sequence[Raw], names: Container[str]) -> None:
        """Columns of these names that are stored as text stay text, unless the schema option has them."""
        if self.form.untyped != "nothing":
            stored = (field for raw in raws for field in raw.batch.schema if cells.is_text(field.type))
            found = {field.name: pa.string() for field in stored if field.name in names}
            self.options = replace(self.options, schema=found | self.options.schema)

    def settle(
        self, raws: Sequence[Raw], *, is_all: bool, other_dates: bool = True
    ) -> tuple[ReadPlan, list[str]]:
        """The plan, and what the user should know of it."""
        inside = {name for raw in raws for name in raw.batch.schema.names}
        folders = [dict(file.partition) for file in self.files]
        names = [
            name for name in dict.fromkeys(n for folder in folders for n in folder) if name not in inside
        ]
        given = self.options.schema
        with named(self.name):
            ours = replace(self.options, schema={n: kind for n, kind in given.items() if n not in names})
            # Columns may still come in the rows or files that were not looked at.
            may_add = not is_all and (self.form is formats.JSON or len(self.files) > SAMPLED_FILES)
            found, notes = planning.make(
                raws, self.form, ours, is_all=is_all, other_dates=other_dates, may_add=may_add
            )
            if names:
                values = {
                    name: pa.array([folder.get(name) for folder in folders], pa.string()) for name in names
                }
                theirs = ReadOptions(
                    schema={n: given[n] for n in names if n in given}, day_first=ours.day_first
                )
                batch = pa.record_batch(values)
                codes = frozenset((name, 0) for name in names if _has_codes(values[name]))
                more, _ = planning.make([Raw(batch, declared_text=codes)], formats.CSV, theirs, is_all=True)
                found = replace(
                    found, types=found.types | more.types, spellings=found.spellings | more.spellings
                )
        name = display.printable(self.name)
        found = replace(found, notes=tuple((key, f"{name}: {note}") for key, note in found.notes))
        return found, [note for _, note in found.notes] + [f"{name}: {note}" for note in notes]


def _has_codes(names: pa.Array) -> bool:
    """Programs name a folder after a number in one way. So 1.10, 1e5 and (7) are names, not numbers."""
    is_plain = matches(names, r"-?(0|[1-9]\d*)(\.(0|\d*[1-9]))?")
    return matches(names.filter(pc.invert(is_plain)), numbers.ANY_FORMAT).true_count > 0
