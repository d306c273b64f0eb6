"""A schema that rests on the heads, put right by the rest of the input.

Most input has no surprises, and is read once. A `watchful` input raises `Unforeseen` at the first: the caller
then starts over with the `revised` one, which costs a pass.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display
from dqlab.tables.files import cells, plan
from dqlab.tables.files.file_part import FilePart
from dqlab.tables.files.inference import Key
from dqlab.tables.files.parts import Input
from dqlab.tables.files.plan import Raw
from dqlab.tables.files.query_reader import Query
from dqlab.tables.files.stored import named

# Wider types for settled columns, and a sample of each sort of block that the other columns have.
_Seen = tuple[set[tuple[Key, pa.DataType]], dict[Any, Raw]]


def elastic(found: Input) -> Input:
    """A chunk with a fraction among whole numbers comes as floats, for those who can merge both."""
    parts = [replace(p, is_elastic=True) if isinstance(p, FilePart) else p for p in found.parts]
    return replace(found, parts=parts)


def can_revise(found: Input) -> bool:
    return all(isinstance(part, FilePart) and not isinstance(part.file, Query) for part in found.parts)


def guesses(found: Input) -> Iterator[pa.Schema]:
    """Other schemas that it may turn out to have, as some columns were empty in the heads."""
    if can_revise(found) and (known := _parts(found)[0].plan).blank:
        for kind in (pa.float64(), pa.timestamp("us"), pa.bool_()):
            yield replace(known, types=known.types | dict.fromkeys(known.blank, kind)).schema


def watchful(found: Input, *, new_columns: bool = True) -> Input:
    """Without `new_columns`, those that the heads lacked are of no interest."""
    if not can_revise(found):
        return found
    parts = [replace(part, is_watchful=True, wants_columns=new_columns) for part in _parts(found)]
    return replace(found, parts=list(parts))


def revised(found: Input, each: Callable[..., Iterable[tuple[int, _Seen]]]) -> Input:
    """`each` runs a function on the parts, and gives each result with its position, in any order."""
    parts, wider, samples = _parts(found), set[tuple[Key, pa.DataType]](), dict[Any, Any]()
    for at, (types, raws) in each(_survey, parts):
        wider |= types
        for order, (sort, raw) in enumerate(raws.items()):
            if sort not in samples or (at, order) < samples[sort][0]:
                samples[sort] = (at, order), raw
    first = parts[0]
    known, notes = replace(first.plan, blank=frozenset()), list[str]()
    for key in {key for key, _ in wider}:
        known = known.with_type(key, plan.common({kind for other, kind in wider if other == key}))
    if samples:
        ordered = [raw for _, raw in sorted(samples.values(), key=lambda held: held[0])]
        with named(first.name):
            more, notes = first.planned(ordered)
        known = replace(
            known,
            types=known.types | more.types,
            stored=known.stored | more.stored,
            spellings=known.spellings | more.spellings,
        )
    before = first.plan.types
    if changed := [f"{display.quoted(k[0])} as {t}" for k, t in known.types.items() if before.get(k) != t]:
        notes.append(
            f"Later rows called for {display.listing(changed)}, which the first did not show, so the input "
            "was read again. The schema option spares that."
        )
    new = [replace(part, plan=known, is_watchful=False) for part in parts]
    return Input(known.schema, list(new), (*found.notes, *notes))


def _parts(found: Input) -> list[Any]:
    return found.parts


def _survey(part: FilePart) -> _Seen:
    wider: set[tuple[Key, pa.DataType]] = set()
    samples: dict[Any, Raw] = {}
    for raw in part.raws():
        wider.update(part.wider(raw, list(part.plan.types)).items())
        for key, values in raw.columns.items():
            is_new = key not in part.plan.types and not key[1] and part.wants_columns
            if is_new or key in part.plan.blank:
                values = pc.unique(values) if cells.is_text(values.type) else values[:1]
                sample = Raw(pa.record_batch([values], [key[0]]), separator=raw.separator)
                samples.setdefault((key, values.type, part.type_of(sample)), sample)
    return wider, samples
