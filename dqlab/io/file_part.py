"""One file or query as a part: its rows, converted by the plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io import formats
from dqlab.io.databases.reader import QuerySource
from dqlab.io.options import ReadOptions
from dqlab.io.parts import Chunk, Unforeseen
from dqlab.io.sources.stored import Stored, named
from dqlab.io.types import cells, planning
from dqlab.io.types.inference import Key
from dqlab.io.types.plan import FileFormat, Raw, ReadPlan, ReadRequest
from dqlab.table.labels import keys_of
from dqlab.table.parsing.spelling import is_numeric


def with_partition(raw: Raw, file: Stored | QuerySource, known: ReadPlan) -> Raw:
    """The folders' values are added as columns."""
    batch = raw.batch
    for name, value in dict(file.partition).items():
        if (name, 0) in known.types and name not in (raw.names or raw.batch.schema.names):
            column = pa.repeat(pa.scalar(value, pa.string()), batch.num_rows)
            batch = pa.record_batch([*batch.columns, column], [*batch.schema.names, name])
    return raw if batch is raw.batch else replace(raw, batch=batch)


def raws_of(
    file: Stored | QuerySource, form: FileFormat, request: ReadRequest, first_keys: Sequence[Key]
) -> Iterator[Raw]:
    """`first_keys` are the columns of the first file, if they are known."""
    with named(file.name, file.secrets):
        own = form if isinstance(file, QuerySource) else formats.of(file, request.options)
        if own.name != form.name:
            raise errors.BadValue(f"it is {own.name}, and the first file is {form.name}. Read them apart.")
        for number, raw in enumerate(own.read(file, request)):
            names = raw.batch.schema.names if raw.names is None else raw.names
            if not number and names and first_keys and not set(keys_of(names)) & set(first_keys):
                raise errors.BadValue(
                    f"it shares no column with the first file: it has {_listed(names)} for "
                    f"{_listed([name for name, _ in first_keys])}. Read them apart, or set the header option."
                )
            yield raw


def _listed(names: Sequence[str]) -> str:
    return display.listing(list(map(display.quoted, names)))


