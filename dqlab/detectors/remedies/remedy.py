"""A remedy as plain data, and the recipes that carry it out."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from dqlab.detectors.remedies import recipes, strays
from dqlab.detectors.remedies.merging import is_text, typed
from dqlab.detectors.remedies.working_frame import WorkingFrame

RECIPES: dict[str, Callable[..., pd.Series]] = {
    "trim": recipes.trim,
    "blank": recipes.blank,
    "clip": recipes.clip,
    "map": recipes.respell,
    "correct": recipes.correct,
    "parse_number": recipes.parse_number,
    "parse_date": recipes.parse_date,
    "blank_spikes": recipes.blank_spikes,
    "blank_flat": recipes.blank_flat,
}
_PARSES = ("parse_number", "parse_date")


class Call(NamedTuple):
    """A recipe, with its arguments after the column that it changes."""

    recipe: Callable[..., pd.Series]
    columns: Sequence[object]
    options: Mapping[str, object]


class Remedy(NamedTuple):
    """A change to the cells of one column. Its kind and arguments are those of a fix in a file."""

    kind: str
    column: Hashable
    arguments: Mapping[str, Any]

    def calls(self, read: Callable[[Hashable], object]) -> list[Call]:
        """In order. `read` turns a label into the column, or into code that stands for it."""
        options = {"listed" if name == "values" else name: value for name, value in self.arguments.items()}
        columns = [read(options.pop("by"))] if "by" in options else []
        if "time" in options:
            columns = [read(options.pop("time")), [read(label) for label in options.pop("groups", ())]]
        recipe = strays.correct_strays if options.pop("only_strays", False) else RECIPES[self.kind]
        # A parse takes the column's markers with it, so that it needs no other fix to leave no text.
        first = [Call(recipes.blank, [], {"listed": options.pop("missing")})] if "missing" in options else []
        return [*first, Call(recipe, columns, options)]

    def mended(self, frame: WorkingFrame) -> pd.Series:
        values = frame.columns[frame.key(self.column)]
        if self.kind not in _PARSES or not is_text(values):
            return self._applied(values, frame)
        # Both a cell's reading and the column's new dtype follow from the distinct values.
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        words = pd.Series(distinct)
        return typed(words, self._applied(words, frame)).take(codes).set_axis(values.index)

    def _applied(self, values: pd.Series, frame: WorkingFrame) -> pd.Series:
        with warnings.catch_warnings(action="ignore"):
            for recipe, columns, options in self.calls(frame.read):
                values = recipe(values, *columns, **options)
        return values
