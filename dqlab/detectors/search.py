"""What the cell detectors share: the columns, with the likely defects found so far mended."""

import contextlib
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.anomalies.structure import structure_of
from dqlab.anomalies.timestamps import lines_of, suggested_by
from dqlab.common import display, errors, parallel
from dqlab.detectors import spikes
from dqlab.detectors.defect import Claim, Defect, flagged
from dqlab.detectors.dependencies import CodedColumn, Votes, likely_causes, screened_rows
from dqlab.detectors.finding import Expectation, Finding
from dqlab.detectors.formulas import Quantity
from dqlab.detectors.guard import Guard
from dqlab.detectors.pair_keys import PairKey, pair_keys
from dqlab.detectors.remedies.remedy import Remedy
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.meanings.inference import meaning_of
from dqlab.meanings.sample import distinct_in
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.labels import INDEX, ColumnKey, as_key
from dqlab.table.meanings import SERIES, Meaning
from dqlab.table.rewriting import Original

T = TypeVar("T")
Part = TypeVar("Part")
_CODED = (kinds.TEXT, kinds.CATEGORY, kinds.MIXED, kinds.NUMBER, kinds.BOOLEAN, kinds.TIMESTAMP)
# Suspects are real if this many of them make up this share of a group of another column.
_FEWEST_ALIKE, _MOSTLY = 3, 0.6
# With a larger share of distinct values, a column has too few groups to vote.
_MOST_DISTINCT = 0.8
# A summary's count of them may be an estimate, so it takes this share to leave a column's rows unread.
_SURELY_DISTINCT = 0.9
# Fewer rows are not worth starting threads for.
_ROWS_FOR_THREADS = 20_000
_NO_WORDS = pd.Series([], dtype=int)
# Numbers are ids if they fill this share of their range, or if most are in this many rows.
_DENSE_IDS, _ROWS_OF_AN_ID = 0.3, 5


class SeriesLayout(NamedTuple):
    """The labels that place a row, and the share of the rows that have the place of an earlier one."""

    time: Hashable
    groups: list[Hashable]
    repeated: float


