"""The base frame: summarised a block at a time, so that a new version rescans only what changed."""

import copy
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dqlab.common import parallel
from dqlab.summaries.by_cell import CellsAggregator, CellSummary
from dqlab.summaries.cells import placement
from dqlab.summaries.request import Job, SummaryRequest, run_jobs, scan_together
from dqlab.table.hashing import fingerprint, hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table

_BLOCKS, _FEWEST_ROWS, _MOST_ROWS = 16, 2**14, 2**18
_ANCHOR_ROWS = 8
_MOST_RANGES = 100


class Base:
    """What it remembers is keyed by the blocks' fingerprints, so the next version can inherit all of it."""

    def __init__(self, table: Table, schema: Schema, previous: "Base | None" = None) -> None:
        self.table, self.schema = in_row_ranges(table, range_size(table.length)), schema
        self._memory: dict[SummaryRequest, Any] = dict(previous._memory) if previous else {}
        if previous and previous._memory:
            self._cuts: list[int] = _cuts_like(table, previous.table, previous._cuts)
        else:
            self._cuts = _even_cuts(0, table.length, block_size(table.length))
        self._spans = list(itertools.pairwise([*self._cuts, table.length]))
        self._fingerprints: list[dict[ColumnKey, int]] = [{} for _ in self._spans]

    def in_ranges(self, size: int | None) -> "Base":
        """With ranges of so many rows, or else of a round number."""
        base = copy.copy(self)
        base.table = in_row_ranges(self.table, size or range_size(self.table.length))
        return base

    def pieces(self, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, list[object]]:
        """For each need, summaries that together cover the rows, in order. A failure takes one's place."""
        if not self.table.length:
            return {need: [] for need in needs}
        whole = [need for need in needs if need.scanner.layout is not None]
        shared = self._pairs([need for need in whole if len(need.columns) == 2 and need not in self._memory])
        jobs: list[Job] = [(need, partial(self._by_cells, need, shared.get(need))) for need in whole]
        found = run_jobs(jobs, self.table.length)
        by_block = self._by_blocks([need for need in needs if need.scanner.layout is None])
        return by_block | {need: [summary] for need, summary in zip(whole, found, strict=True)}

    def _pairs(self, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, CellSummary]:
        """Those that are quicker to scan together. A failure comes again when its pair is scanned alone."""
        found: dict[SummaryRequest, CellSummary] = {}
        for scanner in {need.scanner for need in needs}:
            own = [need for need in needs if need.scanner == scanner]
            if isinstance(scanner, CellsAggregator) and len(own) > 1:
                made = parallel.attempt(partial(scanner.scan_pairs, self.table, [n.columns for n in own]))
                found.update(zip(own, made, strict=True) if isinstance(made, list) else ())
        return found

    def _by_blocks(self, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, list[object]]:
        fresh: dict[SummaryRequest, dict[Hashable, object]] = {need: {} for need in needs}

        pairs = [need for need in needs if len(need.columns) == 2 and not need.scanner.is_users]

        def scan_pairs(number: int) -> None:
            """They share their columns' work. A failure comes again when its pair is scanned alone."""
            contents = {need: self._content(need, number) for need in pairs}
            new = [need for need in pairs if contents[need] not in self._memory.get(need, {})]
            for need, found in scan_together(self.table.slice(*self._spans[number]), new).items():
                fresh[need][contents[need]] = found

        def summary(need: SummaryRequest, number: int, block: Table) -> object:
            content, known = self._content(need, number), self._memory.get(need, {})
            if content not in fresh[need]:
                fresh[need][content] = known[content] if content in known else need.scan(block)
            return fresh[need][content]

        if len(pairs) > 1:
            run_jobs(
                [(pairs[0], partial(scan_pairs, at)) for at in range(len(self._spans))], self._spans[0][1]
            )

        jobs: list[Job] = [
            (need, partial(summary, need, number, block))
            for number, block in enumerate(self.table.slice(*span) for span in self._spans)
            for need in needs
        ]
        found = run_jobs(jobs, self._spans[0][1])
        self._memory.update(fresh)
        return {need: list(found[at :: len(needs)]) for at, need in enumerate(needs)}

    def _by_cells(self, need: SummaryRequest, scanned: CellSummary | None) -> object:
        """A window's rows may lie in any block, so it is scanned whole: again only if one of them changed."""
        layout = need.scanner.layout
        assert layout is not None
        contents = [self._content(need, number) for number in range(len(self._spans))]
        summary, old_contents, old_windows = self._memory.get(need, (None, [], {}))
        if contents == old_contents:
            return summary
        if layout.time is None:
            summary, windows = scanned or need.scan(self.table), {}
        else:
            placed = placement(self.table, layout)
            windows = dict(zip(contents, placed.windows_in(self._spans), strict=True))
            new, old, touched = Counter(contents), Counter(old_contents), old_windows | windows
            changed = [touched[content] for content in (new - old) + (old - new)]
            stale = np.unique(np.concatenate(changed or [placed.cells.windows[:0]]))
            rows = placed.rows_in(stale) if summary else None
            if rows is None or len(rows) > self.table.length // 2:
                summary = scanned or need.scan(self.table)
            else:
                summary = need.merge([summary.without_windows(stale), need.scan(self.table.take(rows))])
        self._memory[need] = summary, contents, windows
        return summary

    def _content(self, need: SummaryRequest, number: int) -> Hashable:
        inputs, (start, stop), known = (
            need.inputs(self.table),
            self._spans[number],
            self._fingerprints[number],
        )
        for key in inputs:
            if key not in known:
                known[key] = fingerprint(self.table.column(key).slice(start, stop))
        return stop - start, inputs, tuple(map(known.__getitem__, inputs))


