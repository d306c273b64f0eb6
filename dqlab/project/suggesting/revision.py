"""The changes that `suggest` proposes for a project's rule files."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from dqlab.common import display
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.rule_files.updates import RuleFile

ADD, LOOSEN, TIGHTEN, DROP = "add", "loosen", "tighten", "drop"
_REPLACING = (LOOSEN, TIGHTEN)


class RuleChange(NamedTuple):
    """`old` is the rule of the file that it replaces or drops."""

    action: str
    rule: Rule
    why: str
    old: Rule | None = None


class TableRevision(NamedTuple):
    """`is_named` if the config has the `path` of its rule file already."""

    table: str
    path: str
    file: RuleFile
    changes: Sequence[RuleChange]
    is_named: bool


class RuleRevision(display.Result):
    """The rules that `Project.suggest` would add, loosen or drop. Nothing changes until `write` is called.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("dqlab.yaml").write_text("{version: 1, tables: {shops: shops.csv}}")
    >>> _ = Path("shops.csv").write_text("id\\n1\\n2\\n3\\n")
    >>> project = dqlab.Project.load()
    >>> _ = project.check()
    >>> len(project.suggest())
    1
    """

    def __init__(
        self,
        tables: Sequence[TableRevision],
        notes: list[str],
        name_rule_files: Callable[[Mapping[str, str]], None],
    ) -> None:
        self._tables, self._name_rule_files = tables, name_rule_files
        self._remarks, self._is_written = notes, False

    @property
    def notes(self) -> list[str]:
        """The tables that were left alone and why, and your own rules that an accepted load breaks."""
        return list(self._remarks)

    def to_frame(self) -> pd.DataFrame:
        """A row for each change: the `table`, the `change`, the `rule`, what it `was`, and `why`."""
        rows = [
            (
                table.table,
                one.action,
                _worded(one.rule),
                _worded(one.old) if one.action in _REPLACING else "",
                one.why,
            )
            for table in self._tables
            for one in table.changes
        ]
        return pd.DataFrame(rows, columns=["table", "change", "rule", "was", "why"])

    def write(self) -> None:
        """Make the changes. Your edits, comments and order stay. A file that has changed since is refused."""
        if self._is_written:
            return
        for table in self._tables:
            table.file.revise(
                {one.old: None if one.action == DROP else one.rule for one in table.changes if one.old},
                [one.rule for one in table.changes if one.action == ADD],
            )
        if unnamed := {table.table: table.path for table in self._tables if not table.is_named}:
            self._name_rule_files(unnamed)
        self._is_written = True

    def __len__(self) -> int:
        return sum(len(table.changes) for table in self._tables)

    def _heading(self) -> str:
        counts = Counter(one.action for table in self._tables for one in table.changes)
        if not counts:
            return "Nothing to add, loosen or drop."
        words = {ADD: "added", LOOSEN: "loosened", TIGHTEN: "tightened", DROP: "dropped"}
        each = [
            f"{counts[one]} {word if self._is_written else f'to {one}'}"
            for one, word in words.items()
            if counts[one]
        ]
        rules, tables = display.count(len(self), "rule"), display.count(len(self._tables), "table")
        return f"{rules} in {tables}: {', '.join(each)}"

    def _table(self) -> pd.DataFrame:
        return self.to_frame()

    def _notes(self) -> list[str]:
        return self._remarks

    def __repr__(self) -> str:
        return "\n".join(map(display.printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield self._heading()
        for table in self._tables:
            yield f"{table.table} ({table.path})"
            for one in table.changes:
                yield f"  {one.action:<7} {_worded(one.rule)}"
                if one.action in _REPLACING:
                    yield f"{'':10}Was: {_worded(one.old)}"
                yield f"{'':10}{one.why}"
        yield from self._remarks


def _worded(rule: Rule | None) -> str:
    return "" if rule is None else f"{rule.name} (a warning)" if rule.severity == WARNING else rule.name
