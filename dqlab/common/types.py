"""Names for the types that many signatures share."""

import datetime
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd


class ArrowStream(Protocol):
    """A polars frame, an Arrow table, or any other table that hands its rows to Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


TableLike: TypeAlias = pd.DataFrame | ArrowStream
FilePath: TypeAlias = str | os.PathLike[str]
# A tuple is one label, as in pandas.
Columns: TypeAlias = Hashable | Sequence[Hashable]
TimeLike: TypeAlias = str | datetime.date | np.datetime64
DurationLike: TypeAlias = str | datetime.timedelta | np.timedelta64
Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"