def block_size(rows: int) -> int:
    return min(max(-(-rows // _BLOCKS), _FEWEST_ROWS), _MOST_ROWS)


def _even_cuts(start: int, stop: int, size: int) -> list[int]:
    pieces = max(round((stop - start) / size), 1)
    return [start + (stop - start) * piece // pieces for piece in range(pieces)]


def _cuts_like(table: Table, old: Table, old_cuts: list[int]) -> list[int]:
    """Block starts in `table` at the rows that started blocks in `old`. A miss only costs a rescan."""
    size = block_size(table.length)
    starts = [0]
    for cut in _moved_cuts(table, old, old_cuts[1:]):
        if starts[-1] + size // 4 <= cut <= table.length - size // 4:
            starts.append(cut)
    spans = itertools.pairwise([*starts, table.length])
    return [cut for start, stop in spans for cut in _even_cuts(start, stop, size)]


def _moved_cuts(table: Table, old: Table, cuts: list[int]) -> list[int]:
    shared = set(table.keys).intersection(old.keys)
    if not cuts or not shared:
        return [old.length]
    rows = (np.array(cuts)[:, None] + np.arange(_ANCHOR_ROWS)).ravel()
    anchors = {key: hash_values(old.column(key).take(rows)) for key in old.keys if key in shared}
    key = max(anchors, key=lambda key: len(np.unique(anchors[key])))
    hashes = hash_values(table.column(key))
    moved, shift = [], 0
    for cut, anchor in zip(cuts, anchors[key].reshape(-1, _ANCHOR_ROWS), strict=True):
        found = np.flatnonzero(hashes[: -_ANCHOR_ROWS + 1] == anchor[0])
        for offset in range(1, _ANCHOR_ROWS):
            found = found[hashes[found + offset] == anchor[offset]]
        if len(found):
            shift = int(found[np.argmin(np.abs(found - cut - shift))]) - cut
        moved.append(cut + shift)
    return [*moved, old.length + shift]


def in_row_ranges(table: Table, size: int, before: int = 0) -> Table:
    """Cut at every multiple of `size`, counting the rows that came `before` it."""
    return table.cut(
        np.union1d(np.arange(min(table.length, 1)), np.arange(-before % size, table.length, size))
    )


def range_size(rows: int) -> int:
    """Rows with no time are summarised in ranges, which can still be weighted once the rows are gone."""
    sizes = (step * 10**power for power in itertools.count() for step in (1, 2, 5))
    return next(size for size in sizes if size * _MOST_RANGES >= rows)
