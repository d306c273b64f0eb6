"""How each rule is checked in a database, and with which SQL."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from dqlab.common import display
from dqlab.validation.rule import Rule

SQL, SUMMARIES, STREAMED, GATHERED, NOT_RUN = "sql", "summaries", "streamed", "gathered", "not run"


class PlanStep(NamedTuple):
    """`reason` says why the `method` is not SQL."""

    method: str
    sql: str = ""
    reason: str = ""


class Plan(display.Result):
    """How each rule is checked in a database. `Suite.plan` makes one, and a report has one as `.plan`.

    Examples
    --------
    >>> import duckdb
    >>> numbers = dqlab.connect(duckdb.connect()).query("select range as n from range(5)")
    >>> "COUNT(*)" in dqlab.Suite(dqlab.rules.not_null("n")).validate(numbers).plan.sql
    True
    """

    def __init__(self, steps: Mapping[Rule, PlanStep]) -> None:
        self._steps = dict(steps)

    @property
    def queries(self) -> list[str]:
        """The queries, each once. Those for the summaries of columns are not among them."""
        return list(dict.fromkeys(step.sql for step in self._steps.values() if step.sql))

    @property
    def sql(self) -> str:
        """The `queries` as one script."""
        return "\n\n".join(f"{query};" for query in self.queries)

    def to_frame(self) -> pd.DataFrame:
        """A row for each `rule`, with its `method`, its `sql`, and the `reason` for any other method.

        Examples
        --------
        >>> import duckdb
        >>> numbers = dqlab.connect(duckdb.connect()).query("select range as n from range(5)")
        >>> dqlab.Suite(dqlab.rules.increasing("n")).plan(numbers).to_frame()["method"].tolist()
        ['streamed']
        """
        rows = [(rule.name, *step) for rule, step in self._steps.items()]
        return pd.DataFrame(rows, columns=["rule", *PlanStep._fields], dtype=str)

    def _heading(self) -> str:
        methods = Counter(step.method for step in self._steps.values())
        tally = ", ".join(f"{method}: {count:,}" for method, count in methods.items())
        return f"{display.count(len(self._steps), 'rule')} ({tally})" if methods else "There are no rules."

    def _table(self) -> pd.DataFrame:
        return self.to_frame().drop(columns="sql").map(display.printable)

    def _notes(self) -> list[str]:
        return [".sql has the queries."] if self.queries else []
