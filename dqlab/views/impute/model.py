"""What the user has chosen and obtained in the tab, and the calls that its buttons stand for."""

import copy
import re
import warnings
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dqlab.common import display, errors
from dqlab.imputation.workspace import FILLABLE
from dqlab.table.labels import ColumnKey
from dqlab.views import applied, fields
from dqlab.views.impute.leaderboard import Leaderboard
from dqlab.views.scheduler import Worker

if TYPE_CHECKING:
    from dqlab.imputation.result import Imputation
    from dqlab.quality import DataQuality

_STRETCHES = 60


class ColumnChoice(NamedTuple):
    name: str
    missing: int
    is_fillable: bool


class FilledFrame(NamedTuple):
    result: "Imputation"
    methods: dict[ColumnKey, str]
    names: list[str]
    terms: dict[str, bool]
    revision: int
    notes: list[str]


class Gaps:
    """A column's gaps. `missing` counts cells, and `absent` the stamps that have no row."""

    def __init__(self, dq: "DataQuality", column: ColumnKey, name: str) -> None:
        pattern = dq.missing_pattern([column])
        self.column, self.name, self.figures = column, name, pattern.to_frame().iloc[0]
        self.missing, self.absent = int(self.figures["missing"]), int(self.figures["absent"])
        self.table, self.together = pattern.gaps, pattern.together
        self.stretches = dq.missing_map(bins=_STRETCHES).index.dropna() if len(self.table) else pd.Index([])


class ImputeViewModel:
    def __init__(self, dq: "DataQuality", worker: Worker) -> None:
        self.dq, self.worker = dq, worker
        self.online = self.add_rows = False
        self.budget = 30.0
        self.keys: tuple[ColumnKey, ...] = ()
        self.columns: dict[ColumnKey, ColumnChoice] = {}
        self.column: ColumnKey | None = None
        self.gaps: Gaps | None = None
        self.filled: FilledFrame | None = None
        self.revision: int | None = None
        self._leaderboard: Leaderboard | None = None

    @property
    def leaderboard(self) -> Leaderboard | None:
        """The latest comparison, if it is of the chosen column."""
        return (
            self._leaderboard
            if self._leaderboard is not None and self._leaderboard.column == self.column
            else None
        )

    @property
    def terms(self) -> dict[str, bool]:
        """The options that a comparison and its filling share."""
        return {"online": self.online, "add_rows": self.add_rows and bool(self.gaps and self.gaps.absent)}

    @property
    def has_work(self) -> bool:
        return self.gaps is not None and bool(self.gaps.missing or self.terms["add_rows"])

    @property
    def outdated(self) -> str:
        if (board := self.leaderboard) and board.revision != self.revision:
            return "The data or its settings have changed since this comparison."
        if board and board.terms != self.terms:
            return "This comparison was made with other options, and filling keeps to those."
        return ""

    @property
    def is_latest(self) -> bool:
        """Whether `explore().imputation` is what this tab filled."""
        return self.filled is not None and applied.LATEST.get(self.dq) is self.filled.result

    def column_choices(self) -> list[tuple[int, str]]:
        places = {key: at for at, key in enumerate(self.keys)}
        return [
            (places[key], f"{name} ({missing:,} missing)" if missing else name)
            for key, (name, missing, _) in self.columns.items()
        ]

    def read(self) -> None:
        """Takes in what `dq` holds now. It never compares."""
        dq, revision = self.dq, self.dq.revision
        if revision != self.revision:
            self.gaps, self.columns = None, _columns(dq) if dq.metric("rows") else {}
            self.revision, self.keys = revision, dq.columns
        if self.column not in self.columns:
            self.column = next(iter(self.columns), None)
        if self.column is not None and (self.gaps is None or self.gaps.column != self.column):
            self.gaps = None  # So that a failure leaves no other column's gaps.
            self.gaps = Gaps(dq, self.column, self.columns[self.column].name)

    def compare(self) -> None:
        if (column := self.column) is None or not self.has_work:
            return
        name, terms, revision = self.columns[column].name, self.terms, self.dq.revision
        # A copy is a snapshot, so the thread never reads a frame that a cell is editing.
        compare = partial(
            copy.copy(self.dq).compare_imputers,
            column,
            budget=self.budget,
            online=terms["online"],
            add_rows=terms["add_rows"],
        )

        def work(**pace: Any) -> Leaderboard:
            comparison = compare(**pace)
            if comparison.best is None and not comparison.is_complete:
                raise errors.Stopped("The comparison was cancelled before any method was verified.")
            return Leaderboard(comparison, column, terms, revision)

        self.worker.start(f"Comparing imputers on {name}", work, partial(setattr, self, "_leaderboard"))

    def fill(self) -> None:
        """Columns that were filled before, on the same terms, are filled again in the new frame."""
        if (board := self.leaderboard) is None or board.picked is None:
            return
        before = self.filled
        earlier = dict(zip(before.methods, before.names, strict=True)) if before else {}
        methods = before.methods if before and before.terms == board.terms else {}
        methods = {key: methods[key] for key in methods if key in self.columns} | {board.column: board.picked}
        names, revision = [self.columns[key].name for key in methods], self.dq.revision
        left_out = [name for key, name in earlier.items() if key not in methods]
        notes = (
            [f"Left out, as the options or columns differ: {display.listing(left_out)}."] if left_out else []
        )
        snapshot, budget = copy.copy(self.dq), self.budget

        def work(**pace: Any) -> "Imputation":
            # The tab shows the warning among the notes; from a thread it would land under some other cell.
            warnings.filterwarnings("ignore", category=UserWarning, module=re.escape(__name__))
            online, add_rows = board.terms["online"], board.terms["add_rows"]
            return snapshot.impute(method=methods, budget=budget, online=online, add_rows=add_rows, **pace)

        def keep(result: "Imputation") -> None:
            self.filled = FilledFrame(result, methods, names, board.terms, revision, [*notes, *result.notes])
            applied.LATEST[self.dq] = result

        self.worker.start(f"Filling {display.listing(names)}", work, keep)

    def discard(self) -> None:
        if self.is_latest:
            del applied.LATEST[self.dq]
        self.filled = None


def _columns(dq: "DataQuality") -> dict[ColumnKey, ColumnChoice]:
    """Those with gaps first; of these, the ones that can be filled, and then by what they lack."""
    profile, options = dq.profile(metrics=["kind", "missing_count"]), dq.options
    found = {}
    for key, name in fields.column_names(dq.columns).items():
        missing = profile.measure("missing_count", key).value
        is_fillable = profile.measure("kind", key).value in FILLABLE
        is_fillable = is_fillable and key.label not in (options.time, *options.by)
        found[key] = ColumnChoice(name, int(missing) if missing and missing > 0 else 0, is_fillable)
    order = sorted(found, key=lambda k: (not found[k].missing, not found[k].is_fillable, -found[k].missing))
    return {key: found[key] for key in order}
