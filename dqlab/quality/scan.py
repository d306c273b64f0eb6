"""`dqlab.scan`: a DataQuality of files or partitions, in bounded memory."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Unpack

from dqlab.anomalies.users_signals import check_names
from dqlab.common import display, errors
from dqlab.common.types import Columns, DurationLike, FilePath
from dqlab.detectors.losses import lost_in_reading
from dqlab.engines import sources
from dqlab.engines.sql.connect import is_database_table
from dqlab.io import OPTIONS
from dqlab.io.options import ReadKeywords
from dqlab.quality import DataQuality
from dqlab.quality.anomalies import OutlierTest, Watch
from dqlab.state.options import Options, options_among
from dqlab.state.scanning import state_of
from dqlab.state.state import State

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame
    from distributed import Client

    from dqlab.engines.sql.table import DatabaseTable


def scan(
    source: "FilePath | Sequence[FilePath] | DaskFrame | DatabaseTable",
    *,
    client: "Client | None" = None,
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
    **reading: Unpack[ReadKeywords],
) -> DataQuality:
    """Summarise data that need not fit in memory, and give its `DataQuality`.

    Only small input keeps its rows, and so can answer what needs them.

    Parameters
    ----------
    source
        What `read` takes (a file, a glob, a folder, a URL, a list of those or a query), a Dask dataframe,
        or a table from `dqlab.connect`.
    client
        A `dask.distributed.Client`, whose workers then do the work.
    time, window, window_rows, tz, by, key
        The time column, the windows, their zone, the groups and the key, as for `DataQuality`.
    meanings, structure
        What columns mean and what the table is, as for `DataQuality`.
    watch, outliers
        Your own measures of anomalies, as for `DataQuality`. Functions need the rows to be kept.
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
    chosen = Options().changed(options_among(locals()))
    check_names(chosen)
    for name in reading.keys() - set(OPTIONS):
        raise errors.BadType(str(errors.unknown("option", name, [*chosen.given(), *OPTIONS, "client"])))
    if is_database_table(source):
        for name in [*reading, *(["client"] if client else [])]:
            raise errors.BadType(f"{name}= is for reading files, and this is a table in a database.")
        return DataQuality._of(State(options=chosen)).sync(source.unread())
    if hasattr(source, "__arrow_c_stream__") and not sources.is_dask_frame(source):
        raise errors.BadType(
            "scan takes files or a Dask dataframe. For a table, use dqlab.DataQuality(table)."
        )
    engine = sources.opened(source, client, dict(reading))
    if isinstance(engine, sources.Files):
        engine.is_one_task = client is None and chosen.window_rows is not None
    state = state_of(engine, chosen)
    if not state.store.base.table.keys:  # Files that were read whole have told their own notes.
        for note in [*engine.notes, *(finding.message for finding in lost_in_reading(state.losses))]:
            errors.warn(display.printable(note))
    return DataQuality._of(state)
