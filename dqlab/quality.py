"""DataQuality: the facade over the state, the metrics and the findings."""

import os
from collections.abc import Callable, Hashable
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from dqlab import display, errors
from dqlab.findings.finding import Findings
from dqlab.findings.survey import survey
from dqlab.metrics import scoped
from dqlab.metrics.definition import checked_size
from dqlab.metrics.measurement import Measurement, require_rows, value_of
from dqlab.metrics.missing_map import missing_map
from dqlab.metrics.reports import Pairs, Profile
from dqlab.metrics.request import request_for
from dqlab.metrics.scope import ALL, Scope
from dqlab.metrics.users import revive
from dqlab.state import envelope, saving
from dqlab.state.holder import Holder
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.tables.labels import ColumnKey


class DataQuality:
    """The quality of a table that grows and changes: a snapshot of `data`, plus the batches appended to it.

    The options are `time`, `window`, `tz`, `by`, `key`, `keep_rows`, `max_pairs` and `summaries`.

    >>> dq = DataQuality(pd.DataFrame({"price": [2.0, None]}))
    >>> dq.append(pd.DataFrame({"price": [4, 6]})).metric("mean", "price")
    4.0
    """

    def __init__(
        self,
        data: Any = None,
        *,
        time: Any = "auto",
        window: Any = "auto",
        tz: Any = None,
        by: Any = None,
        key: Any = None,
        keep_rows: int = Options.keep_rows,
        max_pairs: int = Options.max_pairs,
        summaries: Any = Options.summaries,
    ) -> None:
        given = {"time": time, "window": window, "tz": tz, "by": by, "key": key}
        limits = {"keep_rows": keep_rows, "max_pairs": max_pairs, "summaries": summaries}
        state = State(options=Options().changed(given | limits))
        self._holder = Holder(state if data is None else state.synced(data))

    @classmethod
    def _of(cls, state: State, followed: pd.DataFrame | None = None) -> "DataQuality":
        dq = cls.__new__(cls)
        dq._holder = Holder(state, followed)
        return dq

    @property
    def _state(self) -> State:
        return self._holder.current()

    @property
    def columns(self) -> tuple[ColumnKey, ...]:
        """A handle for each column. It works wherever a label does, also when labels repeat."""
        return self._state.schema.keys

    @property
    def options(self) -> Options:
        return self._state.options

    @property
    def revision(self) -> int:
        """A number that rises with every change of the data or the options."""
        self._holder.current()
        return self._holder.revision

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Calls `callback` after each append, sync and configure, until the returned function is called."""
        return self._holder.subscribe(callback)

    def configure(self, **options: Any) -> "DataQuality":
        """Changes the given options, and leaves the others alone."""
        self._holder.change(lambda state: state.configured(options, revive))
        return self

    def append(self, batch: Any, batch_id: Hashable = None) -> "DataQuality":
        """Adds a copy of a batch of rows, unless its `batch_id` was seen before."""
        saving.check_batch_id(batch_id)
        self._holder.change(lambda state: state.appended(batch, batch_id, revive))
        return self

    def sync(self, new_version: Any) -> "DataQuality":
        """Makes `new_version` the whole data. Only the blocks of rows that changed are scanned again."""
        self._holder.change(lambda state: state.synced(new_version), keep_following=False)
        return self

    def merge(self, other: "DataQuality") -> "DataQuality":
        """A new DataQuality with the summaries of both, and no rows."""
        if not isinstance(other, DataQuality):
            name = type(other).__name__
            raise errors.BadType(f"merge takes a DataQuality, not {name}. To add rows, use append.")
        return DataQuality._of(self._state.merged(other._state, revive))

    def to_bytes(self, *, values: bool = True) -> bytes:
        """The state, with no rows. With `values=False`, without the value counts too."""
        return saving.to_bytes(self._state, revive, values=values)

    def save(self, path: str | os.PathLike[str], *, values: bool = True) -> None:
        """Writes `to_bytes()` to a file, whole or not at all."""
        envelope.write_file(_as_path(path), self.to_bytes(values=values))

    def profile(self, *, metrics: Any = None) -> Profile:
        """The usual metrics, or the listed ones, for every column."""
        return Profile(self._state, metrics)

    def pairs(self, *, metrics: Any = None) -> Pairs:
        """The usual metrics of two columns, or the listed ones, for up to `max_pairs` pairs."""
        return Pairs(self._state, metrics)

    def findings(self) -> Findings:
        """What looks wrong, worst first."""
        return self._state.remembered(survey)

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
        exact: bool = False,
        **options: Any,
    ) -> Measurement:
        """A metric's value with its error and status, for all rows or those in `[start, end)` and `group`."""
        state = self._state
        request = request_for(metric, columns, options, state.schema)
        return require_rows(
            scoped.measure(state.store, request, Scope.of(state, start, end, group), exact=exact)
        )

    def metric(self, metric: Any, /, *columns: Any, **options: Any) -> Any:
        """The value of `measure(...)`: NaN where it is not evaluated."""
        return value_of(self.measure(metric, *columns, **options))

    def explore(self) -> Any:
        """The explorer, for a notebook."""
        return _views().explore(self)

    def widget(self) -> Any:
        """The explorer as an ipywidget."""
        return _views().widget(self)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self.explore()._repr_mimebundle_(include, exclude)

    def __repr__(self) -> str:
        state = self._state
        size = f"{display.count(state.schema.rows, 'row')}, {display.count(len(state.schema.keys), 'column')}"
        return f"<DataQuality: {size}. {state.options.describe()}>"

    def __copy__(self) -> "DataQuality":
        return DataQuality._of(self._state)

    def __deepcopy__(self, _memo: Any) -> "DataQuality":
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.to_bytes(),)


def load(source: str | os.PathLike[str] | bytes) -> DataQuality:
    """Opens what `save` or `to_bytes` made. It runs no code."""
    if isinstance(source, bytes | bytearray | memoryview):
        return DataQuality._of(saving.from_bytes(bytes(source), "The state"))
    path = _as_path(source)
    return DataQuality._of(saving.from_bytes(envelope.read_file(path), str(path)))


def following(frame: pd.DataFrame) -> DataQuality:
    return DataQuality._of(State().synced(frame), frame)


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise errors.BadType(f"Expected a path, not {type(path).__name__}.")
    return Path(path).expanduser()


def _views() -> ModuleType:
    from dqlab import views

    return views
