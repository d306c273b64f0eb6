"""`.dq` on a Dask dataframe: a DataQuality that scans the partitions when first asked, and after an edit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from dqlab.engines.sources import Partitions
from dqlab.quality import DataQuality
from dqlab.refresh.tracker import Tracker
from dqlab.state.holder import StateRef
from dqlab.state.state import State
from dqlab.validation.report import Report

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame


class OfPartitions(DataQuality):
    """The DataQuality of a Dask dataframe. It holds no rows, but can go through them again."""

    __slots__ = ()

    def __init__(self, frame: "DaskFrame") -> None:
        self._holder = StateRef(State(), Partitions(frame))
        self._tracker = Tracker(self._holder)

    def _configure(self, given: Mapping[str, object]) -> None:
        self._holder.configure(given)

    def _validated(self, batch: object, is_own: bool, /, *given: Any, **options: Any) -> Report:
        if batch is None and self._holder.source and not self._state.appends:
            batch, is_own = self._holder.source.data, True
        return super()._validated(batch, is_own, *given, **options)
