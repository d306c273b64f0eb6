"""Signs such as "?" in a file's foreign keys. The reader takes them for missing, and a key must not."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.constraints.locality import labels_needed
from dqlab.constraints.rule import Rule
from dqlab.state import sources
from dqlab.tables.files import Chunk, Part, as_written
from dqlab.tables.parsing import markers


def signed_keys(rule: Rule, schema: pa.Schema) -> list[str]:
    """A foreign key's columns of whole numbers. There a sign such as "?" is a key that no table has."""
    whole = {field.name for field in schema if pa.types.is_integer(field.type)}
    return [name for name in map(str, rule.columns) if name in whole] if rule.kind == "foreign_key" else []


def with_signs(values: pa.Array, written: pa.Array) -> pa.Array:
    """The values as text, with the signs that the reader took for missing ones back in their place."""
    written = written.cast(pa.large_string())
    signs = pa.array(markers.PLAIN - markers.NULLS, written.type)
    is_sign = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(written)), signs)
    return pc.if_else(is_sign, written, values.cast(written.type))


@dataclass(frozen=True)
class _SignedPart:
    """Only the `columns` of a part, of which those in `names` are `with_signs`."""

    part: Part
    written: Part
    columns: Sequence[str]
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
        for chunk, text in zip(self.part.chunks(self.columns), self.written.chunks(self.names), strict=True):
            batch = chunk.batch
            for name in self.names:
                signed = with_signs(batch[name], text.batch[name])
                batch = batch.set_column(batch.schema.get_field_index(name), name, signed)
            yield replace(chunk, batch=batch)


def showing_signs(rule: Rule, source: sources.Files) -> sources.Files | None:
    """The source of a rule's columns, if it has `signed_keys` that were read from text."""
    found = source.input
    if not (names := sorted({*signed_keys(rule, found.schema)} & as_written.parsed_names(found))):
        return None
    needed = set(map(str, labels_needed(rule)))
    columns = [name for name in found.schema.names if name in needed]
    pairs = zip(found.parts, as_written.as_written(found, names).parts, strict=True)
    signed = copy.copy(source)
    signed.input = replace(found, parts=[_SignedPart(*pair, columns, names) for pair in pairs])
    return signed
