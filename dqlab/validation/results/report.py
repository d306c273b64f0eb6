"""The result of a validation."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import TableLike
from dqlab.table.frames import as_pandas
from dqlab.validation.results import formats
from dqlab.validation.results.outcome import (
    FAILED,
    NOT_EVALUATED,
    NOTHING_JUDGED,
    PASSED,
    STATUSES,
    Outcome,
    deciding,
    has_passed,
)
from dqlab.validation.rule import WARNING, Rule

_SHOWN = 40
_COLUMNS = {
    "rule": str,
    "kind": str,
    "column": object,
    "severity": str,
    "status": str,
    "tested": int,
    "failing": int,
    "share": float,
    "observed": object,
    "message": str,
}
_SEGMENTS = ["rule", "start", "group", "tested", "failing", "observed", "broken"]


def subject_of(rule: Rule) -> Hashable:
    """A label, a tuple of several, or None for a rule of the whole table."""
    return rule.columns[0] if len(rule.columns) == 1 else rule.columns or None


def with_reasons(
    frame: pd.DataFrame, positions: np.ndarray, failing: Iterable[tuple[str, np.ndarray]]
) -> pd.DataFrame:
    """Adds a column to the rows at these positions, from each rule's name and failing positions."""
    reasons, name = np.full(len(positions), "", dtype=object), "reasons"
    for rule_name, rows in failing:
        own = np.isin(positions, rows)
        reasons[own] += np.where(reasons[own] == "", "", "; ").astype(object) + rule_name
    while name in frame.columns:
        name += "_"
    label = (name, *[""] * (frame.columns.nlevels - 1)) if frame.columns.nlevels > 1 else name
    frame.insert(frame.shape[1], label, pd.array(reasons, dtype=str))
    return frame


