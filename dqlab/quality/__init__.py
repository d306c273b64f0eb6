"""DataQuality, the object behind `df.dq`. Its methods only delegate, and stand by topic in this package.

Repairs, imputation, suggestions and browsing are imported by the methods that need them, for a quick start.
"""

from __future__ import annotations  # help() then shows the types by their short names.

import functools
from collections.abc import AsyncIterable, Callable, Hashable, Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

import pandas as pd

from dqlab import recording
from dqlab.anomalies.users_signals import check_names
from dqlab.common import display, errors
from dqlab.common.files import FileVersions, as_path
from dqlab.common.types import Columns, DurationLike, FilePath, Json, TableLike, TimeLike
from dqlab.engines.sources import Source
from dqlab.engines.sql.connect import is_database_table
from dqlab.metrics.scope import groups_of
from dqlab.quality.anomalies import AnomalyMethods, OutlierTest, Watch
from dqlab.quality.imputation import ImputationMethods
from dqlab.quality.metrics import MetricMethods
from dqlab.quality.rows import RowMethods
from dqlab.quality.rules import RuleMethods
from dqlab.quality.tracking import TrackingMethods
from dqlab.refresh.saving import inherit, restore
from dqlab.refresh.stream import Stream
from dqlab.refresh.tracker import Tracker
from dqlab.state import container, merging, saving
from dqlab.state.batch_ids import check_batch_id
from dqlab.state.holder import StateRef, consistent, of_frame
from dqlab.state.options import UNCHANGED, Options, Unchanged, options_among
from dqlab.state.saving import Disclosure
from dqlab.state.settings import Settings, describe, settings_of
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey
from dqlab.validation.accepted import rulebook

if TYPE_CHECKING:
    import altair as alt

    from dqlab.engines.sql.table import DatabaseTable
    from dqlab.repair.cleaning import Cleaning
    from dqlab.repair.fix import Fix
    from dqlab.repair.fixes import Fixes

P = ParamSpec("P")
T = TypeVar("T")
Batch = TableLike | tuple[Hashable, TableLike]


def _suggests_spelling(method: Callable[P, T]) -> Callable[P, T]:
    """Python's own error for an unknown keyword is no `dqlab.Error`, and does not list the options."""
    options = list(method.__kwdefaults__ or ())

    @functools.wraps(method)
    def checked(*args: P.args, **given: P.kwargs) -> T:
        for name in given.keys() - method.__annotations__.keys():
            raise errors.BadType(str(errors.unknown("option", name, options)))
        return method(*args, **given)

    return checked


