"""The interface of a source of loads, and the source of a table whose loads are passed as frames."""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dqlab.common.types import Json, TableLike
from dqlab.project.config import TableConfig
from dqlab.project.spool import Hashes
from dqlab.project.store import Load, SourceVersion
from dqlab.validation.data.context import ValidationContext

if TYPE_CHECKING:
    from dqlab.engines.sql.table import DatabaseTable

_DATE = re.compile(
    r"""(?x) (?<!\d) (?P<year>(?:19|20)\d\d)
    (?P<mark>[-_/.]?) (?:month=)? (?P<month>0[1-9]|1[0-2]) (?P=mark) (?:day=)? (?P<day>0[1-9]|[12]\d|3[01])
    (?: (?:[-_T\ ]?|/hour=) (?P<hour>[01]\d|2[0-3]) (?:[-_:]?[0-5]\d){1,2}
      | (?:T|/hour=) (?P<only>[01]\d|2[0-3]) )?
    (?!\d)"""
)


@dataclass(frozen=True)
class Arrival:
    """A load that is yet to be read. `read` takes the columns that must stay text, where that is a question.

    `written` is when the source says that it was. `where` is kept with the load for `LoadSource.again`,
    and `keys` are hashes that the source will look up.

    A load that is too large to hold has a `table`, and `read` gives only some of its rows. Its `hashers`
    make further `keys` from each block of rows.
    """

    batch: str
    read: Callable[[Collection[str]], TableLike]
    source: str = ""
    version: SourceVersion = SourceVersion("", "")  # noqa: RUF009 (frozen)
    named: pd.Timestamp | None = None
    written: pd.Timestamp | None = None
    where: str | None = None
    keys: Mapping[str, Hashes] = field(default_factory=dict)
    # Whether a newer load is already waiting, so that this one need not be fresh.
    is_followed: bool = False
    table: "DatabaseTable | None" = None
    hashers: Mapping[str, Callable[[ValidationContext], np.ndarray]] = field(default_factory=dict)


class StillBeingWritten(Exception):
    """Raised by `Arrival.read`. The load is left for the next run."""


class LoadSource:
    """It lives for one run. This one has no loads of its own."""

    def __init__(self, config: TableConfig) -> None:
        self.config = config
        # Where it has got to. That is saved with each load and at the end, and set before the next run.
        self.cursor: Json = None

    @property
    def is_snapshot(self) -> bool:
        """Whether each load is the whole table, and replaces the last."""
        return bool(self.config.snapshot)

    @property
    def is_cut_by_runs(self) -> bool:
        """Whether a load is whatever came between two runs."""
        return False

    @property
    def row_key(self) -> Sequence[Hashable] | None:
        """The columns that name a row, which may be none. None if its position does."""
        return None

    def arrivals(self) -> Iterator[Arrival]:
        """What is new or has changed, oldest first. Each is saved before the next is asked for.

        It raises a `dqlab.Error` if the source is missing. With nothing new, it reads no rows.
        """
        return iter(())

    def again(self, load: Load) -> Arrival | None:
        """An earlier load, if it can still be read."""
        return None

    def is_withdrawn(self, load: Load) -> bool:
        """Whether the `arrivals` found that a load is no longer there."""
        return False

    def hide(self, message: str) -> str:
        """A message without this source's secrets."""
        return message

    def close(self) -> None:
        pass


def date_in(name: str) -> pd.Timestamp | None:
    """The first date in a load's name, with its hour if it has one.

    >>> [str(date_in(name)) for name in ("a_20260105.csv", "2026/01/05/x", "2026-01-05T06.csv", "part-7")]
    ['2026-01-05 00:00:00', '2026-01-05 00:00:00', '2026-01-05 06:00:00', 'None']
    """
    if not (found := _DATE.search(name)):
        return None
    hour = int(found["hour"] or found["only"] or 0)
    try:
        return pd.Timestamp(int(found["year"]), int(found["month"]), int(found["day"]), hour)
    except ValueError:
        return None
