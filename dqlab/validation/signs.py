"""Signs such as "?" in a file's foreign keys. The reader takes them for missing, and a key must not."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.engines import sources
from dqlab.engines.tasks import FileTask
from dqlab.io import Chunk, InputPart, as_written
from dqlab.table.parsing import markers
from dqlab.validation.rule import Rule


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
    if not (names := sorted({*signed_keys(rule, found.schema)} & as_written.parsed_names(found))):
        return None
    signed = copy.copy(source)
    signed.input = as_written.as_written(found, names)
    if not any(signed.results(partial(_has_sign, names), names)):
        return None
    columns = source.tasks(list(map(str, rule._labels_needed)))[0].columns
    pairs = zip(found.parts, signed.input.parts, strict=True)
    signed.input = replace(found, parts=[_SignedPart(*pair, columns, names) for pair in pairs])
    return signed
