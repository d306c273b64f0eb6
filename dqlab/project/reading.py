"""A load that has been read, and what follows from its rows alone."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.project.history import measures
from dqlab.project.history.measures import LoadHistory, LoadStamps, Sizes
from dqlab.project.plan import TablePlan
from dqlab.project.sources.base import Arrival
from dqlab.project.spool import Hashes
from dqlab.state.batch_ids import Fingerprint
from dqlab.table import frames, kinds
from dqlab.table.labels import ColumnKey
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import files, in_memory, stored_keys
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule


class ReadLoad:
    """A column that was text stays text, though one night's codes may all be digits."""

    def __init__(self, arrival: Arrival, plan: TablePlan, history: LoadHistory) -> None:
        self.arrival, self._plan, self._is_first = arrival, plan, not history.extents
        was_text = {name for name, column in history.columns.items() if column.kind == kinds.TEXT}
        self._text = files.stated_text(plan.rules) | was_text
        self.data = frames.snapshot(arrival.read(self._text))
        self.context = ValidationContext(
            *frames.table_of_snapshot(self.data), has_header=bool(arrival.source)
        )
        self.rows = self.context.schema.rows

    def pick(self, positions: np.ndarray) -> pd.DataFrame:
        if isinstance(self.data, pd.DataFrame):
            return self.data.take(positions)
        return self.context.table.take(positions).to_labelled_frame()

    @cached_property
    def content(self) -> str:
        """The same for the same rows, in any order or format."""
        [found] = Fingerprint.of([self.context.table])
        return f"{found.rows}:{found.digest:016x}"

    @cached_property
    def stamps(self) -> LoadStamps:
        config = self._plan.config
        return LoadStamps.of(self.context, measures.time_column(self.context, config.time), config.tz)

    @cached_property
    def measures(self) -> LoadHistory:
        arrival = self.arrival
        return measures.measured(
            arrival.batch, self.context, self.stamps, self._sizes_of, arrival.named, is_first=self._is_first
        )

    def _sizes_of(self, key: ColumnKey) -> Sizes:
        return Sizes.of(self.context, key)

    @property
    def time_problem(self) -> str:
        """Why the table's time column cannot be used, if it cannot."""
        if (label := self._plan.config.time) is None or not self.rows:
            return ""
        if not self.context.has(label):
            return str(errors.unknown("column", label, (key.label for key in self.context.schema.keys)))
        return "" if len(self.stamps.known) else f"{label} holds neither timestamps nor ISO 8601 text."

    def hashes(self, keys: Mapping[str, list[Hashable]]) -> dict[str, Hashes]:
        """Of those of the keys whose columns it has."""
        return {
            name: stored_keys.hashes_of(self.context, labels)
            for name, labels in keys.items()
            if all(map(self.context.has, labels))
        }

    def has_key(self, labels: list[Hashable], hashes: np.ndarray) -> np.ndarray:
        return np.isin(hashes, stored_keys.hashes_of(self.context, labels))

    def outcomes(self, rules: Sequence[Rule], now: str | None) -> list[Outcome]:
        """Of rules that need no other load."""
        context = self._at(now, self.context)
        in_memory.share_scans(rules, context)
        written = ((rule, self._as_written_for(rule)) for rule in rules)
        return [in_memory.outcome(rule, self._at(now, own) if own else context) for rule, own in written]

    def of_key(self, rule: Rule, earlier: stored_keys.Lookup, now: str | None) -> Outcome:
        """If the `earlier` keys may not come again."""
        return stored_keys.across_batches(rule, self._at(now, self.context), earlier)

    def by_rows(self, rule: Rule, judge: Callable[[ValidationContext], Outcome], now: str | None) -> Outcome:
        """Of a rule that can `judge` any rows without the others."""
        return judge(self._at(now, self.context))

    def _at(self, now: str | None, context: ValidationContext) -> ValidationContext:
        return replace(context, now=now, zone=self._plan.config.tz)

    def _as_written_for(self, rule: Rule) -> ValidationContext | None:
        """The file's own text, if the rule holds a column of numbers or dates against text."""
        return self._as_written if self._parsed & files.spelled_names(rule) else None

    @cached_property
    def _parsed(self) -> set[str]:
        spelled = {name for rule in self._plan.rules for name in files.spelled_names(rule)}
        held = self.context.schema.kinds.items()
        parsed = {str(key) for key, kind in held if kind not in (kinds.TEXT, kinds.CATEGORY, kinds.EMPTY)}
        return spelled & parsed if self.arrival.source else set()

    @cached_property
    def _as_written(self) -> ValidationContext:
        return ValidationContext.of(self.arrival.read(self._text | self._parsed), has_header=True)
