"""Data files as rules read them: with the text that a rule asks for, and unchanged during the check."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dqlab.common import errors
from dqlab.engines import sources
from dqlab.engines.sources import Files
from dqlab.io import Chunk, InputPart, as_written
from dqlab.io.file_part import FilePart
from dqlab.io.reading import read_keeping_text
from dqlab.io.stored import Stored
from dqlab.table import kinds
from dqlab.validation.context import Tables, ValidationContext
from dqlab.validation.rule import Rule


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
    parsed = as_written.parsed_names(source.input)
    if not (chosen := [rule for rule in rules if spelled_names(rule) & parsed]):
        return [], source
    written = copy.copy(source)
    written.input = as_written.as_written(source.input, parsed & set().union(*map(spelled_names, chosen)))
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