class DataQuality(
    MetricMethods, RowMethods, AnomalyMethods, RuleMethods, ImputationMethods, TrackingMethods, display.Served
):
    """The quality of a table that grows and changes: its metrics, findings, anomalies, rules and repairs.

    It holds a snapshot of `data` and the batches appended to it. ``df.dq`` is one that follows edits of `df`.

    Parameters
    ----------
    data
        A pandas or polars frame, anything that offers an Arrow stream, or a table from `dqlab.connect`.
        It is never changed.
    time
        The time column, or "index". "auto" takes a DatetimeIndex, or else the only column of
        timestamps. With None, the windows are the appended batches.
    window
        The width of the time windows, such as "15min", "1D" or "1MS". "auto" chooses from the data.
    window_rows
        Makes ranges of so many rows the windows, for a log that has no time column.
    tz
        The time zone of the windows, and of times that have none. None takes the column's.
    by
        A column, or a list, whose values make groups.
    key
        A column, or a list, that should identify a row. Repeats are a finding.
    meanings
        What some columns mean, such as ``{"zip": "code"}``, in place of what their values suggest.
    structure
        What the table is: "series", "events" or "entities". "auto" tells from the times and the columns.
    watch
        More metrics that can mark a region as anomalous, each with its columns and perhaps its options:
        ``[("distinct", "user"), ("quantile", "price", {"q": 0.9}), (my_function, "delay")]``.
    outliers
        What counts as an outlier in some columns: values outside ``(low, high)``, or those that a function
        of the Series marks. Like `watch`, it reaches the anomalies, the weights and the score.
    keep_rows
        How many appended rows to keep beside their summaries. None keeps all.
    keep_for, keep_windows
        Rolling retention: forget the rows beyond this age, or this number of windows.
    max_pairs
        The most pairs of columns to summarise.
    summaries
        What is brought up to date before rows are dropped: "columns", "windows", "pairs", "duplicates".

    Examples
    --------
    >>> dq = dqlab.DataQuality(pd.DataFrame({"price": [2.0, None]}))
    >>> dq.append(pd.DataFrame({"price": [4, 6]})).metric("mean", "price")
    4.0
    """

    __slots__ = ()
    _view = "explorer:Explorer"

    @_suggests_spelling
    def __init__(
        self,
        data: TableLike | DatabaseTable | None = None,
        *,
        time: Hashable = Options.time,
        window: DurationLike = Options.window,
        window_rows: int | None = None,
        tz: str | tzinfo | None = Options.tz,
        by: Columns | None = None,
        key: Columns | None = None,
        meanings: Mapping[Hashable, str] | None = None,
        structure: str = Options.structure,
        watch: Sequence[Watch] | Watch | None = None,
        outliers: Mapping[Hashable, OutlierTest] | None = None,
        keep_rows: int | None = Options.keep_rows,
        keep_for: DurationLike | None = Options.keep_for,
        keep_windows: int | None = Options.keep_windows,
        max_pairs: int = Options.max_pairs,
        summaries: Sequence[str] = Options.summaries,
    ) -> None:
        state = State(options=Options().changed(options_among(locals())))
        check_names(state.options)
        if is_database_table(data):
            self._holder = StateRef(state)
            self._holder.follow_anew(data.unread().engine)
        else:
            self._holder = StateRef(state if data is None else state.synced(data))
        self._tracker = Tracker(self._holder)

    @classmethod
    def _of(cls, state: State | StateRef) -> DataQuality:
        dq = cls.__new__(cls)
        dq._holder = state if isinstance(state, StateRef) else StateRef(state)
        dq._tracker = Tracker(dq._holder)
        return dq

    def _heir(self, state: State, *others: DataQuality) -> DataQuality:
        dq = DataQuality._of(state)
        dq._holder.files = FileVersions(*(one._files for one in (*others, self)))
        inherit(dq._tracker, self._tracker)
        return dq

    @property
    def _files(self) -> FileVersions:
        return self._holder.files

    @property
    def columns(self) -> tuple[ColumnKey, ...]:
        """A handle for each column. It works wherever a label does, also when labels repeat."""
        return self._state.schema.keys

    @property
    def options(self) -> Settings:
        """The options in effect, with what "auto" chose. Change them with `configure`."""
        return settings_of(self._state.options)

    @property
    def groups(self) -> tuple[Hashable, ...]:
        """The values of the `by` columns, the largest group first."""
        return tuple(self._state.remembered(groups_of).values())

    @property
    def has_rows(self) -> bool:
        """Whether all the rows are still held. They are not past `keep_rows`, or after a merge or a load."""
        return self._state.store.has_rows

    @property
    def has_batches(self) -> bool:
        """Whether the rows of any appended batch are held."""
        return bool(self._state.store.appended.kept)

    @property
    def source_change(self) -> str:
        """How the file that it was loaded from has changed since, or empty if it has not."""
        return self._files.source_change()

    @property
    def revision(self) -> int:
        """A number that rises with every change of the data, the options or the weights."""
        self._holder.current()
        return self._holder.revision

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Have a function called after each call that changes this object.

        Parameters
        ----------
        callback
            It takes no arguments.

        Returns
        -------
        callable
            Call it to end the subscription.

        Examples
        --------
        >>> dq = dqlab.DataQuality()
        >>> stop = dq.subscribe(lambda: print("changed"))
        >>> _ = dq.append(pd.DataFrame({"price": [2]}))
        changed
        """
        return self._holder.subscribe(callback)

    @_suggests_spelling
    def configure(
        self,
        *,
        time: Hashable | Unchanged = UNCHANGED,
        window: DurationLike | Unchanged = UNCHANGED,
        window_rows: int | Unchanged | None = UNCHANGED,
        tz: str | tzinfo | Unchanged | None = UNCHANGED,
        by: Columns | Unchanged | None = UNCHANGED,
        key: Columns | Unchanged | None = UNCHANGED,
        meanings: Mapping[Hashable, str] | Unchanged | None = UNCHANGED,
        structure: str | Unchanged = UNCHANGED,
        watch: Sequence[Watch] | Watch | Unchanged | None = UNCHANGED,
        outliers: Mapping[Hashable, OutlierTest] | Unchanged | None = UNCHANGED,
        keep_rows: int | Unchanged | None = UNCHANGED,
        keep_for: DurationLike | Unchanged | None = UNCHANGED,
        keep_windows: int | Unchanged | None = UNCHANGED,
        max_pairs: int | Unchanged = UNCHANGED,
        summaries: Sequence[str] | Unchanged = UNCHANGED,
    ) -> Self:
        """Change the given options, and leave the others alone.

        Parameters
        ----------
        time, window, window_rows, tz, by, key
            The time column, the windows, their zone, the groups and the key, as for `DataQuality`.
        meanings, structure
            What columns mean and what the table is, as for `DataQuality`. New meanings replace all the old.
        watch, outliers
            Your own measures of anomalies, as for `DataQuality`. New ones replace all the old.
        keep_rows, keep_for, keep_windows, max_pairs, summaries
            What is kept and for how long, as for `DataQuality`.

        Examples
        --------
        >>> dq = dqlab.datasets.load("weather").dq.configure(window="1D", by="origin")
        >>> dq.options.window, sorted(dq.groups)
        ('1D', ['EWR', 'JFK', 'LGA'])
        """
        self._configure(options_among(locals()))
        return self

    @consistent
    def _configure(self, given: Mapping[str, object]) -> None:
        check_names(Options().changed(given))
        self._holder.configure(given)

    def append(self, batch: TableLike, batch_id: Hashable = None) -> Self:
        """Add a copy of a batch, and check the accepted rules on it.

        Parameters
        ----------
        batch
            A pandas or polars frame, or anything that offers an Arrow stream.
        batch_id
            Makes a retry harmless. Under a known id, the same rows in any order are ignored, and other
            rows are refused.

        Examples
        --------
        >>> batch = pd.DataFrame({"price": [2, 4]})
        >>> dqlab.DataQuality().append(batch, "monday").append(batch, "monday").metric("rows")
        2
        """
        check_batch_id(batch_id)
        self._holder.change(lambda state: recording.appended(state, batch, batch_id))
        return self

    def sync(self, new_version: TableLike | DatabaseTable) -> Self:
        """Replace all the data. Only the blocks of rows that changed are scanned again.

        Parameters
        ----------
        new_version
            The whole table as it is now. A table in a database is read again.

        Examples
        --------
        >>> dq = dqlab.DataQuality(pd.DataFrame({"price": [2, 4]}))
        >>> dq.sync(pd.DataFrame({"price": [2, 8]})).metric("mean", "price")
        5.0
        """
        if is_database_table(new_version):
            self._holder.follow_anew(new_version.refresh().engine)
        else:
            self._holder.change(lambda state: state.synced(new_version), new_base=new_version)
        return self

    @consistent
    def expire(self, before: TimeLike) -> Self:
        """Take old rows out of every figure.

        Parameters
        ----------
        before
            Rows from before this time are forgotten, also those that arrive later.

        Examples
        --------
        >>> sales = pd.DataFrame({"price": [2, 4, 6]}, pd.date_range("2024-01-01", periods=3))
        >>> dqlab.DataQuality(sales).expire("2024-01-02").metric("rows")
        2
        """
        self._holder.change(lambda state: state.expired(before))
        return self

    @consistent
    def merge(self, other: DataQuality) -> DataQuality:
        """Make a new DataQuality with the summaries of both, and no rows.

        Parameters
        ----------
        other
            A batch that it shares with this one, by `batch_id` and rows, is counted once. If that batch can
            no longer be told from the other rows, the merge is refused.

        Examples
        --------
        >>> north, south = pd.DataFrame({"price": [2, 4]}), pd.DataFrame({"price": [6]})
        >>> north.dq.merge(south.dq).metric("mean", "price")
        4.0
        """
        if not isinstance(other, DataQuality):
            name = type(other).__name__
            raise errors.BadType(f"merge takes a DataQuality, not {name}. To add rows, use append.")
        merged = other._holder.consistently(
            lambda: merging.merged(
                recording.with_roles(self._state),
                recording.with_roles(other._state),
                recording.with_row_results,
            )
        )
        return self._heir(rulebook.reported(merged, None), other)

    @consistent
    def to_bytes(self, *, values: bool = True) -> bytes:
        """Give the summaries, options and rules as bytes that `dqlab.load` opens. They hold no rows.

        Parameters
        ----------
        values
            If false, they also hold no value counts, no names of groups or batches, and no figure of a
            window or group that gives a row's value back.

        Examples
        --------
        >>> saved = pd.DataFrame({"price": [2, 4]}).dq.to_bytes()
        >>> dqlab.load(saved).metric("mean", "price")
        3.0
        """
        return recording.to_bytes(self._state, self._tracker, Disclosure.ALL if values else Disclosure.NONE)

    def save(self, path: FilePath, *, values: bool = True) -> None:
        """Write the summaries, options and rules to a file that `dqlab.load` opens. It holds no rows.

        Parameters
        ----------
        path
            It is written whole or not at all, and never over another writer's change.
        values
            If false, leave out what would give the cells' values away, as `to_bytes` does.

        Examples
        --------
        >>> pd.DataFrame({"price": [2, 4]}).dq.save("sales.dq")
        >>> dqlab.load("sales.dq").metric("rows")
        2
        """
        with self._files.turn:
            self._files.write(as_path(path), self.to_bytes(values=values), container.STATE.file_kind)

    @consistent
    def suggest_fixes(self) -> Fixes:
        """Propose repairs for the cells and rows that look wrong. One that may change meaning is a question.

        Examples
        --------
        >>> dq = pd.DataFrame({"city": ["Oslo", "Oslo", "Oslo ", "Rome"]}).dq
        >>> len(dq.suggest_fixes())
        1
        """
        from dqlab.repair.proposing import suggest_fixes

        return suggest_fixes(self._state)

    @consistent
    def clean(self, fixes: Fix | Iterable[Fix]) -> Cleaning:
        """Apply fixes to a new frame, and log every change.

        Parameters
        ----------
        fixes
            As from `suggest_fixes`. Questions are skipped until they are accepted.

        Examples
        --------
        >>> dq = pd.DataFrame({"city": ["Oslo", "Oslo", "Oslo ", "Rome"]}).dq
        >>> dq.clean(dq.suggest_fixes()).data["city"].tolist()
        ['Oslo', 'Oslo', 'Oslo', 'Rome']
        """
        from dqlab.repair.cleaning import Cleaning, original_of
        from dqlab.repair.fixes import fixes_in

        state = self._state
        return Cleaning(original_of(state), fixes_in(fixes), state.options)

    def follow(
        self, batches: Iterable[Batch] | AsyncIterable[Batch], *, every: DurationLike = "1s"
    ) -> Stream:
        """Append batches in the background as they come, and refresh the tracked metrics.

        Parameters
        ----------
        batches
            Frames, or ``(batch_id, frame)`` pairs.
        every
            The time between refreshes. There is one more at the end.

        Examples
        --------
        >>> dq = dqlab.DataQuality()
        >>> _ = dq.follow(pd.DataFrame({"price": [price]}) for price in (2, 4)).wait()
        >>> dq.metric("rows")
        2
        """
        return Stream(self._tracker, self.append, batches, every)

    @consistent
    def chart(self, subject: Hashable, /, *columns: Hashable, **options: object) -> alt.TopLevelMixin:
        """Draw a column, or a metric over time with its expected range, as the explorer does.

        Parameters
        ----------
        subject
            A column's label. Or a metric, as for `baseline`.
        *columns
            The labels of the columns that the metric reads.
        **options
            The metric's own, and `group`.

        Examples
        --------
        >>> dq = dqlab.datasets.load("weather").dq
        >>> distribution, timeline = dq.chart("temp"), dq.chart("mean", "temp")
        """
        chart: alt.TopLevelMixin = display.view("standalone:chart")(self, subject, columns, options)
        return chart

    @consistent
    def export(self, path: FilePath, *, values: bool = True) -> None:
        """Write a report as one HTML file that needs no network.

        Parameters
        ----------
        path
            The file to write.
        values
            If false, the report shows no cell's value.

        Examples
        --------
        >>> pd.DataFrame({"price": [2, 4]}).dq.export("report.html")
        """
        display.view("exported:export")(self, path, values=values)

    @consistent
    def export_app(self, folder: FilePath, *, rows: bool = False) -> None:
        """Write an app for ``panel serve``.

        Parameters
        ----------
        folder
            A new or empty one.
        rows
            Whether to copy the rows. Without them, the app holds only the values that its pages show.

        Examples
        --------
        >>> pd.DataFrame({"price": [2, 4]}).dq.export_app("app")
        """
        display.view("exported:export_app")(self, folder, rows=rows)

    def __repr__(self) -> str:
        state = self._state
        size = f"{display.count(state.schema.rows, 'row')}, {display.count(len(state.schema.keys), 'column')}"
        return f"<DataQuality: {size}. {describe(state.options)}>"

    def __copy__(self) -> DataQuality:
        return self._heir(self._state)

    def __deepcopy__(self, _memo: object) -> DataQuality:
        return self.__copy__()

    def __reduce__(self) -> tuple[Callable[[bytes], DataQuality], tuple[bytes]]:
        return load, (self.to_bytes(),)


def load(source: FilePath | bytes) -> DataQuality:
    """Open a saved DataQuality. It runs no code from the file.

    Parameters
    ----------
    source
        A file from `DataQuality.save`, or bytes from `DataQuality.to_bytes`.

    Examples
    --------
    >>> pd.DataFrame({"price": [2, 4]}).dq.save("sales.dq")
    >>> dqlab.load("sales.dq").metric("mean", "price")
    3.0
    """
    dq = saving.from_bytes(*container.contents(source, files := FileVersions()), _loaded)
    dq._holder.files = files
    return dq


def _loaded(state: State, rules: dict[str, Json] | None, tracked: dict[str, Json] | None) -> DataQuality:
    dq = DataQuality._of(rulebook.loaded(state, rules) if rules else state)
    if tracked:
        restore(dq._tracker, tracked)
    return dq


def of_file(source: FilePath, read: Callable[[], DataQuality]) -> DataQuality:
    """What `read` makes of a file, folder or pattern, able to tell when that has changed since."""
    (files := FileVersions()).follow(source)
    dq = read()
    dq._holder.files = files
    return dq


def of_state(state: State) -> DataQuality:
    return DataQuality._of(state)


def following(data: pd.DataFrame | Source) -> DataQuality:
    """A source is not scanned until it is first asked about."""
    return DataQuality._of(of_frame(data) if isinstance(data, pd.DataFrame) else StateRef(State(), data))
