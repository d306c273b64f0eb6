"""DataQuality: the facade over the state, the metrics and the findings."""

import os
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import pandas as pd

from dqlab import recording
from dqlab.anomalies import bands, drift, measuring, regions
from dqlab.anomalies.explanation import Explanation
from dqlab.anomalies.timestamps import Timestamps
from dqlab.anomalies.weights import Weights
from dqlab.common import display, errors
from dqlab.common.files import FileVersions, as_path
from dqlab.detectors.finding import Findings
from dqlab.detectors.score import Score, score
from dqlab.imputation.facade import ImputationMethods
from dqlab.metrics import series
from dqlab.metrics.definition import checked_size
from dqlab.metrics.measurement import Measurement, value_of
from dqlab.metrics.missing_map import missing_map
from dqlab.metrics.reports import Pairs, Profile
from dqlab.metrics.request import request_for
from dqlab.metrics.scope import ALL, Scope, groups_of
from dqlab.metrics.users import revive
from dqlab.refresh import calls
from dqlab.refresh import saving as tracking
from dqlab.refresh.facade import TrackingMethods
from dqlab.refresh.stream import Stream
from dqlab.refresh.tracker import Tracker
from dqlab.repair.cleaning import Cleaning, original_of
from dqlab.repair.fixes import Fixes, fixes_in
from dqlab.repair.proposing import suggest_fixes
from dqlab.state import container, merging, saving
from dqlab.state.batch_ids import check_batch_id
from dqlab.state.holder import StateRef
from dqlab.state.options import Options
from dqlab.state.saving import Disclosure
from dqlab.state.settings import Settings, describe, settings_of
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey
from dqlab.validation import rulebook
from dqlab.validation.applicability import Applicability
from dqlab.validation.report import Report
from dqlab.validation.suggesting import suggest
from dqlab.validation.suite import Suite, rules_in


