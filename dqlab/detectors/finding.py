"""A finding, and the ranked list of them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.summaries.request import Columns
from dqlab.table.labels import ColumnKey

ERROR, WARNING, INFO = SEVERITIES = ("error", "warning", "info")
# The one ranking, by harm. Within a severity and a tier, the finding on more rows comes first.
_TIERS = (
    # Data that was lost.
    ("unreadable", "unparsed_values", "skipped_content", "skipped_rows"),
    # A few of these move a sum or a mean far.
    ("extreme_values", "wrong_unit", "out_of_bounds", "spikes", "infinite_values"),
    ("wrong_century", "wrong_sign", "implausible_zeros", "default_value", "default_point"),
    # Wrong values that pass for right ones.
    ("disguised_missing", "stray_times", "unparseable_times", "duplicate_keys", "mixed_types", "flat_runs"),
    ("broken_arithmetic", "end_before_start", "implausible_rate", "contradicted_flag", "conflicting_sources"),
    ("lost_zeros", "spreadsheet_damage", "odd_values"),
    ("broken_dependency", "numbers_with_units", "mixed_dates"),
    # Rows that are counted twice, or not at all.
    ("duplicate_rows", "duplicate_times", "absent_times", "future_times", "empty_rows", "near_key"),
    # Text that splits a group, or fails to join.
    ("numbers_as_text", "garbled_text", "escaped_text", "appended_text"),
    # These do harm by their number, so a padded cell comes after a column that is a quarter missing.
    ("near_spellings", "spellings", "absent_column", "empty_column", "missing_values", "non_answers"),
    # What shows at once to whoever uses the column.
    ("repeated_label", "duplicate_columns", "dates_as_text", "several_series", "unordered_times"),
    ("zero_for_a_category", "padded_column", "near_constant", "constant"),
)
KINDS = tuple(kind for tier in _TIERS for kind in tier)
_RANKS = {kind: at for at, tier in enumerate(_TIERS) for kind in tier}
# A kind that is not listed ranks with the other wrong values, so a new detector needs no entry.
_UNLISTED = _RANKS["broken_dependency"]
_NAME_END = 32


class Expectation(NamedTuple):
    """A rule as plain data: the name of a function in `dqlab.rules`, and its keywords."""

    rule: str
    arguments: Mapping[str, object]


class FlaggedCells(NamedTuple):
    """Of one column: positions, the values there, and what they should be or else None."""

    column: ColumnKey
    rows: np.ndarray
    values: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True)
class Finding:
    """One thing that looks wrong in a column, or in the whole table.

    Attributes
    ----------
    severity
        "error", "warning" or "info".
    column
        The column's key, whose `label` is its name. None for the whole table.
    kind
        What was found, such as "extreme_values".
    message
        A sentence that says it, with examples.
    rows
        How many rows it is about.
    cells
        The cells that it points at, if the rows were searched.
    placeholders
        The values that stand for a missing one, as stored.
    valid_range, side
        Of extremes: the range of the other values, as stored, and the side that they lie on: "high" or "low".
    expected_kind
        Of a few cells that keep text from being read as numbers or dates: the kind of the others.
    expectation
        The rule that the other values keep, if there is one.
    wrong_values, corrections
        Values that are wrong wherever they stand, as stored, and for each what it should be or else None.
    question
        What only you can tell, if it may be no fault.
    parts
        If it sums up one fact in several columns, the finding on each. `column` is then that of the first.
    """

    severity: str
    column: ColumnKey | None
    kind: str
    message: str
    rows: int
    cells: tuple[FlaggedCells, ...] = ()
    placeholders: tuple[str | float, ...] = ()
    valid_range: tuple[float, ...] = ()
    side: str = ""
    expected_kind: str = ""
    expectation: Expectation | None = None
    wrong_values: tuple[Hashable, ...] = ()
    corrections: tuple[object, ...] = ()
    question: str = ""
    parts: tuple["Finding", ...] = ()

    def marks(self, values: np.ndarray) -> np.ndarray:
        """Tell which values it calls wrong.

        Parameters
        ----------
        values
            Numbers of its column, as stored.
        """
        is_wrong = np.isin(values, self.placeholders) | np.isin(values, np.array(self.wrong_values))
        if self.valid_range:
            is_wrong |= (values < self.valid_range[0]) | (values > self.valid_range[1])
        return is_wrong


def rank(found: Finding) -> tuple[int, int, int]:
    return SEVERITIES.index(found.severity), _RANKS.get(found.kind, _UNLISTED), -found.rows


class Findings(display.Result):
    """What looks wrong in a table, worst first, from `dq.findings()`. Iterating gives each `Finding`.

    Attributes
    ----------
    skipped
        Which checks could not be made, and why.

    Examples
    --------
    >>> import dqlab
    >>> cities = pd.DataFrame({"city": ["Boston", "Boston", "BOSTON", "Reno"]})
    >>> findings = dqlab.DataQuality(cities).findings()
    >>> [finding.kind for finding in findings]
    ['spellings']
    >>> findings.cells()[["row", "value", "expected"]].to_numpy().tolist()
    [[2, 'BOSTON', 'Boston']]
    """

    def __init__(self, found: Iterable[Finding], skipped: Iterable[str], keys: Columns) -> None:
        self._found = sorted(found, key=rank)
        self._keys = keys
        self.skipped = tuple(skipped)

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found)

    def by_column(self) -> "Findings":
        """The same findings, with each that sums up several columns given for every one of them.

        Examples
        --------
        >>> sizes = pd.DataFrame({"id": [1, 2, 3], "width": [4, 7, None], "height": [9, 5, None]})
        >>> findings = sizes.dq.findings()
        >>> len(findings), findings.by_column().to_frame()["column"].tolist()
        (1, ['width', 'height'])
        """
        return Findings((part for one in self for part in one.parts or (one,)), self.skipped, self._keys)

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding: `severity`, `column`, `kind`, `message`, `rows` and `position`.

        `column` is a label and `position` its place. Both are missing for a finding on the whole table.
        """
        found, position = self._found, {key: at for at, key in enumerate(self._keys)}
        return pd.DataFrame(
            {
                "severity": pd.Series([f.severity for f in found], dtype=str),
                "column": pd.Series([f.column and f.column.label for f in found], dtype=object),
                "kind": pd.Series([f.kind for f in found], dtype=str),
                "message": pd.Series([display.printable(f.message) for f in found], dtype=str),
                "rows": pd.Series([f.rows for f in found], dtype=int),
                "position": pd.Series([f.column and position[f.column] for f in found], dtype="Int64"),
            }
        )

    def cells(self) -> pd.DataFrame:
        """A row for each cell that a finding points at, with its `value` and the `expected` one.

        `finding` is a row of `to_frame()`, and `row` a position in the table.
        """
        parts = [(at, found.kind, own) for at, found in enumerate(self._found) for own in found.cells]
        sizes, none = [len(own.rows) for *_, own in parts], np.zeros(0, dtype=object)
        labels = pd.Series([own.column.label for *_, own in parts], dtype=object)
        named = pd.Series([kind for _, kind, _ in parts], dtype=str)
        return pd.DataFrame(
            {
                "finding": np.repeat([at for at, *_ in parts], sizes).astype(int),
                "kind": named.repeat(sizes).reset_index(drop=True),
                "row": np.concatenate([np.zeros(0, int), *(own.rows for *_, own in parts)]).astype(int),
                "column": labels.repeat(sizes).reset_index(drop=True),
                "value": pd.Series(np.concatenate([none, *(own.values for *_, own in parts)]), dtype=object),
                "expected": pd.Series(
                    np.concatenate([none, *(own.expected for *_, own in parts)]), dtype=object
                ),
            }
        )

    def __repr__(self) -> str:
        lines = [f"{found.severity:<8}{found.message}" for found in self._found]
        return "\n".join(map(display.printable, [self._heading(), *lines, *self._notes()]))

    def _heading(self) -> str:
        return display.count(len(self), "finding") if self._found else "No findings"

    def _table(self) -> pd.DataFrame:
        return self.to_frame()[["severity", "message"]]

    def _notes(self) -> list[str]:
        return list(self.skipped)


def share_of(rows: int, total: int, noun: str = "row") -> str:
    return f"{display.count(rows, noun)} ({display.percent(rows / total)})"


def subject(key: ColumnKey) -> str:
    """For the start of a sentence."""
    return str(key) if str(key).strip() else "The column with no name"


def short_name(key: ColumnKey | None) -> str:
    """For a list. The labels of a questionnaire are long sentences, which differ at either end."""
    name = str(key)
    if len(name) > 2 * _NAME_END:
        start, end = name[:_NAME_END].rsplit(" ", 1)[0], name[-_NAME_END:].split(" ", 1)[-1]
        return f'"{start} … {end}"'
    return f'"{name}"' if "?" in name or ", " in name else name


def names(keys: Iterable[ColumnKey | None], most: int = 3) -> str:
    return display.listing(list(map(short_name, keys)), most)


def examples(counted: Iterable[tuple[object, int]]) -> str:
    """Values, each with its count if it is repeated."""
    return display.listing([display.quoted(v) + (f" ({n:,} times)" if n > 1 else "") for v, n in counted])
