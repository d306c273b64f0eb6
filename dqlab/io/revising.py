"""A schema that rests on the heads, put right by the rest of the input, or with columns left as text.

Most input has no surprises, and is read once. A `watchful` input raises `Unforeseen` at the first: the caller
then starts over with the `revised` one, which costs a pass.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.io.file_part import FilePart
from dqlab.io.parts import Input
from dqlab.io.sources.stored import named
from dqlab.io.types import cells, widening
from dqlab.io.types.inference import Key
from dqlab.io.types.plan import Raw
from dqlab.io.types.planning import LateMarkers


@dataclass
class _Seen:
    """Wider types for settled columns, and a sample of each sort of block that the other columns have."""

    wider: dict[Key, list[pa.DataType]] = field(default_factory=dict)
    traits: set[tuple[Key, widening.Trait]] = field(default_factory=set)
    samples: dict[Hashable, Raw] = field(default_factory=dict)
    markers: LateMarkers = field(default_factory=LateMarkers)


def elastic(found: Input) -> Input:
    """A chunk with a fraction among whole numbers comes as floats, for those who can merge both."""
    parts = [replace(p, is_elastic=True) if isinstance(p, FilePart) else p for p in found.parts]
    return replace(found, parts=parts)


def can_revise(found: Input) -> bool:
    return all(isinstance(part, FilePart) for part in found.parts)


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


def revised(
    found: Input, each: Callable[..., Iterable[tuple[int, _Seen]]], *, is_restart: bool = True
) -> Input:
    """`each` runs a function on the parts, and gives each result with its position, in any order."""
    parts = _parts(found)
    first, all_seen = parts[0], _Seen()
    for _, seen in sorted(each(_survey, parts), key=lambda result: result[0]):
        for key, kinds in seen.wider.items():
            all_seen.wider.setdefault(key, []).extend(kinds)
        all_seen.traits.update(seen.traits)
        all_seen.markers.merge(seen.markers)
        for sort, raw in seen.samples.items():
            all_seen.samples.setdefault(sort, raw)
    known, notes = replace(first.plan, blank=frozenset()), list(found.notes)
    if all_seen.samples:
        with named(first.name):
            more, others = first.planned(list(all_seen.samples.values()))
        all_seen.markers.found |= set(more.markers) - set(known.markers)
        lapsed = {note for key, note in known.notes if key in more.types}
        notes = [note for note in notes if note not in lapsed] + [note for _, note in more.notes] + others
        known = replace(
            known,
            types=known.types | more.types,
            stored=known.stored | more.stored,
            spellings=known.spellings | more.spellings,
        )
    for key, kinds in all_seen.wider.items():
        traits = {trait for other, trait in all_seen.traits if other == key}
        known = known.with_type(key, widening.common([known.types[key], *kinds], traits))
    known, before = all_seen.markers.added_to(known), first.plan.types
    changed = [f"{display.quoted(k[0])} as {t}" for k, t in known.types.items() if before.get(k) != t]
    if changed and is_restart:
        notes.append(
            f"Later rows called for {display.listing(changed)}, which the first did not show, so the input "
            "was read again. The schema option spares that."
        )
    new = [replace(part, plan=known, is_watchful=False) for part in parts]
    return Input(known.schema, list(new), tuple(notes))


def _parts(found: Input) -> list[FilePart]:
    return [part for part in found.parts if isinstance(part, FilePart)]


def _survey(part: FilePart) -> _Seen:
    seen = _Seen()
    for raw in part.raws():
        seen.markers.add(raw, part.plan)
        respelled = {key for key in part.plan.spellings if part.has_new_marks(raw, key)}
        for key, kind in part.wider(raw, [key for key in part.plan.types if key not in respelled]).items():
            if kind not in (kinds := seen.wider.setdefault(key, [])):
                kinds.append(kind)
        for (key, values), own in zip(raw.columns.items(), raw.batch.schema, strict=True):
            traits = widening.traits(values)
            seen.traits.update((key, trait) for trait in traits)
            is_new = key not in part.plan.types and not key[1] and part.wants_columns
            if is_new or key in part.plan.blank or key in respelled:
                values = pc.unique(values) if cells.is_text(values.type) else values
                batch = pa.record_batch([values], schema=pa.schema([own]))
                sample = Raw(batch, separator=raw.separator)
                is_blank = values.null_count == len(values)
                seen.samples.setdefault((key, values.type, traits, is_blank, part.type_of(sample)), sample)
    return seen


def parsed_names(found: Input) -> set[str]:
    """The columns whose types were inferred from text."""
    first = found.parts[0]
    if not isinstance(first, FilePart) or first.form.untyped == "nothing":
        return set()
    known = first.plan
    stored_as_text = (key for key, kind in known.stored.items() if cells.is_text(kind))
    return {key[0] for key in stored_as_text if key in known.spellings} - first.options.schema.keys()


def as_written(found: Input, names: Container[str]) -> Input:
    """`names` are some of its `parsed_names`. The rows, and the cells that are missing, stay the same."""
    parts = [part for part in found.parts if isinstance(part, FilePart)]
    known, options = parts[0].plan, parts[0].options
    text = {key: pa.string() for key in known.types if key[0] in names}
    spellings = {key: spelling for key, spelling in known.spellings.items() if key not in text}
    known = replace(known, types=known.types | text, spellings=spellings)
    options = replace(options, schema=options.schema | {key[0]: kind for key, kind in text.items()})
    return Input(known.schema, [replace(part, plan=known, options=options) for part in parts], found.notes)