class DataQuality(ImputationMethods, TrackingMethods, display.Served):
    """The quality of a table that grows and changes: a snapshot of `data`, plus the batches appended to it.

    >>> dq = DataQuality(pd.DataFrame({"price": [2.0, None]}))
    >>> dq.append(pd.DataFrame({"price": [4, 6]})).metric("mean", "price")
    4.0
    """

    __slots__ = ("__weakref__", "_holder")
    _view = "explorer:Explorer"

    def __init__(self, data: Any = None, **options: Any) -> None:
        """The options are those of `configure`."""
        state = State(options=Options().changed(options))
        self._holder = StateRef(state if data is None else state.synced(data, revive))
        self._tracker = Tracker(self._holder)

    @classmethod
    def _of(cls, state: State, followed: pd.DataFrame | None = None) -> "DataQuality":
        dq = cls.__new__(cls)
        dq._holder = StateRef(state, followed)
        dq._tracker = Tracker(dq._holder)
        return dq

    def _heir(self, state: State, *others: "DataQuality") -> "DataQuality":
        dq = DataQuality._of(state)
        dq._holder.files = FileVersions(*(one._files for one in (*others, self)))
        tracking.inherit(dq._tracker, self._tracker)
        return dq

    @property
    def _state(self) -> State:
        return self._holder.current()

    @property
    def _files(self) -> FileVersions:
        return self._holder.files

    @property
    def columns(self) -> tuple[ColumnKey, ...]:
        """A handle for each column. It works wherever a label does, also when labels repeat."""
        return self._state.schema.keys

    @property
    def options(self) -> Settings:
        return settings_of(self._state.options)

    @property
    def groups(self) -> tuple[Any, ...]:
        """The values of the `by` columns, the largest group first."""
        return tuple(self._state.remembered(groups_of).values())

    @property
    def weights(self) -> Weights:
        return Weights(self._holder)

    @property
    def revision(self) -> int:
        """A number that rises with every change of the data, the options or the weights."""
        self._holder.current()
        return self._holder.revision

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Calls `callback` after each call that changes this object. Call the result to stop."""
        return self._holder.subscribe(callback)

    def configure(self, **options: Any) -> "DataQuality":
        """Changes the given options, and leaves the others alone.

        Windows and groups: time="auto", window="auto", tz=None, by=None.
        What is kept: key=None, keep_rows=1_000_000, keep_for=None, keep_windows=None, max_pairs=500,
        summaries=["columns", "windows", "pairs"].
        """
        self._holder.change(lambda state: state.configured(options, revive))
        return self

    def append(self, batch: Any, batch_id: Hashable = None) -> "DataQuality":
        """Adds a copy of a batch, and checks the accepted rules on it.

        Parameters
        ----------
        batch
            A pandas or polars frame, or anything that offers an Arrow stream.
        batch_id
            Makes a retry harmless. Under a known id, the same rows in any order are ignored, and other
            rows are refused.
        """
        check_batch_id(batch_id)
        self._holder.change(lambda state: rulebook.appended(state, batch, batch_id, revive))
        return self

    def sync(self, new_version: Any) -> "DataQuality":
        """Makes `new_version` the whole data. Only the blocks of rows that changed are scanned again."""
        self._holder.change(lambda state: state.synced(new_version, revive), new_base=new_version)
        return self

    def expire(self, before: Any) -> "DataQuality":
        """Forgets the rows from before a time, and those that come later with such a time."""
        self._holder.change(lambda state: state.expired(before, revive))
        return self

    def merge(self, other: "DataQuality") -> "DataQuality":
        """A new DataQuality with the summaries of both, and no rows.

        Parameters
        ----------
        other
            A batch that it shares with this one, by `batch_id` and rows, is counted once. If that batch can
            no longer be told from the other rows, the merge is refused.
        """
        if not isinstance(other, DataQuality):
            name = type(other).__name__
            raise errors.BadType(f"merge takes a DataQuality, not {name}. To add rows, use append.")
        merged = merging.merged(recording.with_roles(self._state), recording.with_roles(other._state), revive)
        return self._heir(rulebook.reported(merged, None), other)

    def to_bytes(self, *, values: bool = True) -> bytes:
        """The state as bytes that `dqlab.load` opens. It has no rows.

        Parameters
        ----------
        values
            If false, it also has no value counts, no names of groups or batches, and no figure of a
            window or group that gives a row's value back.
        """
        return recording.to_bytes(self._state, self._tracker, Disclosure.ALL if values else Disclosure.NONE)

    def save(self, path: str | os.PathLike[str], *, values: bool = True) -> None:
        """Writes `to_bytes()` to a file, whole or not at all, and never over another writer's change."""
        with self._files.turn:
            self._files.write(as_path(path), self.to_bytes(values=values), container.STATE.file_kind)

    def profile(self, *, metrics: Any = None) -> Profile:
        """The usual metrics, or the listed ones, for every column."""
        state = self._state
        return calls.of_profile(state, lambda: Profile(state, metrics))

    def pairs(self, *, metrics: Any = None) -> Pairs:
        """The usual metrics of two columns, or the listed ones, for up to `max_pairs` pairs."""
        return Pairs(self._state, metrics)

    def findings(self, *, cells: bool | None = None) -> Findings:
        """What looks wrong, worst first. Single `cells` are checked too, unless there are very many."""
        return recording.findings(self._state, cells)

    def missing_map(self, *, bins: int = 60) -> pd.DataFrame:
        """Each column's missing rate in up to `bins` stretches of time, or of rows."""
        return missing_map(self._state, checked_size(bins, "bins"))

    def measure(
        self,
        metric: Any,
        /,
        *columns: Any,
        start: Any = None,
        end: Any = None,
        group: Any = ALL,
        weighted: str | None = None,
        exact: bool = False,
        **options: Any,
    ) -> Measurement:
        """A metric's value with its error and status, for all rows or those in `[start, end)` and `group`."""
        state = self._state
        request, scope = (
            request_for(metric, columns, options, state.schema),
            Scope.of(state, start, end, group),
        )
        work = partial(measuring.measure, state, request, scope, weighted, exact=exact)
        return calls.of_metric(state, request, options, work, by_window=not scope.is_everything)

    def metric(self, metric: Any, /, *columns: Any, **options: Any) -> Any:
        """The value of `measure(...)`: NaN where it is not evaluated."""
        return value_of(self.measure(metric, *columns, **options))

    def related(self, a: Any, b: Any, /, **options: Any) -> Any:
        """The correlation of two columns, with the options of `metric`."""
        return self.metric("correlation", a, b, **options)

    def series(
        self,
        metric: Any,
        /,
        *columns: Any,
        every: Any = None,
        start: Any = None,
        end: Any = None,
        group: Any = ALL,
        exact: bool = False,
        **options: Any,
    ) -> pd.Series:
        """A metric for each window; for longer ones with `every`; or for each batch with `every="batch"`."""
        state = self._state
        request, scope = (
            request_for(metric, columns, options, state.schema),
            Scope.of(state, start, end, group),
        )
        work = partial(series.series, state, request, scope, every, exact=exact)
        return calls.of_metric(state, request, options, work, by_window=True)

    def baseline(self, metric: Any, /, *columns: Any, group: Any = ALL, **options: Any) -> pd.DataFrame:
        """For each window: the `observed` and `expected` value, the band `low` to `high`, and the `score`."""
        state = self._state
        return bands.baseline(
            state, request_for(metric, columns, options, state.schema), Scope.of(state, group=group)
        )

    def change_points(self, metric: Any, /, *columns: Any, group: Any = ALL, **options: Any) -> pd.DataFrame:
        """The lasting shifts in a metric's series: their `start`, and the levels `before` and `after`."""
        state = self._state
        return bands.change_points(
            state, request_for(metric, columns, options, state.schema), Scope.of(state, group=group)
        )

    def anomalies(self, *, columns: Any = None, metrics: Any = None, outliers: Any = None) -> pd.DataFrame:
        """The anomalous regions, highest score first, each with the measure that tells most about it."""
        return regions.anomalies(self._state, columns, metrics, outliers)

    def anomaly_map(self, *, bins: int = 60) -> pd.DataFrame:
        """Each column's highest score in up to `bins` stretches of time, where above 1 is anomalous."""
        return regions.anomaly_map(self._state, checked_size(bins, "bins"))

    def explain(self, start: Any, end: Any, *, group: Any = ALL) -> Explanation:
        """What moved in `[start, end)`, which segments account for it, and some of its rows."""
        state = self._state
        return Explanation(state, Scope.of(state, start, end, group))

    def drift(
        self,
        other: Any = None,
        *,
        start: Any = None,
        end: Any = None,
        reference_start: Any = None,
        reference_end: Any = None,
        group: Any = ALL,
    ) -> pd.DataFrame:
        """How each column differs from `other`, from a reference range, or else from all other rows."""
        other = other._state if isinstance(other, DataQuality) else other
        return drift.drift(self._state, other, (start, end), (reference_start, reference_end), group)

    def timestamps(self, *, group: Any = ALL) -> Timestamps:
        """Missing, repeated, unordered and absent stamps in the time column."""
        state = self._state
        return Timestamps(state, Scope.of(state, group=group).group)

    def score(self, *, weighted: bool = True) -> Score:
        """Completeness × validity × coverage × stability: a number from 0 to 1, with its parts."""
        return score(self._state, weighted=weighted)

    def suggest(self, *, false_alarms: float = 0.02, target: Any = None, tables: Any = None) -> Suite:
        """Rules learned from the windows, such that about `false_alarms` of clean batches fail any of them.

        `target` adds rules for training a model on that column. `tables` are searched for foreign keys.
        """
        return suggest(self._state, false_alarms, target, tables)

    def accept(self, rules: Any, *, tables: Any = None) -> "DataQuality":
        """Adds a rule, or several, to `constraints`. `tables` are those that their foreign keys refer to.

        A new suggestion replaces an earlier one, but never one that was edited.
        """
        self._holder.change(lambda state: rulebook.accepted(state, rules_in(rules), tables))
        return self

    def reject(self, rules: Any, *, remember: bool = True) -> "DataQuality":
        """Takes rules out of `constraints`, and out of later suggestions unless `remember` is false."""
        self._holder.change(lambda state: rulebook.rejected(state, rules_in(rules), remember=remember))
        return self

    @property
    def constraints(self) -> Suite:
        """The accepted rules."""
        return Suite(rulebook.book_of(self._state).accepted)

    @property
    def rejected(self) -> Suite:
        return Suite(rulebook.book_of(self._state).rejected)

    @property
    def last_report(self) -> Report | None:
        """That of the latest check of the accepted rules, by `append` or `validate`.

        In a thread that appends, it is that of the thread's own batch.
        """
        return rulebook.book_of(self._state).last_report

    def validate(
        self,
        batch: Any = None,
        *,
        rules: Any = None,
        tables: Any = None,
        now: Any = None,
        client: Any = None,
        **reading: Any,
    ) -> Report:
        """Checks the accepted rules, or other `rules`, on a batch that is not added, or on the rows held.

        The batch may be files or a Dask dataframe, as for `Suite.validate`.
        """
        return self._validated(batch, False, rules=rules, tables=tables, now=now, client=client, **reading)

    def _validated(
        self, batch: Any, is_own: bool, /, rules: Any = None, tables: Any = None, now: Any = None, **more: Any
    ) -> Report:
        chosen = rulebook.accepted_or_refuse(self._state) if rules is None else rules_in(rules)
        report = rulebook.report_on(self._state, chosen, batch, tables, now, is_own, **more)
        if rules is None:
            self._holder.change(lambda state: rulebook.reported(state, report))
        return report

    def applicability(self, rules: Any = None, *, every: Any = None, tables: Any = None) -> Applicability:
        """The windows in which the accepted rules, or other `rules`, held: at three scales, or `every`."""
        return recording.applicability(
            self._state, rules_in(self.constraints if rules is None else rules), every, tables
        )

    def suggest_fixes(self) -> Fixes:
        """Repairs for the cells and rows that look wrong. One that may change meaning is a question."""
        return suggest_fixes(self._state)

    def clean(self, fixes: Any) -> Cleaning:
        """A new frame with the fixes applied, but not the questions, and a log of every change."""
        state = self._state
        return Cleaning(original_of(state), fixes_in(fixes), state.options)

    def follow(self, batches: Any, *, every: Any = "1s") -> Stream:
        """Appends the batches of an iterable or async iterable in the background, and refreshes."""
        return Stream(self._tracker, self.append, batches, every)

    @property
    def streams(self) -> tuple[Stream, ...]:
        """Those that `follow` has going, and those that have ended since it was last called."""
        return self._tracker.streams

    def export(self, path: str | os.PathLike[str], *, values: bool = True) -> None:
        """Writes a report as one HTML file that needs no network. `values=False` leaves out all cells."""
        display.view("exported:export")(self, path, values=values)

    def export_app(self, folder: str | os.PathLike[str], *, rows: bool = False) -> None:
        """Writes an app for `panel serve`.

        Parameters
        ----------
        folder
            A new or empty one.
        rows
            Whether to copy the rows. Without them, the app holds only the values that its pages show.
        """
        display.view("exported:export_app")(self, folder, rows=rows)

    def __repr__(self) -> str:
        state = self._state
        size = f"{display.count(state.schema.rows, 'row')}, {display.count(len(state.schema.keys), 'column')}"
        return f"<DataQuality: {size}. {describe(state.options)}>"

    def __copy__(self) -> "DataQuality":
        return self._heir(self._state)

    def __deepcopy__(self, _memo: Any) -> "DataQuality":
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.to_bytes(),)


def load(source: str | os.PathLike[str] | bytes) -> DataQuality:
    """Opens what `save` or `to_bytes` made. It runs no code."""
    dq = saving.from_bytes(*container.contents(source, files := FileVersions()), _loaded)
    dq._holder.files = files
    return dq


def _loaded(state: State, rules: Any, tracked: Any) -> DataQuality:
    dq = DataQuality._of(rulebook.loaded(state, rules) if rules else state)
    if tracked:
        tracking.restore(dq._tracker, tracked)
    return dq


def following(frame: pd.DataFrame) -> DataQuality:
    return DataQuality._of(State().synced(frame, revive), frame)
