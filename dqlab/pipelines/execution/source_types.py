"""The type of a file's column that has stray cells. It rests on all rows, so their place does not matter.

A reader infers types from the first rows, where one word makes a column text, and later words do not fit.
Here a rare stray is quarantined wherever it stands, and a column with more is text wherever they stand.
A small input's column that the job only carries is as `read` gives it, and so loses no row.
"""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from dqlab.common import display, parallel
from dqlab.io import Chunk, Input, InputPart, opening
from dqlab.io.file_part import FilePart
from dqlab.pipelines.execution.batch import OF_CELLS, STRAYS, Tally, cell_counts
from dqlab.pipelines.execution.partition import PartialFits
from dqlab.pipelines.execution.text_types import Hints, TextSurvey, verdict_on
from dqlab.pipelines.graph import SOURCE, Graph
from dqlab.table import arrow_types, parsing
from dqlab.table.expressions.functions import Use

if TYPE_CHECKING:
    from distributed import Client

# Rare is two cells or one in 10,000, within 1% of a column's cells, or within 10% if a step goes by it.
_FEW, _RARE, _OF_ANY, _OF_USED = 2, 1e-4, 0.01, 0.1


class SourceTypes:
    """`inferred` are the columns whose types neither the format nor the user states."""

    def __init__(self, found: Input, graph: Graph, client: "Client | None") -> None:
        self._client, first = client, found.parts[0]
        self._file = first if isinstance(first, FilePart) and first.form.untyped != "nothing" else None
        self.inferred: list[str] = []
        self._uses: defaultdict[str, set[Use]] = defaultdict(set)
        self._is_small = sum(part.size or 0 for part in found.parts) <= opening.BLOCK
        if self._file is None:
            return
        stored = {name for name, _ in self._file.plan.stored}
        self.inferred = [
            n for n in graph.columns(found.schema) if n in stored - self._file.options.schema.keys()
        ]
        types = {field.name: field.type for field in found.schema}
        for name, use in (own for step in graph.steps if not step.only_watches for own in step.uses(types)):
            self._uses[name].add(use)

    @property
    def hints(self) -> Hints:
        return Hints(self._decimal, self._file.options.day_first if self._file else None)

    def _decimal(self) -> str | None:
        if self._file is None:
            return "."
        if self._file.options.decimal:
            return self._file.options.decimal
        if any(own.decimal == "," for own in self._file.plan.spellings.values()):
            return ","
        with contextlib.closing(self._file.raws()) as raws:  # type: ignore[type-var]
            return None if next(raws).separator == ";" else "."

    def _share(self, name: str, dtype: pa.DataType) -> float:
        """Of its cells, the most that may be quarantined so that a column has this type."""
        uses = self._uses[name]
        if Use.TEXT in uses:
            return 0
        # Text tells duplicates apart as well as values do, unless it has 1.5 beside 1.50.
        if uses - {Use.DUPLICATES} or (uses and pa.types.is_floating(dtype)):
            return _OF_USED
        return 0 if self._is_small else _OF_ANY

    def _are_rare(self, name: str, dtype: pa.DataType, cells: int, strays: int, codes: int) -> bool:
        """A few numbers such as 00501 show that all are codes."""
        return codes < strays <= min(max(_FEW, _RARE * cells), self._share(name, dtype) * cells)

    def without_rare_text(self, found: Input) -> Input:
        """The columns that are text only for a rare stray in the first rows get the type of the others."""
        names = [
            name
            for name in self.inferred
            if arrow_types.is_text(found.schema.field(name).type) and self._share(name, pa.float64())
        ]
        if not names:
            return found
        survey = TextSurvey(names, SOURCE, SOURCE)
        with contextlib.closing(_chunks(found, names)) as chunks:
            first = next(chunks, None)
        if first is None:
            return found
        survey.settle(first.batch)
        if not survey.columns:
            return found
        size = sum(part.size or 0 for part in found.parts)
        # Generously, how many times as long as its first chunk the input is.
        scale, seen = 2 * size / max(first.bytes_read, 1), survey.partial(first.batch)
        early = {name: verdict_on(seen, name, 0.5, self.hints) for name in survey.columns}
        names = [
            n
            for n, own in early.items()
            if own and own.strays <= max(_FEW, _RARE * own.cells * scale) and own.codes < own.strays
        ]
        if not names:
            return found
        survey = TextSurvey(names, SOURCE, SOURCE)
        results = dict(parallel.each(functools.partial(_surveyed, survey), found.parts, client=self._client))
        seen = survey.merge(pa.concat_tables(results.values()))
        verdicts = {name: verdict_on(seen, name, 1 - _OF_USED, self.hints) for name in names}
        rare = {
            name: own.spelling
            for name, own in verdicts.items()
            if own and not own.doubt and self._are_rare(name, own.spelling.type, *own[2:])
        }
        return _retyped(found, rare)

    def with_common_text(self, found: Input, tally: Tally) -> Input | None:
        """The input to start over with, if the `tally` of a pass shows later strays that are not rare."""
        counts = {topic: tally.topic(SOURCE, topic) for topic in OF_CELLS}
        names = [
            name
            for name in self.inferred
            if counts[STRAYS][name]
            and not self._are_rare(
                name, found.schema.field(name).type, *(own[name] for own in counts.values())
            )
        ]
        if not names:
            return None
        listed = display.listing(list(map(display.quoted, names)))
        note = (
            f"Later rows called for {listed} as text, so the input was read again. "
            "The schema option spares that."
        )
        found = _retyped(found, dict.fromkeys(names, parsing.Spelling(pa.string())))
        return replace(found, notes=(*found.notes, note))

    def counted(self, found: Input) -> Tally:
        """The tally for `with_common_text`, from a pass of its own."""
        tally = Tally()
        for chunk in _chunks(found, self.inferred) if self.inferred else ():
            tally.update(cell_counts(chunk))
        return tally


def _chunks(found: Input, names: list[str]) -> Generator[Chunk, None, None]:
    return (chunk for part in found.parts for chunk in part.chunks(names) if chunk.batch.num_rows)


def _surveyed(survey: TextSurvey, part: InputPart) -> pa.Table:
    fits = PartialFits(survey, pa.schema(dict.fromkeys(survey.columns, pa.string())))
    for chunk in part.chunks(survey.columns):
        fits.add(survey.partial(chunk.batch))
    return fits.total()


def _retyped(found: Input, spellings: Mapping[str, parsing.Spelling]) -> Input:
    if not spellings:
        return found
    parts = [part for part in found.parts if isinstance(part, FilePart)]
    plan = parts[0].plan
    for name, spelling in spellings.items():
        plan = plan.with_type((name, 0), spelling.type)
        rest = {key: own for key, own in plan.spellings.items() if key != (name, 0)}
        plan = replace(
            plan, spellings=rest if arrow_types.is_text(spelling.type) else rest | {(name, 0): spelling}
        )
    return Input(plan.schema, [replace(part, plan=plan) for part in parts], found.notes)