class CellSearch:
    """`frame` has the columns as they are now, and `defects` is what has been found.

    `first_state` summarises the table as it was given, and `parsed_state` once its text has been parsed.
    """

    def __init__(self, state: State) -> None:
        self.given = self.frame = WorkingFrame.of(Original.of(state.store.tables()).frame)
        self.first_state = self.parsed_state = state
        self.kinds, self.guard = state.schema.kinds, Guard()
        self.keys = [
            key for key in self.frame.columns if key in self.kinds and key not in state.schema.problems
        ]
        self.defects: list[Defect] = []
        self._state = self.frame, state
        self._coded: dict[ColumnKey, tuple[pd.Series, CodedColumn | None]] = {}
        self._words: dict[ColumnKey, tuple[CodedColumn, pd.Series]] = {}
        self._labels: dict[ColumnKey, tuple[pd.Series, pa.Array]] = {}
        self._causes: dict[ColumnKey, list[ColumnKey]] | None = None
        self._votes: dict[tuple[ColumnKey, ColumnKey], Votes] = {}
        self._order: tuple[list[pd.Series], pd.Series] | None = None
        self._meanings: tuple[State, dict[ColumnKey, Meaning]] = state, {}

    def defect(
        self,
        key: ColumnKey,
        claim: Claim | None,
        kind: str,
        reason: str,
        confidence: float,
        question: str = "",
        *,
        is_guess: bool = False,
        **arguments: object,
    ) -> Defect:
        """The cells that a remedy of this `kind`, with these `arguments`, would change.

        `question` says what is in doubt. Even with none, its fix asks about all but a change of form.
        """
        remedy, before = Remedy(kind, key, arguments), self.frame
        after, old, new = before.with_values(key, remedy.mended(before))
        reason, question = display.printable(reason), display.printable(question)
        return Defect(key, claim, remedy, reason, confidence, question, is_guess, before, after, old, new)

    def finding(
        self,
        claim: Claim,
        keys: Sequence[ColumnKey],
        is_wrong: pd.Series,
        *,
        expected: pd.Series | None = None,
        expectation: Expectation | None = None,
    ) -> Finding:
        """One that points at some rows of these columns. It is about the first, which `expected` is for."""
        rows = self.frame.rows[is_wrong.to_numpy(bool, na_value=False)]
        first, *others = (flagged(self.given, key, rows) for key in keys)
        if expected is not None:
            first = first._replace(expected=expected.loc[rows].to_numpy(object))
        return replace(claim.about(first), cells=(first, *others), expectation=expectation)

    def numbers(self, key: ColumnKey) -> pd.Series:
        """A column as floats, however it is stored. NaN where a cell is no number."""
        values = self.frame.columns[key]
        if values.dtype.kind not in "iuf":
            values = pd.to_numeric(values, errors="coerce")
        return values if values.dtype == float else values.astype(float)

    @cached_property
    def quantities(self) -> dict[ColumnKey, Quantity]:
        """The numbers, times and durations. For row detectors, which see `frame` as it ends up."""
        found = {}
        for key in self.keys:
            values, meaning = self.frame.columns[key], self.meaning(key)
            if values.dtype.kind == "M" or meaning.kind == kinds.TIMESTAMP:
                found[key] = Quantity.of(seconds_of(values), is_time=True)
            elif values.dtype.kind == "m":
                seconds = values.dt.total_seconds().to_numpy(float, na_value=np.nan)
                found[key] = Quantity.of(seconds, is_duration=True)
            elif meaning.kind == kinds.NUMBER and not meaning.is_identifier:
                found[key] = Quantity.of(self.numbers(key).to_numpy())
        return found

    def add(self, defect: Defect) -> None:
        """One with no cells is left out, and so is a question that has been asked."""
        is_asked = defect.question and any(
            (one.question, one.remedy) == (defect.question, defect.remedy) for one in self.defects
        )
        if len(defect.old) and not is_asked:
            self.defects.append(defect)
            if defect.is_presumed:
                self.frame = self.frame.with_column(defect.key, defect.after.columns[defect.key])

    @property
    def state(self) -> State:
        """The summaries of `frame`."""
        if self._state[0] is not self.frame:
            self._state = self.frame, state_like(self.frame.to_frame(), self.first_state.options)
        return self._state[1]

    def meaning(self, key: ColumnKey) -> Meaning:
        if self._meanings[0] is not self.parsed_state:
            self._meanings = self.parsed_state, {}
        if key not in (known := self._meanings[1]):
            known[key] = meaning_of(self.parsed_state, key)
        return known[key]

    def _in_parallel(self, work: Callable[[Part], T], parts: Iterable[Part]) -> list[T]:
        return parallel.mapped(work, parts, threads=len(self.frame.rows) >= _ROWS_FOR_THREADS)

    @cached_property
    def _repeating(self) -> list[ColumnKey]:
        """The columns that came with enough repeats to have groups."""
        needs = [SummaryRequest(COLUMN, (key,)) for key in self.keys if self.kinds[key] in _CODED]
        return [
            need.columns[0]
            for need, own in self.first_state.store.summaries(needs).items()
            if isinstance(own, Exception) or distinct_in(own)[0] < _SURELY_DISTINCT * own.present[0]
        ]

    def grouping(self) -> dict[ColumnKey, CodedColumn]:
        """The columns with several groups of rows."""
        chosen = {*self._repeating, *(one.key for one in self.defects)}
        keys = [key for key in self.keys if key in chosen]
        return {
            key: own
            for key, own in zip(keys, self._in_parallel(self.coded, keys), strict=True)
            if own and 1 < len(own.counts) < _MOST_DISTINCT * own.counts.sum()
        }

    def coded(self, key: ColumnKey) -> CodedColumn | None:
        values = self.frame.columns[key]
        if self.kinds[key] not in _CODED:
            return None
        if key not in self._coded or self._coded[key][0] is not values:
            try:
                self._coded[key] = values, CodedColumn.of(values)
            except TypeError:  # Lists among the text.
                self._coded[key] = values, None
        return self._coded[key][1]

    def words(self, key: ColumnKey) -> pd.Series:
        """The count of each text in a column, the commonest first."""
        if (
            self.kinds[key] in (kinds.NUMBER, kinds.BOOLEAN, kinds.TIMESTAMP)
            or self.frame.columns[key].dtype.kind in "iufM"
            or (coded := self.coded(key)) is None
        ):
            return _NO_WORDS
        if key not in self._words or self._words[key][0] is not coded:
            order = np.argsort(-coded.counts, kind="stable")
            values = coded.values.take(order).to_numpy(object)
            counts = pd.Series(coded.counts[order], pd.Index(values, dtype=object, tupleize_cols=False))
            if pd.api.types.infer_dtype(values) != "string":
                counts = counts[np.fromiter((isinstance(value, str) for value in values), bool, len(values))]
            self._words[key] = coded, counts
        return self._words[key][1]

    def labels(self, key: ColumnKey) -> pa.Array:
        """The texts of `words`, in Arrow."""
        words = self.words(key)
        if key not in self._labels or self._labels[key][0] is not words:
            self._labels[key] = words, pa.array(escaped(words).index.to_numpy(), pa.large_string())
        return self._labels[key][1]

    def unexplained(self, suspects: np.ndarray, apart_from: Sequence[ColumnKey]) -> np.ndarray:
        """The suspect rows, less those that fill a group of another column, as slips do not."""
        left, places = suspects.copy(), np.flatnonzero(suspects)
        for key in self.keys if len(places) >= _FEWEST_ALIKE else ():
            if (coded := self.coded(key)) and coded.largest >= _FEWEST_ALIKE and key not in apart_from:
                rows = places[coded.codes[places] >= 0]
                own = coded.codes[rows]
                counts = np.bincount(own)[own]
                left[rows[(counts >= _FEWEST_ALIKE) & (counts >= _MOSTLY * coded.counts[own])]] = False
        return left

    @property
    def causes(self) -> dict[ColumnKey, list[ColumnKey]]:
        """For each column, those that may determine it."""
        if self._causes is None:
            coded, rows = self.grouping(), screened_rows(len(self.frame.rows))
            self._causes = likely_causes(
                {key: own.codes[rows] for key, own in coded.items()},
                {key for key in coded if self.names_groups(key) and self.kinds[key] != kinds.TIMESTAMP},
            )
            pairs = [(cause, effect) for effect, causes in self._causes.items() for cause in causes]
            self._in_parallel(lambda pair: self.votes(*pair), pairs)
        return self._causes

    def names_groups(self, key: ColumnKey) -> bool:
        """Whether rows that share its value belong together. Those with the same income only coincide."""
        if (own := self.coded(key)) is None or len(own.counts) < 3 or own.has_fractions:
            return False
        if not self.meaning(key).is_quantity:
            return True
        # Ids with no telling name pass for amounts, but leave few gaps or are each in many rows.
        numbers = pd.to_numeric(own.values.to_series(), errors="coerce").astype(float)
        is_dense = len(numbers) >= _DENSE_IDS * (numbers.max() - numbers.min())
        return bool(is_dense or np.median(own.counts) >= _ROWS_OF_AN_ID)

    @cached_property
    def pair_keys(self) -> list[PairKey]:
        """The pairs of columns that identify a row, or nearly do."""
        return pair_keys(
            {
                key: own
                for key, own in self.grouping().items()
                if not self.meaning(key).is_quantity and self.names_groups(key)
            }
        )

    def forget_causes(self) -> None:
        self._causes = None

    def votes(self, cause: ColumnKey, effect: ColumnKey) -> Votes:
        a, b, known = self.coded(cause), self.coded(effect), self._votes.get((cause, effect))
        assert a is not None
        assert b is not None
        if known is None or known.cause is not a or known.effect is not b:
            self._votes[cause, effect] = Votes(a, b)
        return self._votes[cause, effect]

    @cached_property
    def series(self) -> SeriesLayout | None:
        """None for a table of events or entities."""
        state = self.parsed_state
        if (layout := state.layout).time is None or structure_of(state).kind != SERIES:
            return None
        offered, lines = state.remembered(suggested_by), state.remembered(lines_of)
        repeated = 0 if offered else sum(line.counts["duplicates"] for line in lines) / state.schema.rows
        groups = list(map(label_of, offered[:1] if offered else layout.by))
        return SeriesLayout(label_of(layout.time), groups, repeated)

    def time_order(self, series: SeriesLayout) -> pd.Series:
        """It is shared by the columns of a series, until one that places the rows is mended."""
        labels = [series.time, *series.groups]
        placing = [self.frame.columns[key] for key in map(as_key, labels) if key in self.frame.columns]
        if self._order is None or any(map(operator.is_not, placing, self._order[0])):
            time, *groups = map(self.frame.read, labels)
            self._order = placing, spikes.time_order(len(time), time, groups)
        return self._order[1]

    def is_measured(self, key: ColumnKey, series: SeriesLayout | None) -> bool:
        """Whether it holds numbers, and does not place a row in its series."""
        placing = [series.time, *series.groups] if series else []
        return self.parsed_state.schema.kinds[key] == kinds.NUMBER and label_of(key) not in placing


