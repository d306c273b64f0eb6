"""The form that makes a new rule. Each kind of rule describes its own arguments."""

from typing import TYPE_CHECKING

import pandas as pd

from dqlab import rules
from dqlab.common import errors
from dqlab.table.labels import ColumnKey
from dqlab.validation.arguments import Argument
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import FUNCTIONS
from dqlab.views import fields
from dqlab.views.constraints import boxes
from dqlab.views.constraints.other_table import OtherTable

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

PICKED = ("column", "columns", "choice", "function")
OPTIONS = (boxes.WHERE, boxes.TOLERANCE, boxes.SEVERITY)
_PER = boxes.option("per", "flag", "in each window")
_AT_FIRST = {"severity": "error", "per": "on"}


class RuleForm:
    """What is typed stays when the kind changes. Columns are held by key, since their places can change.

    With no `other_table`, it offers no kind that needs one.
    """

    def __init__(self, dq: "DataQuality", other_table: OtherTable | None) -> None:
        self.dq, self.other_table = dq, other_table
        self.added = 0
        self.kind = "not_null"
        self.texts = dict(_AT_FIRST)
        self.picked: dict[str, ColumnKey | None] = {}
        self.several: list[ColumnKey] = []
        self.is_refused = False

    @property
    def kinds(self) -> list[tuple[str, str]]:
        titled = [(kind, check.title) for kind, check in KINDS.items() if check.title]
        if self.other_table is None:
            titled = [(kind, title) for kind, title in titled if not _needs_table(kind)]
        return sorted(titled, key=lambda pair: pair[1])

    @property
    def needs_table(self) -> bool:
        return _needs_table(self.kind)

    @property
    def checks(self) -> list[tuple[str, str]]:
        known = rules.available().itertuples(index=False, name=None)
        return [(name, f"{name}: {meaning}" if meaning else name) for name, meaning in known]

    @property
    def controls(self) -> dict[str, Argument]:
        """The kind's arguments, by their control. All kinds share those of their first two columns."""
        check, options = KINDS[self.kind], self.dq.options
        described = [one for one in check.described() if one.holds != "code"]
        if check.suggests_per and options.window is not None and ColumnKey(options.time) in self.dq.columns:
            described.append(_PER)
        columns = [one for one in described if one.holds in ("column", "columns")]
        shared = zip(columns, ("column", "other"), strict=False)
        names = {one: name if one.holds == "column" else "columns" for one, name in shared}
        return {names.get(one, one.name): one for one in described}

    @property
    def groups(self) -> list[object]:
        """A rule that goes by time is of a series, so it goes by the table's groups unless told otherwise."""
        is_of_series = any(one.holds == "time" for one in self.controls.values())
        return list(self.dq.options.by) if is_of_series else []

    def edit(self, name: str, text: str) -> None:
        self.is_refused = False
        controls = self.controls
        if name == "kind":
            self.kind = text if text in dict(self.kinds) else self.kind
        elif self.other_table and name == "table":
            self.other_table.choose(text)
        elif self.other_table and name == "path":
            self.other_table.type_path(text)
        elif name in ("columns", "drop"):
            key = fields.column_at(self.dq.columns, text)
            if name == "drop":
                self.several = [one for one in self.several if one != key]
            elif key is not None and key not in self.several:
                self.several.append(key)
        elif name == "by" or (name in controls and controls[name].holds == "column"):
            self.picked[name] = fields.column_at(self.dq.columns, text)
        else:
            self.texts[name] = text

    def pair(self, ours: str, theirs: str) -> None:
        """Both are places: among the columns of this table, and of the other."""
        if self.other_table and (key := fields.column_at(self.dq.columns, ours)) is not None:
            self.other_table.pair(key, theirs)

    def add(self) -> rules.Rule | None:
        """Accepts the rule. If it is not complete, the form says why."""
        rule, _ = self.preview()
        self.is_refused = rule is None
        if rule is not None:
            self.dq.accept(rule)
            self.added += 1
            self.texts, self.picked, self.several = dict(_AT_FIRST), {"column": self.picked.get("column")}, []
        return rule

    def preview(self) -> tuple[rules.Rule | None, str]:
        """The rule, or else what it lacks."""
        try:
            return self._rule(), ""
        except errors.Error as error:
            return None, str(error)

    def _rule(self) -> rules.Rule:
        controls, options = self.controls, self.dq.options
        given: dict[str, object] = {}
        for name, argument in (controls | {one.name: one for one in OPTIONS}).items():
            given |= self._given(name, argument)
        if given.pop("per", False):
            given["per"] = {"time": options.time, "window": options.window, "tz": options.tz}
        given["by"] = self.picked.get("by") or self.groups or None
        positional = [given.pop(one.name) for one in controls.values() if one.is_positional]
        # A blank box leaves the default.
        keywords = {name: value for name, value in given.items() if value is not None}
        return FUNCTIONS[self.kind](*positional, **keywords)

    def _given(self, name: str, argument: Argument) -> dict[str, object]:
        dq, text = self.dq, self.texts.get(name, "")
        of_table = {"time": dq.options.time, "schema": list(dq.columns), "data": dq}
        chosen = {"column": self.picked.get(name), "columns": self.several, "function": text}
        if argument.holds in of_table:
            return {argument.name: of_table[argument.holds]}
        if self.other_table and argument.holds == "table":
            return {argument.name: self.other_table.table()}
        if self.other_table and argument.holds == "references":
            return {argument.name: self.other_table.references(self.several)}
        if argument.holds not in chosen:
            return boxes.keywords(argument, text, self._example() if argument.holds == "values" else ())
        if not chosen[argument.holds]:
            what = {"function": "a check", "other": "the other column"}.get(name, "a column")
            raise errors.BadValue(f"Choose {what}.")
        return {argument.name: chosen[argument.holds]}

    def _example(self) -> list[object]:
        """Whether 007 is a number or text depends on what the column holds."""
        if (column := self.picked.get("column")) is None:
            return []
        if self.dq.metric("kind", column) == "text":
            return [""]
        try:
            mode = self.dq.metric("mode", column)
        except errors.Error:
            return []
        return [mode] if pd.api.types.is_scalar(mode) and not pd.isna(mode) else []


def _needs_table(kind: str) -> bool:
    return any(one.holds == "table" for one in KINDS[kind].described())
