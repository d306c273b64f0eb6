"""The result of `impute`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.errors import naming_option
from dqlab.common.types import Columns, TableLike
from dqlab.imputation import choosing, filling, scores
from dqlab.imputation.case import ImputeOptions
from dqlab.imputation.filling import Fill, FittedImputer, Ranges
from dqlab.imputation.frame_writer import FrameWriter
from dqlab.imputation.index_levels import level_of
from dqlab.imputation.methods import Methods, MethodsByColumn, as_method
from dqlab.imputation.time_budget import TimeBudget
from dqlab.imputation.workspace import Workspace
from dqlab.metrics.reports import label_index
from dqlab.metrics.table import labels_of
from dqlab.state.state import State
from dqlab.summaries.windows import Width
from dqlab.table.frames import to_table
from dqlab.table.labels import ColumnKey
from dqlab.table.rewriting import Original, decimals_of
from dqlab.table.schema import Schema
from dqlab.table.table import Table, stack
from dqlab.validation.accepted.rulebook import book_of
from dqlab.validation.code import literal
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.rule import Rule

_FIGURES = ("rmse", "mae", "accuracy", "margin")


@dataclass(frozen=True, eq=False)
class ImputationPlan:
    """What is needed to fill later batches alike."""

    choices: Sequence[FittedImputer]
    options: ImputeOptions
    rules: Sequence[Rule]


def impute(
    state: State,
    columns: Columns | None,
    method: Methods | MethodsByColumn,
    options: ImputeOptions,
    timer: TimeBudget,
) -> "Imputation":
    space = Workspace.of(state, exclude=options.exclude)
    space.keep_timeless()
    if options.add_rows and space.arrangement.layout.time is None:
        raise errors.BadValue("add_rows needs a time column. Name one with dq.configure(time=...).")
    if options.add_rows and not space.arrangement.clock.is_regular:
        space.notes.append("No rows were added, as the stamps keep no regular step with one row for each.")
    plan = ImputationPlan(
        choosing.choose(state, space, columns, method, options, timer), options, book_of(state).accepted
    )
    return Imputation(plan, space, state.schema, space.parts)


class Imputation(display.Result):
    """A table with its missing values filled, from `impute`.

    Attributes
    ----------
    data
        The new frame, of the kind that the rows came in. Observed values are unchanged.
    filled, added
        Masks of the cells that were filled, and of the rows that are new.
    notes
        What stays missing and why, and what to know before trusting the values.
    """

    def __init__(self, plan: ImputationPlan, space: Workspace, schema: Schema, own: Sequence[Table]) -> None:
        """The last rows of the workspace are its `own`. Any before them are context."""
        self._plan, self._space, self._schema = plan, space, schema
        original, table, rows = Original.of(own), stack(own), space.arrangement.rows
        first, self._keys = space.table.length - table.length, table.keys
        # An absent stamp belongs with the row that follows it.
        following = np.minimum.accumulate(np.where(rows >= 0, np.arange(len(rows)), len(rows) - 1)[::-1])[
            ::-1
        ]
        is_new = rows[following] >= first
        self._writer = FrameWriter(
            space, original, first, np.flatnonzero(is_new & (rows < 0) & plan.options.add_rows)
        )
        ranges = Ranges(plan.rules, ValidationContext(space.table, schema))
        columns = {key: original.frame.iloc[:, at] for at, key in enumerate(table.keys)}
        self._fills = [
            filling.estimate(choice, space, is_new, plan.options, ranges, decimals_of(columns[choice.key]))
            if choice.key in columns
            else Fill(choice, notes=[f"The batch has no column {choice.key}."])
            for choice in plan.choices
        ]
        frame = self._written([fill.values for fill in self._fills])
        mask = np.zeros(frame.shape, dtype=bool)
        for fill in self._fills:
            if len(fill.places):
                at, positions = self._keys.index(fill.choice.key), self._writer.positions(fill.places)
                mask[positions, at] = frame.iloc[positions, at].notna()
                if lost := len(positions) - int(mask[:, at].sum()):
                    fill.notes.append(
                        f"{fill.choice.key} stays missing in {display.count(lost, 'row')}, as its dtype "
                        "lacks the estimated category. Add that with .cat.add_categories()."
                    )
        self.data = original.like(frame)
        self.filled = pd.DataFrame(mask, frame.index, frame.columns)
        self.added = pd.Series(self._writer.is_added, frame.index, name="added")
        self._counts = dict(
            zip(self._keys, zip(mask.sum(axis=0), frame.isna().sum(), strict=True), strict=True)
        )
        self.notes = tuple(dict.fromkeys(self._all_notes(len(rows[rows >= first]) < table.length)))

    def _written(self, values: Sequence[np.ndarray]) -> pd.DataFrame:
        pairs = [(fill, own) for fill, own in zip(self._fills, values, strict=True) if len(own)]
        new = {
            fill.choice.key: (fill.places, self._space.decoded(fill.choice.key, own)) for fill, own in pairs
        }
        return self._writer.written(self._keys, new)

    def _all_notes(self, has_timeless: bool) -> list[str]:
        notes = [*self._space.notes, *(note for fill in self._fills for note in _notes_of(fill))]
        if ahead := [str(fill.choice.key) for fill in self._fills if _uses_future(fill) and _has_order(fill)]:
            fact = f"Later rows were used to fill {display.listing(ahead, 6)}. "
            notes.append(naming_option(fact, "online=True", " avoids that."))
        if has_timeless:
            notes.append("Rows with no time are not filled.")
        return notes if self._fills else [*notes, "No value is missing."]

    @property
    def quality(self) -> pd.DataFrame:
        """A row per column: the method, its verified error, and the cells `filled` and still `missing`."""
        rows = []
        for fill in self._fills:
            choice, (filled, missing) = fill.choice, self._counts.get(fill.choice.key, (0, 0))
            rows.append(
                {
                    "method": choice.imputer and str(choice.imputer),
                    "filled": int(filled),
                    "missing": int(missing),
                }
                | {name: choice.figures.get(name, np.nan) for name in _FIGURES}
                | {
                    "rounds": len(choice.attempts),
                    "uses_future": _uses_future(fill),
                    "note": " ".join(_notes_of(fill)),
                }
            )
        names = ["method", "filled", "missing", *_FIGURES, "rounds", "uses_future", "note"]
        return pd.DataFrame(rows, columns=names).set_axis(
            label_index(tuple(f.choice.key for f in self._fills))
        )

    def to_frame(self) -> pd.DataFrame:
        """Give `quality`."""
        return self.quality

    def intervals(self, level: float = 0.9) -> pd.DataFrame:
        """Give a prediction interval for each filled number, from the errors in test gaps of like length.

        Parameters
        ----------
        level
            The share of the true values that the intervals should hold.

        Returns
        -------
        pandas.DataFrame
            The `row` by position, the `column`, the `value`, and the bounds `low` and `high`.

        Examples
        --------
        >>> rising = pd.DataFrame({"temp": [*range(50), None, *range(51, 100)]})
        >>> rising.dq.impute(method="linear").intervals(0.8)[["row", "value"]].to_numpy().tolist()
        [[50.0, 50.0]]
        """
        level = arguments.share(level, "level", zero=False, one=False)
        found = []
        for fill in self._fills:
            key, attempts = fill.choice.key, fill.choice.attempts
            if fill.task is not None and not fill.task.classes and len(fill.places):
                reach = scores.half_widths(attempts, fill.lengths, level) if attempts else np.nan
                ends = {"value": 0, "low": -reach, "high": reach}
                columns = {
                    n: self._space.decoded(key, np.clip(fill.values + d, fill.low, fill.high))
                    for n, d in ends.items()
                }
                places = {
                    "row": self._writer.positions(fill.places),
                    "column": labels_of([key] * len(fill.places)),
                }
                found.append(pd.DataFrame(places | columns).sort_values("row"))
        return (
            pd.concat(found, ignore_index=True)
            if found
            else pd.DataFrame(columns=["row", "column", "value", "low", "high"])
        )

    def draws(self) -> list[pd.DataFrame]:
        """Give a filled frame for each draw of the method "chained", for multiple imputation.

        Examples
        --------
        >>> sales = pd.DataFrame({"net": [*range(20), None, *range(21, 40)], "gross": range(0, 80, 2)})
        >>> len(sales.dq.impute(method="chained(draws=3)").draws())
        3
        """
        drawn = [
            np.clip(draws(fill.task)[:, fill.places], fill.low, fill.high)
            if len(fill.places) and (draws := getattr(fill.choice.filler, "draws", None))
            else None
            for fill in self._fills
        ]
        if not (count := min((len(own) for own in drawn if own is not None), default=0)):
            raise errors.BadValue("Only the method 'chained' has draws, and it filled nothing here.")
        return [
            self._writer.original.like(
                self._written(
                    [f.values if own is None else own[at] for f, own in zip(self._fills, drawn, strict=True)]
                )
            )
            for at in range(count)
        ]

    def apply(self, batch: TableLike) -> "Imputation":
        """Fill a later batch with the same fitted methods.

        Parameters
        ----------
        batch
            A table with the same columns. The rows seen so far are its context.

        Examples
        --------
        >>> result = pd.DataFrame({"temp": [1, None, 3]}).dq.impute(method="last")
        >>> result.apply(pd.DataFrame({"temp": [None, 5]})).data["temp"].tolist()
        [3.0, 5.0]
        """
        table, schema = to_table(batch)
        self._schema.check_accepts(schema, "the batch")
        placing = [key for key in self._space.arrangement.layout.columns if level_of(key) is None]
        if table.length and (lacking := [key for key in placing if key not in schema.types]):
            raise errors.UnknownName(
                f"The batch lacks {lacking[0]}, which places its rows in time or in groups."
            )
        space = self._space.extended(table)
        return Imputation(self._plan, space, self._schema.merge(schema), [table])

    @property
    def code(self) -> str:
        """Python that gives the same values again, from the same `dq`."""
        options, chosen = self._plan.options, [c for c in self._plan.choices if c.imputer]
        entries = ", ".join(f"{literal(_label(c.key))}: {_spelled(c)}" for c in chosen)
        limit = str(options.max_gap) if isinstance(options.max_gap, Width) else options.max_gap
        keywords = {
            "seed": options.seed,
            "online": options.online,
            "max_gap": limit,
            "add_rows": options.add_rows,
            "by_meaning": options.by_meaning,
        }
        given = "".join(f", {name}={literal(v)}" for name, v in keywords.items() if v or name == "seed")
        if options.exclude:
            given += f", exclude={literal([_label(key) for key in options.exclude])}"
        return f"result = dq.impute({f'method={{{entries}}}' if chosen else '[]'}{given})"

    def _heading(self) -> str:
        added = f" and added {display.count(int(self.added.sum()), 'row')}" if self.added.any() else ""
        return f"Filled {display.count(int(self.filled.to_numpy().sum()), 'value')}{added}"

    def _table(self) -> pd.DataFrame:
        frame = (
            self.quality.reset_index(drop=True)
            .drop(columns=["note", "uses_future"])
            .dropna(axis=1, how="all")
        )
        frame.insert(0, "column", [str(fill.choice.key) for fill in self._fills])
        return frame.map(display.cell)

    def _notes(self) -> list[str]:
        return list(self.notes)


def _notes_of(fill: Fill) -> list[str]:
    return list(dict.fromkeys([*fill.unfilled, *fill.choice.notes, *fill.notes]))


def _uses_future(fill: Fill) -> bool:
    return bool(len(fill.places)) and fill.choice.imputer is not None and not fill.choice.imputer.online


def _has_order(fill: Fill) -> bool:
    return fill.task is not None and (fill.task.is_ordered or bool(fill.task.step))


def _label(key: ColumnKey) -> Hashable:
    return key if key.occurrence else key.label


def _spelled(choice: FittedImputer) -> str:
    imputer = choice.imputer
    assert imputer is not None
    method = as_method(imputer)
    return repr(method) if hasattr(method, "transform") else literal(method)