def seconds_of(values: pd.Series) -> np.ndarray:
    """Since 1970, of times or of text in ISO 8601. NaN for anything else."""
    stamps = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601").dt.tz_localize(None)
    return (stamps.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def escaped(words: pd.Series) -> pd.Series:
    """The counts of words, with any lone surrogate written as an escape, since Arrow cannot hold one."""
    if all(map(str.isascii, held := words.index.to_numpy(object))):
        return words
    spelled = [word.encode(errors="backslashreplace").decode() for word in held]
    return words.set_axis(pd.Index(spelled, dtype=object))


def label_of(key: ColumnKey) -> Hashable:
    """How a fix names a column: by its label, if that is enough."""
    if key == INDEX:
        return INDEX.label
    return key if key.occurrence or key.label is None else key.label


def state_like(frame: pd.DataFrame, options: Options) -> State:
    """Options that the frame no longer suits, such as a time column that was blanked, give way."""
    own = replace(options, layout=None, rule_keys=(), keep_for=None, keep_windows=None)
    with contextlib.suppress(errors.Error):
        found = State(options=own).synced(frame)
        if options.layout and options.layout.time and found.layout.time is None:
            found = State(options=replace(own, time=options.layout.time.label)).synced(frame)
        return found
    return State(options=Options(time=None)).synced(frame)