@dataclass(frozen=True, eq=False)
class FilePart:
    """For the last three, see `revising`."""

    file: Stored | QuerySource
    form: FileFormat
    options: ReadOptions
    plan: ReadPlan
    first_keys: Sequence[Key]
    block: int
    is_elastic: bool = False
    is_watchful: bool = False
    wants_columns: bool = True

    def __repr__(self) -> str:
        return f"Part({self.name!r})"

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int | None:
        return self.file.size

    def digest(self) -> str | None:
        return self.file.digest()

    def raws(self, keys: Sequence[Key] | None = None) -> Iterator[Raw]:
        some = set(keys) if keys is not None and len(keys) < len(self.plan.types) else None
        request = ReadRequest(self.options, self.block, self.plan, some)
        for raw in raws_of(self.file, self.form, request, self.first_keys):
            yield with_partition(raw, self.file, self.plan)

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        keys = self.plan.keys(columns)
        waiting, rows, told = None, 0, set[str]()
        for raw in self.raws(keys):
            if self.is_watchful and self._has_news(raw, keys):
                raise Unforeseen
            batch, unparsed = self._converted(raw, keys)
            late = [
                o for o in self.plan.late_columns(raw, rows) if self.wants_columns and o.reason not in told
            ]
            for one in late:
                told.add(one.reason)
                errors.warn(f"{display.printable(self.name)}, {one}.")
            waiting, rows = Chunk(batch, unparsed, (*raw.skipped, *late), raw.bytes_read), rows + len(batch)
            if batch.num_rows or waiting.skipped:
                yield waiting
                waiting = None
        if waiting is not None:
            yield replace(waiting, bytes_read=self.size or waiting.bytes_read)

    def _converted(self, raw: Raw, keys: Sequence[Key]) -> tuple[pa.RecordBatch, pa.Table | None]:
        if not (self.is_elastic or self.is_watchful):
            return self.plan.apply(raw, keys)
        # A cast may round, or drop a zone, and yet succeed. Text shows a misfit only when it is parsed.
        typed = {key for key, values in raw.columns.items() if not cells.is_text(values.type)}
        first = [key for key in keys if key in typed or self.plan.untyped == "nothing"]
        known = self._widened(self.plan, raw, first)
        batch, unparsed = known.apply(raw, keys)
        if unparsed is None:
            return batch, None
        names = unparsed["column"].unique().to_pylist()
        misfits = [key for key in keys if key[0] in names and key not in typed]
        if self.is_watchful and any(self.has_new_marks(raw, key) for key in misfits):
            raise Unforeseen
        wide = self._widened(known, raw, misfits)
        return (batch, unparsed) if wide is known else wide.apply(raw, keys)

    def _widened(self, known: ReadPlan, raw: Raw, keys: Sequence[Key]) -> ReadPlan:
        for key, kind in self.wider(raw, keys).items():
            if self.is_elastic and (known.types[key], kind) == (pa.int64(), pa.float64()):
                known = known.with_type(key, kind)
            elif self.is_watchful:
                raise Unforeseen
        return known

    def wider(self, raw: Raw, keys: Sequence[Key]) -> dict[Key, pa.DataType]:
        """A type that the user gave stands."""
        inferred = (key for key in keys if key[0] not in self.options.schema)
        return {key: kind for key in inferred if (kind := self.plan.wider(key, raw))}

    def has_new_marks(self, raw: Raw, key: Key) -> bool:
        """Whole numbers and 1.200 show no decimal mark, so a later 1,5 may call for another spelling."""
        values, own = raw.columns.get(key), self.plan.spellings.get(key)
        if values is None or own is None or own.gave or own.decimal_is_sure:
            return False
        is_guess = own.type == pa.float64() and own.decimal == "." and not own.thousands_commas
        if own.type != pa.int64() and not is_guess:
            return False
        if not cells.is_text(values.type) or self.plan.convert(key, raw)[1] is None:
            return False
        if self.plan.with_type(key, pa.float64()).convert(key, raw)[1] is None:
            return False
        sample = Raw(pa.record_batch([pc.unique(values)], [key[0]]), separator=raw.separator)
        return (kind := self.type_of(sample)) is not None and is_numeric(kind)

    def _has_news(self, raw: Raw, keys: Sequence[Key]) -> bool:
        """A column that the heads lacked, a new marker, or values other than text in an empty column."""
        if self.wants_columns and any(
            (n, 0) not in self.plan.types for n in raw.names or raw.batch.schema.names
        ):
            return True
        if planning.are_in_doubt(raw, self.plan, keys):
            return True
        for key in self.plan.blank.intersection(keys):
            if (values := raw.columns.get(key)) is not None and values.null_count < len(values):
                field, present = raw.batch.field(list(raw.columns).index(key)), values.drop_null()
                # If a few are words, the column is text. If they settle nothing, the rest may.
                for some in (present[:2000], present):
                    sample = pa.record_batch([some], schema=pa.schema([field]))
                    if kind := self.type_of(Raw(sample, separator=raw.separator)):
                        break
                if kind is not None and not cells.is_text(kind):
                    return True
        return False

    def planned(self, samples: Sequence[Raw]) -> tuple[ReadPlan, list[str]]:
        """For columns on their own, with the decimal mark that the others have shown."""
        has_commas = any(own.decimal == "," for own in self.plan.spellings.values())
        options = replace(
            self.options, schema={}, decimal=self.options.decimal or ("," if has_commas else None)
        )
        return planning.make(samples, self.form, options, is_all=False)

    def type_of(self, sample: Raw) -> pa.DataType | None:
        """None if it has no values yet, or ambiguous ones."""
        try:
            found, _ = self.planned([sample])
        except errors.BadValue:
            return None
        return None if found.blank else found.schema.types[0]
