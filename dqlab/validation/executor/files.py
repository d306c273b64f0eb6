"""Data files as rules read them: with the text that a rule asks for, and unchanged during the check."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.engines import sources
from dqlab.engines.sources import Files
from dqlab.engines.tasks import FileTask
from dqlab.io import Chunk, InputPart, revising
from dqlab.io.file_part import FilePart
from dqlab.io.reading import read_keeping_text
from dqlab.io.sources.stored import Stored
from dqlab.table import kinds
from dqlab.table.parsing import markers
from dqlab.validation.data.context import Tables, ValidationContext
from dqlab.validation.rule import Rule

CHANGED_MEANWHILE = "The data changed while it was being checked. Check it again."
MOST_HELD_BYTES = 16 * 2**20
# A file that unpacks to more than so many times its size is not held.
_MOST_GROWTH, _SMALL_BYTES = 8, 2**16


def stated_text(rules: Sequence[Rule]) -> set[str]:
    """The columns that a rule calls text. All rules get them as text, even if they are all digits."""
    return {str(label) for rule in rules for label, kind in rule._stated_kinds.items() if kind == kinds.TEXT}


def spelled_names(rule: Rule) -> set[str]:
    """The columns that a rule, or its filter, holds against text."""
    filtered = rule._filter.spelled_labels() if rule._filter else ()
    return set(map(str, [*rule._check.spelled_labels, *filtered]))


def about_spelling(rules: Sequence[Rule], source: sources.Files) -> tuple[list[Rule], sources.Files]:
    """The rules that need the text of a column that is read as numbers or dates, and a source that has it.

    The other rules go on seeing the values, so a price can both match a pattern and lie in a range.
    """
    parsed = revising.parsed_names(source.input)
    if not (chosen := [rule for rule in rules if spelled_names(rule) & parsed]):
        return [], source
    written = copy.copy(source)
    written.input = revising.as_written(source.input, parsed & set().union(*map(spelled_names, chosen)))
    return chosen, written


def with_files_read(tables: Tables, rules: Sequence[Rule], options: Mapping[str, object]) -> Tables:
    """The tables of foreign keys, where some are paths. A key that is text here is text there too."""
    if not isinstance(tables, Mapping):
        return tables
    text, found = stated_text(rules), dict(tables)
    shared = for_other_tables({"encoding": "utf-8", **options})
    for name, path in tables.items():
        if sources.is_source(path) and not sources.is_dask_frame(path):
            foreign = (rule._check.foreign_table for rule in rules)
            pairs = (pair for one in foreign if one and one.name == name for pair in one.pairs)
            as_text = {str(theirs) for ours, theirs in pairs if str(ours) in text}
            found[name] = ValidationContext.of(
                read_keeping_text(path, as_text=as_text, **shared), has_header=True
            )
    return found


def for_other_tables(options: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options that tell how a source writes, and not where one table stands."""
    return {name: options[name] for name in ("encoding", "decimal", "day_first") if name in options}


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


def signed_keys(rule: Rule, schema: pa.Schema) -> list[str]:
    """A foreign key's columns of whole numbers. There a sign such as "?" is a key that no table has."""
    whole = {field.name for field in schema if pa.types.is_integer(field.type)}
    return [name for name in map(str, rule.columns) if name in whole] if rule._check.foreign_table else []


def with_signs(values: pa.Array, written: pa.Array) -> pa.Array:
    """The values as text, with the signs that the reader took for missing ones back in their place."""
    written = written.cast(pa.large_string())
    return pc.if_else(_is_sign(written), written, values.cast(written.type))


def _is_sign(text: pa.Array) -> pa.Array:
    signs = pa.array(markers.PLAIN - markers.NULLS, text.type)
    return pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(text)), signs)


def _first(chunk: Chunk, name: str) -> pa.Array:
    """A label that repeats means its first column."""
    return chunk.batch.column(chunk.batch.schema.names.index(name))


def _has_sign(names: Sequence[str], task: FileTask) -> bool:
    columns = (_first(chunk, name) for chunk, _ in task.chunks() for name in names)
    return any(pc.any(_is_sign(pc.unique(column))).as_py() for column in columns)


@dataclass(frozen=True)
class _SignedPart:
    """Only the `columns` of a part, of which those in `names` are `with_signs`."""

    part: InputPart
    written: InputPart
    columns: Sequence[str] | None
    names: Sequence[str]

    @property
    def name(self) -> str:
        return self.part.name

    @property
    def size(self) -> int | None:
        return self.part.size

    def digest(self) -> str | None:
        return self.part.digest()

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        for chunk, text in zip(
            self.part.chunks(self.columns), self.written.chunks(self.columns), strict=True
        ):
            batch = chunk.batch
            for name in self.names:
                signed = with_signs(_first(chunk, name), _first(text, name))
                batch = batch.set_column(batch.schema.names.index(name), name, signed)
            yield replace(chunk, batch=batch)


def showing_signs(rule: Rule, source: sources.Files) -> sources.Files | None:
    """The source of a rule's columns, if any of its `signed_keys` has a sign."""
    found = source.input
    if not (names := sorted({*signed_keys(rule, found.schema)} & revising.parsed_names(found))):
        return None
    signed = copy.copy(source)
    signed.input = revising.as_written(found, names)
    if not any(signed.results(partial(_has_sign, names), names)):
        return None
    columns = source.tasks(list(map(str, rule._labels_needed)))[0].columns
    pairs = zip(found.parts, signed.input.parts, strict=True)
    signed.input = replace(found, parts=[_SignedPart(*pair, columns, names) for pair in pairs])
    return signed