class Report(display.Result):
    """The result of a validation: a status for each rule, and the way to the rows that break it.

    Examples
    --------
    >>> report = dqlab.Suite(dqlab.rules.between("a", 0, 5)).validate(pd.DataFrame({"a": [1, 7]}))
    >>> report.passed
    False
    """

    def __init__(
        self, outcomes: Sequence[Outcome], rows: int, pick: Callable[[np.ndarray], TableLike]
    ) -> None:
        self._outcomes, self._rows, self._pick = list(outcomes), rows, pick
        self._unchecked: tuple[str, ...] = ()

    @property
    def unchecked(self) -> tuple[str, ...]:
        """What a contract demands and dqlab cannot check. It has no say in `passed`."""
        return self._unchecked

    @property
    def passed(self) -> bool:
        """No rule failed or had an error, and some data was judged. Warnings do not count."""
        return has_passed(self._deciding)

    @property
    def judged_nothing(self) -> bool:
        """Whether no rule had any values to judge, as in an empty load. Such a report has not passed."""
        return self._deciding == {NOT_EVALUATED}

    @property
    def _deciding(self) -> set[str]:
        return deciding((outcome.rule.kind, outcome.status) for outcome in self._outcomes)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """In the order of `to_frame()`. A schema rule comes first if others lack their columns."""
        return tuple(outcome.rule for outcome in self._outcomes)

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, with its `status`, its `tested` and `failing` rows and a `message`.

        Examples
        --------
        >>> report = dqlab.Suite(dqlab.rules.between("a", 0, 5)).validate(pd.DataFrame({"a": [1, 7]}))
        >>> report.to_frame()[["status", "tested", "failing"]]
           status  tested  failing
        0  failed       2        1
        """
        rows = [outcome.to_row() for outcome in self._outcomes]
        shown = [
            {**row, "column": subject_of(rule), "message": display.printable(row["message"])}
            for row, rule in zip(rows, self.rules, strict=True)
        ]
        return pd.DataFrame(
            {name: pd.Series([row[name] for row in shown], dtype=dtype) for name, dtype in _COLUMNS.items()}
        )

    def to_json(self) -> str:
        """The verdict and an entry per rule, as strict JSON. It holds no rows.

        Examples
        --------
        >>> report = dqlab.Suite(dqlab.rules.between("a", 0, 5)).validate(pd.DataFrame({"a": [1, 7]}))
        >>> '"passed": false' in report.to_json()
        True
        """
        return formats.to_json(self._outcomes, self._rows, self.passed, self._unchecked)

    def to_junit(self) -> str:
        """JUnit XML with a test per rule, for a CI server.

        Examples
        --------
        >>> report = dqlab.Suite(dqlab.rules.between("a", 0, 5)).validate(pd.DataFrame({"a": [1, 7]}))
        >>> 'failures="1"' in report.to_junit()
        True
        """
        return formats.to_junit(self._outcomes, self._unchecked)

    def segments(self) -> pd.DataFrame:
        """The windows and groups that have failures. One is `broken` if it has more than are tolerated.

        Examples
        --------
        >>> suite = dqlab.Suite(dqlab.rules.not_null("a", by="shop"))
        >>> frame = pd.DataFrame({"shop": ["north", "south"], "a": [1, None]})
        >>> suite.validate(frame).segments()["group"].tolist()
        ['south']
        """
        rows = [
            (outcome.rule.name, *row)
            for outcome in self._outcomes
            for row in zip(*outcome.segments.values(), strict=True)
        ]
        return pd.DataFrame(rows, columns=_SEGMENTS)

    def failing_rows(self, rule: Rule | None = None, *, limit: int | None = None) -> pd.DataFrame:
        """The rows that break a rule, or any rule, with their own index and a column of `reasons`.

        Parameters
        ----------
        rule
            One of the report's `rules`. Without it, all count.
        limit
            The most rows to give.

        Examples
        --------
        >>> report = dqlab.Suite(dqlab.rules.between("a", 0, 5)).validate(pd.DataFrame({"a": [1, 7]}))
        >>> report.failing_rows()
           a                    reasons
        1  7  a must be between 0 and 5
        """
        if rule is not None and rule not in self.rules:
            raise errors.UnknownName(f"This report has no rule {rule!r}. Pick one from report.rules.")
        return self._failing(self._with_rows([o for o in self._outcomes if rule in (None, o.rule)]), limit)

    def split(self, *, warnings: bool = False) -> tuple[TableLike, TableLike]:
        """The good rows and the bad, each of the data's own type. A row is bad even if its rule tolerates it.

        Parameters
        ----------
        warnings
            Whether a row that breaks only rules of the severity "warning" is bad too.

        Examples
        --------
        >>> report = dqlab.Suite(dqlab.rules.between("a", 0, 5)).validate(pd.DataFrame({"a": [1, 7]}))
        >>> good, bad = report.split()
        >>> good["a"].tolist(), bad["a"].tolist()
        ([1], [7])
        """
        is_bad = self._marked(self._counted(warnings))
        return self._pick(np.flatnonzero(~is_bad)), self._pick(np.flatnonzero(is_bad))

    def raise_for_failure(self) -> None:
        """Raise a `dqlab.Error` unless the report passed. The error has it as `.report`.

        Examples
        --------
        >>> dqlab.Suite(dqlab.rules.not_null("a")).validate(pd.DataFrame({"a": [1]})).raise_for_failure()
        """
        if not self.passed:
            failure = errors.ValidationFailed(repr(self))
            failure.report = self
            raise failure

    def _failing(self, chosen: Sequence[Outcome], limit: int | None) -> pd.DataFrame:
        positions = np.flatnonzero(self._marked(chosen))[:limit]
        frame = as_pandas(self._pick(positions), positions)
        return with_reasons(frame, positions, ((o.rule.name, o.rows) for o in chosen if o.rows is not None))

    def _counted(self, warnings: bool) -> list[Outcome]:
        return [o for o in self._outcomes if warnings or o.rule.severity != WARNING]

    def _with_rows(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [o for o in outcomes if o.rows is not None and len(o.rows)]

    def _marked(self, outcomes: Sequence[Outcome]) -> np.ndarray:
        marked = np.zeros(self._rows, dtype=bool)
        for outcome in outcomes:
            if outcome.rows is not None:
                marked[outcome.rows] = True
        return marked

    def _heading(self) -> str:
        if not self._outcomes:
            return "There are no rules to check."
        counts = Counter(outcome.status for outcome in self._outcomes)
        tally = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
        size = f"{display.count(len(self._outcomes), 'rule')} on {display.count(self._rows, 'row')}"
        return f"{'Passed' if self.passed else 'Not passed'}: {size} ({tally})"

    def _noteworthy(self) -> list[Outcome]:
        """Worst first. In a long report, the rules that held everywhere are only counted."""
        found = [o for o in self._outcomes if len(self._outcomes) <= 10 or o.status != PASSED or o.failing]
        return sorted(found, key=lambda outcome: STATUSES.index(outcome.status))

    def _table(self) -> pd.DataFrame:
        rows = [(o.status, o.rule.name, o.message) for o in self._noteworthy()[:_SHOWN]]
        return pd.DataFrame(rows, columns=["status", "rule", "message"]).map(display.printable)

    def _notes(self) -> list[str]:
        more = len(self._noteworthy()) - _SHOWN
        notes = [f"And {more:,} more; .to_frame() has all."] if more > 0 else []
        notes += [f"Not checked: {one}" for one in self._unchecked]
        return [*notes, NOTHING_JUDGED] if self.judged_nothing else notes

    def __repr__(self) -> str:
        lines = [
            f"{status:<15}{rule}\n{'':<15}{message}" for status, rule, message in self._table().to_numpy()
        ]
        return "\n".join([self._heading(), *lines, *self._notes()])


def with_unchecked(report: Report, demands: Sequence[str]) -> Report:
    report._unchecked = tuple(demands)
    return report


def outcomes_in(report: Report) -> list[Outcome]:
    return list(report._outcomes)


def exit_status(report: Report) -> int:
    """0 passed, 1 failed, or 2 could not be judged."""
    return 0 if report.passed else 1 if FAILED in report._deciding else 2


def sampled_rows(report: Report, positions: Sequence[int]) -> pd.DataFrame:
    """The rows at these ascending positions, which are their index."""
    wanted = np.array(positions, dtype=np.int64)
    return as_pandas(report._pick(wanted), wanted).set_axis(wanted)
