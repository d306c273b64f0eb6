"""The step that summarises the rows into a state, and passes them on."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Self, Unpack

import pyarrow as pa

from dqlab.common.types import Columns, DurationLike
from dqlab.engines.windowing import TimeSample
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import Effect, Step, Wiring, names
from dqlab.state import container
from dqlab.state.options import Options
from dqlab.state.summariser import Summariser, Summary, settled
from dqlab.summaries.cells import Layout
from dqlab.summaries.windows import Width
from dqlab.validation.arguments import checked_duration


class ProfileStep(Step):
    """Summarise the rows into a DataQuality that is saved with the job, and pass them on.

    Parameters
    ----------
    time, window, tz, by
        As for `DataQuality`. The first batch settles an "auto" time column.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.profile()
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> job.dq.metric("mean", "price")
    2.5
    """

    kind, only_watches, peeks, keeps_state = "profile", True, True, True
    summariser: Summariser

    def __init__(
        self,
        *,
        time: Hashable = "auto",
        window: DurationLike = "auto",
        tz: str | None = None,
        by: Columns = None,
        **wiring: Unpack[Wiring],
    ) -> None:
        window = window if window == "auto" else checked_duration(window, "window")
        self._by = names(by, "by")
        self.chosen: dict[str, object] = {"time": time, "window": window, "tz": tz, "by": self._by or None}
        Options().changed(self.chosen)
        super().__init__({}, wiring)
        usual = {"time": "auto", "window": "auto"}
        self.given = {name: value for name, value in self.chosen.items() if value != usual.get(name)}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        time = [] if self.chosen["time"] in ("auto", None) else [self.chosen["time"]]
        values.need(schema, [*time, *self._by])
        self.options = Options().changed(self.chosen)
        return schema

    def settle(self, batch: pa.RecordBatch) -> bool:
        self.options = settled(batch, **self.chosen)
        return self.options.layout is not None

    def settled(self) -> str:
        return str(self.options)

    def started(self) -> Self:
        own = copy.copy(self)
        own.summariser = Summariser(self.options, widening=True)
        own.summariser.add(values.empty(self.schema))
        return own

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        self.summariser.add(batch)
        return Effect(batch)

    def finish(self) -> bytes:
        """Unlike a saved state, it can still widen its windows."""
        own = self.summariser.summary()
        layout = own.options.layout
        held: dict[str, object] = {"schema": own.schema, "named": list(own.named.items())}
        held["layout"] = layout and [layout.time, layout.width and str(layout.width), layout.zone, layout.by]
        return container.dumps(held | {"times": [own.times.micros, own.times.stride, own.times.seen]})

    def restored(self, path: Path) -> Summary:
        held, options = container.loads(path.read_bytes(), str(path)), self.options
        if held["layout"]:
            time, width, zone, by = held["layout"]
            options = replace(options, layout=Layout(time, width and Width.parse(width), zone, by))
        times, widening = TimeSample(*held["times"]), self.chosen["window"] == "auto"
        return Summary(options, held["schema"], dict(held["named"]), times, widening=widening)
