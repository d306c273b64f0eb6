"""`.dq` on a Dask dataframe: a DataQuality that scans the partitions when first asked, and after an edit."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dqlab.common import errors
from dqlab.engines.sources import Partitions
from dqlab.quality import DataQuality
from dqlab.refresh.tracker import Tracker
from dqlab.state.holder import StateRef
from dqlab.state.options import Options
from dqlab.state.scanning import state_of
from dqlab.state.state import State
from dqlab.validation.report import Report

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame

# A change of these needs the rows, which a Dask dataframe can give again.
_RESCANNED = ("time", "window", "tz", "by", "key", "max_pairs", "summaries")


class _Rescanning(StateRef):
    """`frame` is None once `sync` has put other data in its place."""

    def __init__(self, frame: "DaskFrame") -> None:
        super().__init__(State())
        self.frame: DaskFrame | None = frame
        self._scanned: str | None = None

    def current(self, *, thorough: bool = True) -> State:
        with self._lock:
            # The name is a token of the frame's whole expression, which every edit changes.
            if self.frame is not None and self._scanned != self.frame._name:
                self._state = self._rescanned(self._state.options)
                self._scanned, self.revision = self.frame._name, self.revision + 1
            return self._state

    def change(self, step: Callable[[State], State], *, new_base: object = None) -> None:
        with self._lock:
            frame, self.frame = self.frame, self.frame if new_base is None else None
            try:
                super().change(step, new_base=new_base)
            except BaseException:
                self.frame = frame
                raise

    def reconfigure(self, given: Mapping[str, object]) -> bool:
        """False if the summaries at hand will do."""
        with self._lock:
            before = self._state.options
            options = before.changed(given)
            is_same = all(getattr(options, name) == getattr(before, name) for name in _RESCANNED)
            if self.frame is None or (is_same and self._scanned):
                return False
            state = self._rescanned(options)
            self._scanned = self.frame._name
            self.change(lambda _: state)
            return True

    def _rescanned(self, options: Options) -> State:
        """Rules, weights, tracked metrics and appended batches stay."""
        assert self.frame is not None
        old = self._state
        if old.store.appended.gone_batches > 1:
            raise errors.RowsUnavailable(
                "The Dask dataframe or its options changed, but batches that were appended to its .dq were "
                "let go (past keep_rows), and cannot be scanned again. Start anew with dqlab.scan(frame)."
            )
        new = state_of(Partitions(self.frame, None), replace(options, layout=None))
        store = new.store
        for batch in old.store.appended.kept:
            store.schema.check_accepts(batch.schema, "an appended batch")
            store = store.append(batch)
        state = replace(old, store=store, options=new.options, cutoff=new.cutoff)
        if old.cutoff is not None and old.layout.time == new.layout.time:
            state = state.since(old.cutoff)
        return old.succeeded_by(state, store.schema.rows, old.schema.rows)


class OfPartitions(DataQuality):
    """The DataQuality of a Dask dataframe. It holds no rows, but can go through them again."""

    __slots__ = ()
    _holder: _Rescanning

    def __init__(self, frame: "DaskFrame") -> None:
        self._holder = _Rescanning(frame)
        self._tracker = Tracker(self._holder)

    def _configure(self, given: Mapping[str, object]) -> None:
        if not self._holder.reconfigure(given):
            super()._configure(given)

    def _validated(self, batch: object, is_own: bool, /, *given: Any, **options: Any) -> Report:
        if batch is None and self._holder.frame is not None and not self._state.appends:
            batch, is_own = self._holder.frame, True
        return super()._validated(batch, is_own, *given, **options)
