"""From a source and its options to a schema and parts."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dqlab import display, errors
from dqlab.tables.files import formats, locating, plan
from dqlab.tables.files.inference import Key
from dqlab.tables.files.options import Options, checked
from dqlab.tables.files.parts import Chunk, Input
from dqlab.tables.files.plan import Format, Plan, Raw, Request
from dqlab.tables.files.query_reader import Query
from dqlab.tables.files.stored import Stored, named

BLOCK = 2 << 20
SAMPLED_FILES = 16


def open_input(source: Any, **options: Any) -> Input:
    """Reads the heads of up to 16 files, spread over all, and settles the schema."""
    opened = Opened(source, options)
    files = opened.files
    chosen = np.unique(np.linspace(0, len(files) - 1, SAMPLED_FILES).round().astype(int)).tolist()
    heads = [opened.head(files[at], max(BLOCK // len(chosen), 1)) for at in chosen]
    is_all = len(chosen) == len(files) and (opened.form.untyped == "nothing" or all(h.is_last for h in heads))
    found = opened.settle(heads, is_all=is_all)
    parts: list[Any] = [_Part(file, opened.form, opened.options, found, opened.keys) for file in files]
    return Input(found.schema, parts, tuple(opened.notes))


class Opened:
    """The files of a source, their format, and the columns that the names of their folders add."""

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        self.options, self.notes = checked(options), list[str]()
        self.files: list[Any]
        if self.options.connection is not None:
            self.files, self.form = [Query(source, self.options.connection)], formats.QUERY
        else:
            self.files = locating.locate(source, self.notes)
            # Jobs leave files of no bytes for partitions with no rows.
            if 0 < len(empty := [file.name for file in self.files if file.size == 0]) < len(self.files):
                self.notes.append(f"left out {display.printable(display.listing(empty))}, with no content.")
                self.files = [file for file in self.files if file.size != 0]
            with named(self.files[0].name, self.files[0].secrets):
                self.form = formats.of(self.files[0], self.options)
        first, more = self.files[0].name, len(self.files) - 1
        self.name = f"{first} and {display.count(more, 'other file')}" if more else first
        self.keys: list[Key] = []

    def head(self, file: Any, block: int) -> Raw:
        if isinstance(file, Query):
            with named(file.name):
                return file.head()
        with contextlib.closing(self.raws(file, block)) as raws:  # type: ignore[type-var]
            return next(raws)

    def raws(self, file: Any, block: int, as_stored: bool = False) -> Iterator[Raw]:
        for raw in _raws(file, self.form, Request(self.options, block, as_stored=as_stored), self.keys):
            self.keys = self.keys or list(raw.columns)
            self.notes += [f"{display.printable(file.name)}: {note}" for note in raw.notes]
            yield raw

    def settle(self, raws: Sequence[Raw], *, is_all: bool, other_dates: bool = True) -> Plan:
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
            found, notes = plan.make(
                raws, self.form, ours, is_all=is_all, other_dates=other_dates, may_add=may_add
            )
            if names:
                values = {
                    name: pa.array([folder.get(name) for folder in folders], pa.string()) for name in names
                }
                theirs = Options(schema={n: given[n] for n in names if n in given}, day_first=ours.day_first)
                more, _ = plan.make([Raw(pa.record_batch(values))], formats.CSV, theirs, is_all=True)
                found = replace(
                    found, types=found.types | more.types, spellings=found.spellings | more.spellings
                )
        self.notes += [f"{display.printable(self.name)}: {note}" for note in notes]
        return found


def with_partition(raw: Raw, file: Stored, known: Plan) -> Raw:
    """The folders' values are added as columns."""
    batch = raw.batch
    for name, value in dict(file.partition).items():
        if (name, 0) in known.types and name not in (raw.names or raw.batch.schema.names):
            column = pa.repeat(pa.scalar(value, pa.string()), batch.num_rows)
            batch = pa.record_batch([*batch.columns, column], [*batch.schema.names, name])
    return raw if batch is raw.batch else replace(raw, batch=batch)


def _raws(file: Any, form: Format, request: Request, first_keys: Sequence[Key]) -> Iterator[Raw]:
    """`first_keys` are the columns of the first file, if they are known."""
    with named(file.name, file.secrets):
        own = form if isinstance(file, Query) else formats.of(file, request.options)
        if own.name != form.name:
            raise errors.BadValue(f"it is {own.name}, and the first file is {form.name}. Read them apart.")
        for number, raw in enumerate(own.read(file, request)):
            names = raw.batch.schema.names if raw.names is None else raw.names
            if not number and names and first_keys and not set(plan.keys_of(names)) & set(first_keys):
                raise errors.BadValue(
                    f"it shares no column with the first file: it has {_listed(names)} for "
                    f"{_listed([name for name, _ in first_keys])}. Read them apart, or set the header option."
                )
            yield raw


def _listed(names: Sequence[str]) -> str:
    return display.listing(list(map(display.quoted, names)))


@dataclass(frozen=True, eq=False)
class _Part:
    _file: Any
    _form: Format
    _options: Options
    _plan: Plan
    _first_keys: Sequence[Key]

    def __repr__(self) -> str:
        return f"Part({self.name!r})"

    @property
    def name(self) -> str:
        return self._file.name

    @property
    def size(self) -> int | None:
        return self._file.size

    def digest(self) -> str | None:
        return self._file.digest()

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        keys = self._plan.keys(columns)
        request = Request(
            self._options, BLOCK, self._plan, set(keys) if len(keys) < len(self._plan.types) else None
        )
        waiting, rows, told = None, 0, set[str]()
        for raw in _raws(self._file, self._form, request, self._first_keys):
            batch, unparsed = self._plan.apply(with_partition(raw, self._file, self._plan), keys)
            late = [one for one in self._plan.late_columns(raw, rows) if one.reason not in told]
            for one in late:
                told.add(one.reason)
                warnings.warn(f"{display.printable(self.name)}, {one}.", stacklevel=2)
            waiting, rows = Chunk(batch, unparsed, (*raw.skipped, *late), raw.bytes_read), rows + len(batch)
            if batch.num_rows or waiting.skipped:
                yield waiting
                waiting = None
        if waiting is not None:
            yield replace(waiting, bytes_read=self.size or waiting.bytes_read)
