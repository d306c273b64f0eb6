"""dqlab.scan: a DataQuality of files or partitions, in bounded memory."""

from functools import partial
from typing import Any

from dqlab.common import display, errors
from dqlab.common.progress import ProgressBar
from dqlab.detectors.losses import lost_in_reading
from dqlab.engines import sources
from dqlab.engines.meter import Meter
from dqlab.engines.sources import Files
from dqlab.io import OPTIONS
from dqlab.quality import DataQuality
from dqlab.state.options import Options
from dqlab.state.scanning import state_of, state_of_files


def scan(source: Any, *, client: Any = None, **options: Any) -> DataQuality:
    """The DataQuality of data that need not fit in memory: what `read` takes, or a Dask dataframe.

    The options are those of `read` and of `DataQuality`. With a Dask `client`, its workers do the work.
    Only small input keeps its rows, and so can answer what needs them.
    """
    own = Options().given()
    for name in options.keys() - {*OPTIONS, *own}:
        raise errors.BadType(str(errors.unknown("option", name, [*own, *OPTIONS, "client"])))
    chosen = Options().changed({name: value for name, value in options.items() if name in own})
    if hasattr(source, "__arrow_c_stream__") and not sources.is_dask_frame(source):
        raise errors.BadType(
            "scan takes files or a Dask dataframe. For a table, use dqlab.DataQuality(table)."
        )
    found = sources.opened(source, client, {name: v for name, v in options.items() if name not in own})
    if not isinstance(found, Files):
        return DataQuality._of(state_of(found, chosen))
    with ProgressBar(True) as bar:
        state = found.revising(partial(state_of_files, found, chosen, Meter(bar, found.size)))
    if not state.store.base.table.keys:  # Files that were read whole have told their own notes.
        for note in [*found.input.notes, *(finding.message for finding in lost_in_reading(state.losses))]:
            errors.warn(display.printable(note))
    return DataQuality._of(state)
