"""dqlab.scan: a DataQuality of files or partitions, in bounded memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from dqlab.common import display, errors
from dqlab.common.types import FilePath
from dqlab.detectors.losses import lost_in_reading
from dqlab.engines import sources
from dqlab.io import OPTIONS
from dqlab.io.options import ReadKeywords
from dqlab.quality import DataQuality
from dqlab.state.options import OptionKeywords, Options, lists_options
from dqlab.state.scanning import state_of

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame
    from distributed import Client


class ScanKeywords(OptionKeywords, ReadKeywords, total=False):
    """The options of a DataQuality, and those of `read`."""


@lists_options()
def scan(
    source: "FilePath | Sequence[FilePath] | DaskFrame",
    *,
    client: "Client | None" = None,
    **reading: Unpack[ScanKeywords],
) -> DataQuality:
    """Summarise data that need not fit in memory, and give its `DataQuality`.

    Only small input keeps its rows, and so can answer what needs them.

    Parameters
    ----------
    source
        What `read` takes (a file, a glob, a folder, a URL, a list of those or a query), or a Dask dataframe.
    client
        A `dask.distributed.Client`, whose workers then do the work.
    time, window, tz, by, key
        The time column, the windows, their zone, the groups and the key, as for `DataQuality`.
    meanings, structure
        What columns mean and what the table is, as for `DataQuality`.
    keep_rows
        Input with more rows than this keeps none.
    keep_for, keep_windows, max_pairs, summaries
        What is summarised and for how long, as for `DataQuality`.
    **reading
        The options of `read`, such as `separator` and `connection`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for day, prices in enumerate([[2, 4], [9]]):
    ...         pd.DataFrame({"price": prices}).to_parquet(pathlib.Path(folder, f"{day}.parquet"))
    ...     dq = dqlab.scan(folder)
    >>> dq.metric("mean", "price")
    5.0
    """
    known = [*OptionKeywords.__annotations__, *OPTIONS]
    for name in reading.keys() - set(known):
        raise errors.BadType(str(errors.unknown("option", name, [*known, "client"])))
    chosen = Options().changed({name: value for name, value in reading.items() if name not in OPTIONS})
    if hasattr(source, "__arrow_c_stream__") and not sources.is_dask_frame(source):
        raise errors.BadType(
            "scan takes files or a Dask dataframe. For a table, use dqlab.DataQuality(table)."
        )
    engine = sources.opened(
        source, client, {name: value for name, value in reading.items() if name in OPTIONS}
    )
    state = state_of(engine, chosen)
    if not state.store.base.table.keys:  # Files that were read whole have told their own notes.
        for note in [*engine.notes, *(finding.message for finding in lost_in_reading(state.losses))]:
            errors.warn(display.printable(note))
    return DataQuality._of(state)
