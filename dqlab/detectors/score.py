"""One number for the quality of the data, and its parts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.anomalies import weights
from dqlab.anomalies.closures import has_closed_days
from dqlab.anomalies.scores import about_things, short_history, verdicts
from dqlab.anomalies.spacing import Spacing
from dqlab.anomalies.structure import due_lines
from dqlab.baselines.spread import FEWEST_WINDOWS
from dqlab.common import arguments, display, errors
from dqlab.detectors.validity import Cause, cell_counts
from dqlab.state.grid import Grid
from dqlab.state.row_results import RuleCounts
from dqlab.state.state import State
from dqlab.state.weighting import checked_weight

STAMP_COUNTS = "stamp counts"
_MEANINGS = {
    "completeness": "the share of cells that are not missing",
    "validity": "the share of values that no finding calls wrong",
    "coverage": "the share of the expected timestamps that are there",
    "stability": "the share of windows outside anomalous regions",
    "rules": "the share of rows or windows that pass, averaged over the accepted rules",
}
_CAUSES_SHOWN = 5


class ScoredRule(NamedTuple):
    """Nothing fails a rule that is within its tolerance, and one that could not be checked tested nothing."""

    name: str
    counts: RuleCounts


class Score(display.Result, float):
    """The quality of a table as one number from 0 to 1, from `dq.score()`.

    It is a float: the product of those parts that could be evaluated.

    Attributes
    ----------
    parts
        `completeness`, `validity`, `coverage`, `stability` and, with accepted rules, `rules`. Each is from
        0 to 1, or NaN if not evaluated.
    causes
        What lowers the score, in sentences, the worst first.
    weights
        The exponents that some parts were given.
    approximate
        Whether a part rests on a sketch, or on only some of the rules.

    Examples
    --------
    >>> import dqlab
    >>> score = dqlab.DataQuality(pd.DataFrame({"x": [1, 2, 3, None]})).score()
    >>> score.value, score.parts["completeness"]
    (0.75, 0.75)
    """

    parts: dict[str, float]
    approximate: bool
    causes: tuple[str, ...]
    weights: dict[str, float]

    def __new__(
        cls,
        parts: dict[str, float],
        approximate: bool = False,
        causes: Sequence[str] = (),
        weights: Mapping[str, float] | None = None,
    ) -> "Score":
        weights = dict(weights or {})
        known = [part ** weights.get(name, 1) for name, part in parts.items() if not math.isnan(part)]
        score = float.__new__(cls, math.prod(known) if known else math.nan)
        score.parts, score.approximate, score.causes, score.weights = (
            parts,
            approximate,
            tuple(causes),
            weights,
        )
        return score

    def __reduce__(self) -> tuple[type["Score"], tuple[object, ...]]:
        return Score, (self.parts, self.approximate, self.causes, self.weights)

    @property
    def value(self) -> float:
        """The score as a plain float."""
        return float(self)

    def to_frame(self) -> pd.DataFrame:
        """A row per part, with NaN for one that was not evaluated."""
        meanings = {part: _MEANINGS[part] for part in self.parts}
        return pd.DataFrame({"value": self.parts, "meaning": meanings}).rename_axis("part")

    def _heading(self) -> str:
        mark = display.APPROXIMATE if self.approximate else ""
        return f"Quality score: {mark}{display.percent(self.value) or 'not evaluated'}"

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame().reset_index()
        return frame.assign(value=[display.percent(part) or "not evaluated" for part in frame["value"]])

    def _notes(self) -> list[str]:
        more = len(self.causes) - _CAUSES_SHOWN
        notes = [*self.causes[:_CAUSES_SHOWN], *([f"See .causes for {more:,} more."] if more > 0 else [])]
        return notes + [f"The weight of {part} is {weight:g}." for part, weight in self.weights.items()]


def score(
    state: State,
    *,
    weighted: bool,
    rules: Sequence[ScoredRule] = (),
    exponents: Mapping[str, float] | None = None,
) -> Score:
    weighted, exponents = arguments.flag(weighted, "weighted"), _checked(exponents)
    parts = dict.fromkeys((part for part in _MEANINGS if rules or part != "rules"), math.nan)
    if not state.schema.rows or not state.schema.keys:
        return Score(parts)
    grid = state.grid
    chosen = overall = np.ones(len(grid))
    if weighted:
        # An outage is anomalous. If that lowered its weight here, it would raise the score.
        by_hand, decay = weights.chosen_weights(state)
        chosen, overall = np.where(np.isnan(by_hand), decay, by_hand), weights.window_weights(state)
    cells, causes = cell_counts(state)
    of_cell, of_window = np.append(overall, 1)[grid.place(cells.windows)], np.append(chosen, 1)
    parts["completeness"] = _share(of_cell @ cells.present, of_cell @ cells.due)
    parts["validity"] = 1 - _share(of_cell @ cells.wrong, of_cell @ cells.present)
    there, absent = state.remembered(stamp_counts)
    parts["coverage"] = _share(of_window @ there, of_window @ (there + absent))
    sentence = f"The time column lacks {display.count(int(absent.sum()), 'expected timestamp')}."
    causes = [*causes, Cause("coverage", 1 - parts["coverage"], sentence)]
    if len(grid) >= FEWEST_WINDOWS and not about_things(state) and not short_history(verdicts(state)):
        flagged = weights.anomalous_windows(state)
        parts["stability"] = 1 - _share(chosen @ flagged, chosen.sum())
        sentence = f"Anomalous regions cover {flagged.sum():,} of {len(grid):,} windows."
        causes.append(Cause("stability", 1 - parts["stability"], sentence))
    if checked := [rule for rule in rules if rule.counts.tested]:
        of_row = _share(of_cell @ cells.due, cells.due.sum())
        losses = [_failing_share(rule.counts, grid, overall, of_row) / len(checked) for rule in checked]
        parts["rules"] = max(1 - sum(losses), 0)
        causes += [_of_rule(*own) for own in zip(checked, losses, strict=True) if own[1]]
    causes = [one for one in causes if parts[one.part] < 1 and exponents.get(one.part, 1)]
    causes.sort(key=lambda one: -one.loss * exponents.get(one.part, 1))
    sentences = [display.printable(one.sentence) for one in causes]
    return Score(parts, cells.is_estimate or 0 < len(checked) < len(rules), sentences, exponents)


def _failing_share(counts: RuleCounts, grid: Grid, of_window: np.ndarray, of_row: float) -> float:
    """The tested rows are taken to have the mean weight of all rows, `of_row`."""
    if not len(counts.windows) or not of_row > 0:
        return counts.failing / counts.tested
    return _share(
        np.append(of_window, 1)[grid.place(counts.windows)] @ counts.in_window, of_row * counts.tested
    )


def _of_rule(rule: ScoredRule, loss: float) -> Cause:
    tested, failing, windows, _ = rule.counts
    where = f" in {failing:,} of {display.count(tested, 'row')}" if len(windows) else ""
    return Cause("rules", loss, f"The rule “{rule.name}” fails{where}.")


def _checked(exponents: object) -> dict[str, float]:
    if not isinstance(exponents, Mapping | None):
        raise errors.BadType(f"weights= takes a dict such as {{'completeness': 2}}, not {exponents!r}.")
    for part in (exponents or {}).keys() - _MEANINGS.keys():
        raise errors.unknown("part", part, _MEANINGS)
    return {part: checked_weight(one, f"The weight of {part}") for part, one in (exponents or {}).items()}


def _share(part: float, whole: float) -> float:
    return min(float(part / whole), 1.0) if whole else math.nan


def stamp_counts(state: State) -> tuple[np.ndarray, np.ndarray]:
    """The expected stamps that are there, and those that are absent: in each window, and lastly in none."""
    if recorded := state.store.recorded.get(STAMP_COUNTS):
        return recorded[0], recorded[1]
    grid = state.grid
    there, absent = np.zeros((2, size := len(grid) + 1))
    for spacing in _spacings(state):
        there += np.bincount(grid.place(spacing.stamps) % size, minlength=size)
        absent += np.bincount(grid.place(spacing.holes) % size, spacing.hole_sizes, minlength=size)
    return there, absent


def _spacings(state: State) -> list[Spacing]:
    """Separate things are not due at any time, and a log's closed days are no gaps."""
    if state.layout.time is None or has_closed_days(state):
        return []
    try:
        return [line.spacing for line in due_lines(state)]
    except errors.RowsUnavailable:
        return []
