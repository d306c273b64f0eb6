"""The aggregates of consecutive windows, for every group, as they stood at one delay."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.baselines.online.arrays import padded, places_of
from dqlab.feeds.monitoring.events import CODE, ODD_CODE, Events, rank_key, shape_key, value_key
from dqlab.metrics.ranks import lane_quantile
from dqlab.metrics.robust import RankedValues, SortedCells
from dqlab.summaries import ragged
from dqlab.table.times import NO_TIME

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
_TRIMMED = 0.1
# A cell's key is its window times this, plus its group.
_STRIDE = 1024


@dataclass(frozen=True)
class WindowAggregates:
    """`grids` are shaped [group, window]. `figures` are for the `cells` that gained events since the delay
    before: most windows are empty or complete by then, and take no room again."""

    grids: dict[str, np.ndarray]
    cells: np.ndarray
    figures: dict[str, np.ndarray]

    @property
    def windows(self) -> int:
        return int(self.grids["count"].shape[1])

    def __add__(self, later: "WindowAggregates") -> "WindowAggregates":
        groups = len(later.grids["count"])
        grids = {name: np.hstack([self.grid(name, groups), grid]) for name, grid in later.grids.items()}
        figures = {
            name: np.concatenate([self._figure(name), later._figure(name)])
            for name in self.figures | later.figures
        }
        return WindowAggregates(
            grids, np.concatenate([self.cells, later.cells + self.windows * _STRIDE]), figures
        )

    def grid(self, name: str, groups: int) -> np.ndarray:
        grid = self.grids[name]
        return padded(grid, groups, np.nan if grid.dtype.kind == "f" else 0, axis=0)

    def _figure(self, name: str) -> np.ndarray:
        return self.figures[name] if name in self.figures else _blank(name, len(self.cells))


def _blank(name: str, shape: int | tuple[int, int]) -> np.ndarray:
    is_tally = name.startswith(f"{CODE} ") or name.endswith(" count")
    return np.zeros(shape, np.int32) if is_tally else np.full(shape, np.nan)


def figure(sheets: Sequence[WindowAggregates], name: str, groups: int, span: slice) -> np.ndarray:
    """As it stood at the last of these sheets, which are one cycle's at rising delays."""
    for sheet in reversed(sheets):
        if name in sheet.grids:
            return sheet.grid(name, groups)[:, span]
    found = _blank(name, (groups, span.stop - span.start))
    for sheet in sheets:
        if name in sheet.figures:
            own = slice(*np.searchsorted(sheet.cells, [span.start * _STRIDE, span.stop * _STRIDE]))
            cells = sheet.cells[own]
            places = (cells & (_STRIDE - 1)) * found.shape[1] + cells // _STRIDE - span.start
            found.ravel()[places.astype(np.intp)] = sheet.figures[name][own]
    return found


def tally(places: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A place is a group times the number of windows, plus a window."""
    return np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape).astype(np.int32)


def gaps(
    events: Events, count: np.ndarray, ends: np.ndarray, before: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Seconds between events: the mean, and the longest, which may be the wait that is still going on.

    The events are in order of time. `before` is each group's latest earlier one, which is given back anew.
    """
    order = np.argsort(events.group.astype(np.min_scalar_type(len(count))), kind="stable")
    time, cells = events.time.take(order), np.flatnonzero(count != 0)
    bounds, group = ragged.bounds_of(count.take(cells)), cells // count.shape[1]
    firsts, last = bounds[:-1], time.take(bounds[1:] - 1)
    earlier, opening = np.roll(last, 1), np.flatnonzero(ragged.run_starts(group))
    earlier[opening] = before[group[opening]]
    is_first = earlier == NO_TIME
    earlier[is_first] = time[firsts[is_first]]
    waits = np.empty_like(time)
    np.subtract(time[1:], time[:-1], out=waits[1:])
    waits[firsts[opening]] = time[firsts[opening]] - earlier[opening]
    latest = np.full(count.shape, NO_TIME)
    latest[:, 0] = before
    latest.ravel()[cells] = last
    np.maximum.accumulate(latest, 1, out=latest)
    longest = ends - latest
    longest.ravel()[cells] = np.maximum(longest.take(cells), np.maximum.reduceat(waits, firsts))
    longest = (longest / 1e6).astype(np.float32)
    longest[latest == NO_TIME] = np.nan
    # A cell's waits add up to the span from the event before it to its last.
    mean = np.full(count.shape, np.nan, np.float32)
    mean.ravel()[cells] = (last - earlier) / (ragged.sizes_of(bounds) - is_first) / 1e6
    return {"gap": mean, "longest_gap": longest}, latest[:, -1].copy()


def summarised(
    events: Events,
    places: np.ndarray,
    is_new: np.ndarray,
    texts: list[int],
    rankings: dict[str, RankedValues],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The cells that `is_new` marks, and their figures. `texts` are the places of the text values."""
    windows, groups = places_of(is_new.T)
    numbers = np.empty(is_new.shape, np.intp)
    numbers[groups, windows] = np.arange(len(groups))
    rows, figures = np.flatnonzero(is_new.take(places)), {}
    if len(rows) < len(places):
        events, places = events.take(rows), places.take(rows)
    cell = numbers.take(places)

    def present(name: str, wanted: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        values, is_known = events.column(wanted or name), ~np.isnan(events.column(name))
        return (values, cell) if is_known.all() else (values[is_known], cell[is_known])

    def counted(cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells, minlength=len(groups)).astype(np.int32)

    for key in [*rankings, *map(value_key, texts), *map(shape_key, texts)]:
        values, cells = present(key, rank_key(key) if key in rankings else None)
        figures[f"{key} count"] = count = counted(cells)
        if not len(values):
            continue
        if key in rankings:
            own = _of_numbers(rankings[key].in_cells(values, cells, count))
        else:
            own = {"mean": np.bincount(cells, values, len(count)) / np.maximum(count, 1)}
        if not count.all():
            own = {name: np.where(count > 0, found, np.nan) for name, found in own.items()}
        figures |= {f"{key} {name}": found for name, found in own.items()}
    if CODE in events.columns:
        codes, cells = present(CODE)
        figures |= {f"{CODE} {code:.0f}": counted(cells[codes == code]) for code in np.unique(codes)}
        codes, cells = present(ODD_CODE)
        figures[f"{ODD_CODE} count"] = counted(cells[codes >= 0])
        figures[ODD_CODE] = np.full(len(groups), np.nan, np.float32)
        np.fmax.at(figures[ODD_CODE], cells, codes.astype(np.float32))
    return (windows * _STRIDE + groups).astype(np.int32), figures


def _of_numbers(cells: SortedCells) -> dict[str, np.ndarray]:
    lane = cells.lane
    moments, count = lane.tally, lane.count
    assert moments is not None
    found = {name: lane_quantile(lane, q).values for name, q in QUANTILES.items()}
    return found | {
        "mean": moments.low + moments.offset,
        "sum": moments.total,
        "trimmed_mean": cells.trimmed_mean(_TRIMMED),
        "std": np.sqrt(moments.m2 / np.where(count > 1, count - 1, np.nan)),
        "mad": cells.median_deviation(found["median"]),
        "min": moments.low,
        "max": moments.high,
    }
