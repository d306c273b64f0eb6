"""A file read in order to be written again, with the types or the spelling that its cells have there."""

import json
import os
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.io import whole, writing
from dqlab.io.formats.arrow import UNNAMED_INDEX, UNNAMED_LEVEL
from dqlab.io.opening import Opened
from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import matches, only
from dqlab.table.parsing.spelling import is_numeric

_SIGNS = pa.array(sorted(markers.PLAIN - markers.NULLS), pa.large_string())
_KEY = b"pandas"


@dataclass(frozen=True, eq=False)
class RewritableFile:
    """For each column of `table`, `spellings` has the text of its cells, or None if its values say all."""

    table: pa.Table
    spellings: list[pa.Array | None]
    metadata: dict[bytes, bytes] | None = None
    # The unnamed levels of a pandas index. They are not profiled, but may hold ids.
    labels: dict[str, pa.ChunkedArray] = field(default_factory=dict)

    def to_bytes(self, edited: pa.Table, rows: np.ndarray, suffix: str, *, for_people: bool = False) -> bytes:
        """A file of `edited`, in which unchanged cells are as they were.

        `rows` has, for each of its rows, the position in `table`, or -1 for a new one.
        """
        origins, before = pa.array(rows, mask=rows < 0), self.table.schema
        if suffix != writing.PARQUET:
            columns = [
                new if text is None else _respelled(new.combine_chunks(), old.combine_chunks(), text, origins)
                for new, old, text in zip(edited.columns, self.table.columns, self.spellings, strict=True)
            ]
            edited = pa.table(columns, names=edited.column_names)
            for at, level in enumerate(self.labels.values()):
                name = "index" if len(self.labels) == 1 else f"level_{at}"
                edited = edited.add_column(at, name, level.take(origins))
        else:
            for name, level in self.labels.items():
                edited = edited.append_column(name, level.take(origins))
                before = before.append(pa.field(name, level.type))
            edited = for_copy(edited, before, self.metadata)
        return writing.to_bytes(edited, suffix, for_people=for_people)


def _respelled(new: pa.Array, old: pa.Array, text: pa.Array, origins: pa.Array) -> pa.Array:
    """A cell that is still missing keeps its sign: a dash may mean nought, and #REF! is worth knowing."""
    if new.type != old.type:
        if not (pa.types.is_floating(new.type) and pa.types.is_integer(old.type)):
            return new
        old = old.cast(new.type, safe=False)
    spelled = _like_equal_values(new, old, only(text, old.is_valid()), origins)
    return pc.coalesce(spelled, only(text, old.is_null()).take(origins))


def _like_equal_values(new: pa.Array, old: pa.Array, text: pa.Array, origins: pa.Array) -> pa.Array:
    """A new value is spelled like an equal one in the file, if there is one."""
    is_same = pc.equal(new, old.take(origins)).fill_null(False)
    known = text.take(pc.if_else(is_same, origins, pc.index_in(new, old, skip_nulls=True).cast(pa.int64())))
    plain = writing.as_text(new)
    if pa.types.is_temporal(new.type) and matches(text, dates.ISO).false_count:
        # New dates cannot be spelled like 31/01/2024, and a column must not mix two spellings.
        return plain if known.null_count > new.null_count else known
    if pa.types.is_timestamp(new.type) and pc.match_substring(text, "T").true_count:
        plain = pc.replace_substring(plain, " ", "T")
    if pa.types.is_timestamp(new.type) and not pc.match_substring_regex(text, r"[T ]\d+:\d+:").true_count:
        plain = pc.replace_substring_regex(plain, r"([T ]\d+:\d+):00($|[Z+-])", r"\1\2")
    return pc.coalesce(known, plain)


def read_source(
    path: str | os.PathLike[str], *, other_dates: bool = True, **options: object
) -> RewritableFile:
    """Takes what `read` takes. Whole numbers stay whole where some are missing.

    Without `other_dates`, dates that are not in ISO 8601 stay text.
    """
    found = whole.load(Opened(path, options), other_dates=other_dates, to_rewrite=True)
    if found.misfits:
        at = min(found.misfits)
        raise errors.BadValue(
            f"Cannot read {found.name}: {found.misfit(at)}. Give it the type text in the schema."
        )
    found.warn()
    if found.has_own_types:
        table = found.table.drop_columns([n for n in found.table.column_names if n.startswith(UNNAMED_LEVEL)])
        return RewritableFile(table, [None] * table.num_columns, found.metadata, found.labels())
    pairs = [_with_spelling(found, at) for at in range(found.table.num_columns)]
    table = pa.table([values for values, _ in pairs], names=found.table.column_names)
    return RewritableFile(table, [text for _, text in pairs])


def _with_spelling(found: whole.Whole, at: int) -> tuple[pa.Array, pa.Array | None]:
    column = found.table.column(at)
    values = (column.cast(pa.large_string()) if column.type == pa.string() else column).combine_chunks()
    if at not in found.text:
        return values, None
    written = pc.utf8_trim_whitespace(found.text[at].combine_chunks())
    text, spelling = only(written, values.is_valid()), found.spellings[at]
    if pa.types.is_timestamp(values.type) and not (spelling.gave or pc.match_substring(text, ":").true_count):
        values = values.cast(pa.date32())
    needs_option = spelling.decimal == "," or (spelling.thousands_commas and spelling.decimal_is_sure)
    if is_numeric(values.type) and needs_option:
        # Decimal commas and thousands marks mean something else in a comma-separated file.
        text = pc.if_else(matches(text, r"[+-]?\d+"), text, numbers.as_plain(text, spelling.decimal))
    return values, pc.coalesce(
        text, only(written, pc.is_in(pc.ascii_lower(written), _SIGNS))
    ) if values.null_count else text


def for_copy(edited: pa.Table, before: pa.Schema, metadata: dict[bytes, bytes] | None) -> pa.Table:
    """`edited` with the metadata of its file, so that pandas reads it with the same index and dtypes."""
    metadata = dict(metadata or {})
    if _KEY not in metadata and UNNAMED_INDEX not in edited.column_names:
        return edited.replace_schema_metadata(metadata or None)
    stored = json.loads(metadata.get(_KEY, b"{}"))
    described = {one.get("field_name", one["name"]): one for one in stored.get("columns", ())}
    levels = stored.get("index_columns", [UNNAMED_INDEX])
    names = edited.column_names
    if levels == [UNNAMED_INDEX] and UNNAMED_INDEX not in names and names[-1] == "index":
        edited = edited.rename_columns(names := [*names[:-1], UNNAMED_INDEX])
    # A range is stored as its ends, which say nothing once a row is dropped. The reader has spelled it out.
    levels = [level if isinstance(level, str) else _field_of(level["name"]) for level in levels]
    stored["index_columns"] = [level for level in levels if level in names]
    stored["columns"] = [
        described[name] if name in described and kind == old else _plain(name, described.get(name, {}))
        for name, kind, old in zip(names, edited.schema.types, before.types, strict=True)
    ]
    return edited.replace_schema_metadata(metadata | {_KEY: json.dumps(stored).encode()})


def _field_of(name: object) -> str:
    return UNNAMED_INDEX if name is None else str(name)


def _plain(field: str, old: dict[str, object]) -> dict[str, object]:
    """Leaves the dtype to the column's Arrow type."""
    name = old.get("name", None if field == UNNAMED_INDEX else field)
    return {
        "name": name,
        "field_name": field,
        "pandas_type": "object",
        "numpy_type": "object",
        "metadata": None,
    }
