"""What an export gives, and the account of the rules that it left out."""

import html
import importlib.util
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import display, errors
from dqlab.validation.checks.base import Check, CheckScope
from dqlab.validation.rule import Rule

if TYPE_CHECKING:
    import pandera.pandas as pandera


class NotCarried(Exception):
    """The other tool cannot say this rule with the same meaning."""


def require_sqlglot(call: str) -> None:
    if importlib.util.find_spec("sqlglot") is None:
        raise errors.MissingExtra(f"{call} needs SQLGlot: pip install 'dqlab[sql]'.")


def carry_each(rules: Iterable[Rule], carry: Callable[[Rule], None]) -> dict[Rule, str]:
    """Gives the rules that were not carried, with the reasons."""
    skipped = {}
    for rule in rules:
        try:
            carry(rule)
        except NotCarried as reason:
            skipped[rule] = str(reason)
    return skipped


def is_constraint(check: Check) -> bool:
    """Whether it declares anything about rows that a database can test."""
    return bool(check.condition or check.required_labels or check.unique_key or check.foreign_table)


def stated_types(rule: Rule) -> dict[Hashable, str | None]:
    """Each column that it names, with the kind that it demands, or "integer"."""
    check = rule._check
    named = dict.fromkeys([*check.listed_labels, *rule.columns])
    return {**named, **check.stated_kinds, **dict.fromkeys(check.integer_labels, "integer")}


def require_one_batch(rule: Rule) -> None:
    """Groups and windows change nothing if each row is judged alone and none may fail."""
    if rule._is_segmented and rule._scope is not CheckScope.ROW:
        raise NotCarried(f"It is judged for each {'group' if 'by' in rule._options else 'window'}.")


@dataclass(eq=False, repr=False)
class Export(display.Result):
    """An export's account: the reason for each rule that was `skipped`, and `notes` on the rest."""

    _target: str
    _rules: Sequence[Rule]
    skipped: dict[Rule, str]
    notes: Sequence[str]

    def __post_init__(self) -> None:
        self.notes = tuple(dict.fromkeys(self.notes))

    def to_frame(self) -> pd.DataFrame:
        """A row per rule: whether it was `carried`, and else the `reason`."""
        return pd.DataFrame(
            {
                "rule": pd.Series([rule.name for rule in self._rules], dtype=str),
                "kind": pd.Series([rule.kind for rule in self._rules], dtype=str),
                "carried": pd.Series([rule not in self.skipped for rule in self._rules], dtype=bool),
                "reason": pd.Series([self.skipped.get(rule, "") for rule in self._rules], dtype=str),
            }
        )

    def _heading(self) -> str:
        carried = len(self._rules) - len(self.skipped)
        return f"{self._target}: {carried:,} of {display.count(len(self._rules), 'rule')} carried"

    def _table(self) -> pd.DataFrame:
        rows = [(rule.name, reason) for rule, reason in self.skipped.items()]
        return pd.DataFrame(rows, columns=["not carried", "reason"]).map(display.printable)

    def _notes(self) -> list[str]:
        return list(self.notes)

    def _account(self) -> list[str]:
        """Lines with no line break inside, so that a name cannot leave a comment."""
        left_out = [f"Not carried: {rule.name}. {reason}" for rule, reason in self.skipped.items()]
        return list(map(display.printable, [self._heading(), *self.notes, *left_out]))

    def __repr__(self) -> str:
        return "\n".join(self._account())


@dataclass(eq=False, repr=False)
class TextExport(Export):
    """Rules in another tool's language. `text` starts with comments that list what was left out."""

    _comment: str
    _body: str

    @property
    def text(self) -> str:
        """The whole export, to save or to run."""
        return "".join(f"{self._comment} {line}\n" for line in self._account()) + self._body

    def _repr_html_(self) -> str:
        shown = html.escape(self._body)
        return f'{super()._repr_html_()}<pre class="tex2jax_ignore mathjax_ignore">{shown}</pre>'

    def __repr__(self) -> str:
        return "\n".join(map(display.printable, self.text.splitlines()))


@dataclass(eq=False, repr=False)
class SchemaExport(Export):
    """Rules as a pandera `schema`."""

    schema: "pandera.DataFrameSchema"
