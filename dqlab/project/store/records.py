"""What goes into the store and comes out of it, as plain records. Times are in UTC."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import pandas as pd

from dqlab.common.types import Json

LoadStatus: TypeAlias = Literal["error", "failed", "missing", "approved", "unguarded", "passed", "replaced"]
# Worst first. A load with one of these awaits a correction or an approval.
OPEN: tuple[LoadStatus, ...] = ("error", "failed", "missing")
# Such a load is part of its table, so its keys are taken.
ACCEPTED: tuple[LoadStatus, ...] = ("approved", "unguarded", "passed")


class ProjectRun(NamedTuple):
    """`time` is the run's clock. One that is going on, or was killed, has no `exit_status`."""

    id: int
    time: pd.Timestamp
    origin: str
    exit_status: int | None


class SourceVersion(NamedTuple):
    """A source as it was last seen. The `signature`, such as a size and a time, needs no reading of it."""

    signature: str
    digest: str


class StoredSample(NamedTuple):
    """A few failing rows as text, with None for a missing cell, and their first offending `values`.

    A database's rows have no lasting positions. The columns of their `key` name them, if there is one.
    """

    columns: Sequence[str]
    positions: Sequence[int]
    rows: Sequence[Sequence[str | None]]
    values: Sequence[str]
    key: Sequence[str] | None = None

    def row_keys(self) -> list[dict[str, str | None]]:
        key = {name: self.columns.index(name) for name in self.key or ()}
        return [{name: row[at] for name, at in key.items()} for row in self.rows if key]


class CheckResult(NamedTuple):
    """A rule's result row, with its fingerprint and the band from `low` to `high` for `observed`."""

    fingerprint: str
    rule: str
    kind: str
    columns: Sequence[Json]
    severity: str
    status: str
    tested: int
    failing: int
    observed: Json
    message: str
    low: Json = None
    high: Json = None
    sample: StoredSample | None = None


@dataclass(frozen=True, kw_only=True)
class NewLoad:
    """A batch and its verdict. `message` says what no rule does, such as why it could not be read.

    `digest` is of the source's bytes, and `content` of its rows, whatever their format.
    """

    batch: str
    status: LoadStatus
    night: dt.date
    rows: int = 0
    source: str = ""
    signature: str = ""
    digest: str = ""
    content: str = ""
    message: str = ""
    details: Mapping[str, Json] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Load(NewLoad):
    """`verdict` is the status that it was saved with, and `status` follows approvals and replacements."""

    id: int
    table: str
    run: int
    time: pd.Timestamp
    verdict: LoadStatus


class Backlog(NamedTuple):
    """A table's open loads: how many, since which night, and the newest of the worst with a broken rule."""

    loads: int
    since: dt.date
    load: Load
    result: CheckResult | None
