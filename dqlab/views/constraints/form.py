"""A rule's arguments as controls: to edit a rule, or to make one. Each kind of rule describes its own."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dqlab import rules
from dqlab.common import errors
from dqlab.table.labels import ColumnKey
from dqlab.validation.arguments import Argument, Holds
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import FUNCTIONS
from dqlab.views import fields

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

# What is typed can change while a rule keeps its id. What is picked makes it another rule.
TYPED = ("number", "duration", "values", "text")
PICKED = ("column", "columns", "choice", "function")


def _option(name: str, holds: Holds, title: str, hint: str = "", choices: tuple[str, ...] = ()) -> Argument:
    return Argument(name, holds, title, hint, choices, is_positional=False, is_required=False)


_PER = _option("per", "flag", "in each window")
_WHERE = _option("where", "text", "Where", "a == 'x' and b > 0")
_TOLERANCE = _option("tolerated", "number", "Tolerate", "none")
_SEVERITY = _option("severity", "choice", "Severity", choices=("error", "warning"))
OPTIONS = (_WHERE, _TOLERANCE, _SEVERITY)
_AT_FIRST = {"severity": "error", "per": "on"}


def boxes_of(rule: rules.Rule) -> dict[Argument, str]:
    """What can be edited, with its text.

    >>> {box.name: text for box, text in boxes_of(rules.one_of("a", ["x", "y, z"], max_share=0.07)).items()}
    {'values': 'x, "y, z"', 'tolerated': '7%', 'severity': 'error'}
    """
    held = rule.parameters
    metric = held.get("metric")
    spelled = fields.as_percent if isinstance(metric, str) and fields.is_rate(metric) else fields.spelled
    boxes = {}
    for box in KINDS[rule.kind].described():
        if box.holds == "values":
            values = held[box.name] or ()
            if not any(isinstance(one, list) for one in values):  # Groups of several columns need code.
                boxes[box] = fields.as_list(values)
        elif box.holds in TYPED:
            boxes[box] = spelled(held[box.name])
    if rule.takes_tolerance:
        boxes[_TOLERANCE] = fields.as_percent(held["max_share"]) or fields.spelled(held["max_count"])
    return boxes | {_SEVERITY: rule.severity}


def changes_of(rule: rules.Rule, texts: Mapping[Argument, str]) -> dict[str, object]:
    """Keywords for its `replace`."""
    held = rule.parameters
    return {
        name: value
        for box, text in texts.items()
        for name, value in _keywords(box, text, held.get(box.name) or ()).items()
    }


def _keywords(box: Argument, text: str, like: Sequence[object] = ()) -> dict[str, object]:
    """The items of a list are read as values `like` these. The rule itself judges what the text gives."""
    if box == _TOLERANCE:
        return _tolerance(text.strip())
    match box.holds:
        case "values":
            return {box.name: fields.read_list(text, like) or ([] if box.is_required else None)}
        case "number":
            return {box.name: fields.read_number(text)}
        case "duration":
            return {box.name: text.strip() or None}
        case "flag":
            return {box.name: bool(text)}
        case "choice":
            return {box.name: text if text in box.choices else box.choices[0]}
    return {box.name: text or None}


def _tolerance(text: str) -> dict[str, object]:
    amount = fields.read_number(text) if text else 0
    if text.endswith("%") and isinstance(amount, float) and 0 <= amount <= 1:
        return {"max_share": amount, "max_count": None}
    if isinstance(amount, int) and amount >= 0:
        return {"max_share": None, "max_count": amount}
    raise errors.BadValue(f"Tolerate a share up to 100%, such as 0.5%, or a count such as 3; not {text!r}.")


class RuleForm:
    """What is typed stays when the kind changes. Columns are held by key, since their places can change."""

    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self.kind = "not_null"
        self.texts = dict(_AT_FIRST)
        self.picked: dict[str, ColumnKey | None] = {}
        self.several: list[ColumnKey] = []
        self.is_refused = False

    @property
    def kinds(self) -> list[tuple[str, str]]:
        titled = [(kind, check.title) for kind, check in KINDS.items() if check.title]
        return sorted(titled, key=lambda pair: pair[1])

    @property
    def checks(self) -> list[tuple[str, str]]:
        known = rules.available().itertuples(index=False, name=None)
        return [(name, f"{name}: {meaning}" if meaning else name) for name, meaning in known]

    @property
    def controls(self) -> dict[str, Argument]:
        """The kind's arguments, by their control. All kinds share those of their first two columns."""
        check, options = KINDS[self.kind], self._dq.options
        described = [one for one in check.described() if one.holds != "code"]
        if check.suggests_per and options.window is not None and ColumnKey(options.time) in self._dq.columns:
            described.append(_PER)
        columns = [one for one in described if one.holds in ("column", "columns")]
        shared = zip(columns, ("column", "other"), strict=False)
        names = {one: name if one.holds == "column" else "columns" for one, name in shared}
        return {names.get(one, one.name): one for one in described}

    @property
    def groups(self) -> list[object]:
        """A rule that goes by time is of a series, so it goes by the table's groups unless told otherwise."""
        is_of_series = any(one.holds == "time" for one in self.controls.values())
        return list(self._dq.options.by) if is_of_series else []

    def edit(self, name: str, text: str) -> None:
        self.is_refused = False
        controls = self.controls
        if name == "kind" and text in KINDS:
            self.kind = text
        elif name in ("columns", "drop"):
            key = fields.column_at(self._dq.columns, text)
            if name == "drop":
                self.several = [one for one in self.several if one != key]
            elif key is not None and key not in self.several:
                self.several.append(key)
        elif name == "by" or (name in controls and controls[name].holds == "column"):
            self.picked[name] = fields.column_at(self._dq.columns, text)
        else:
            self.texts[name] = text

    def add(self) -> rules.Rule | None:
        """Accepts the rule. If it is not complete, the form says why."""
        rule, _ = self.preview()
        self.is_refused = rule is None
        if rule is not None:
            self._dq.accept(rule)
            self.texts, self.picked, self.several = dict(_AT_FIRST), {"column": self.picked.get("column")}, []
        return rule

    def preview(self) -> tuple[rules.Rule | None, str]:
        """The rule, or else what it lacks."""
        try:
            return self._rule(), ""
        except errors.Error as error:
            return None, str(error)

    def _rule(self) -> rules.Rule:
        controls, options = self.controls, self._dq.options
        given: dict[str, object] = {}
        for name, argument in (controls | {"tolerated": _TOLERANCE, "severity": _SEVERITY}).items():
            given |= self._given(name, argument)
        if given.pop("per", False):
            given["per"] = {"time": options.time, "window": options.window, "tz": options.tz}
        given["where"] = self.texts.get("where", "").strip() or None
        given["by"] = self.picked.get("by") or self.groups or None
        positional = [given.pop(one.name) for one in controls.values() if one.is_positional]
        # A blank box leaves the default.
        keywords = {name: value for name, value in given.items() if value is not None}
        return FUNCTIONS[self.kind](*positional, **keywords)

    def _given(self, name: str, argument: Argument) -> dict[str, object]:
        dq, text = self._dq, self.texts.get(name, "")
        of_table = {"time": dq.options.time, "schema": list(dq.columns), "data": dq}
        chosen = {"column": self.picked.get(name), "columns": self.several, "function": text}
        if argument.holds in of_table:
            return {argument.name: of_table[argument.holds]}
        if argument.holds not in chosen:
            return _keywords(argument, text, self._example() if argument.holds == "values" else ())
        if not chosen[argument.holds]:
            what = {"function": "a check", "other": "the other column"}.get(name, "a column")
            raise errors.BadValue(f"Choose {what}.")
        return {argument.name: chosen[argument.holds]}

    def _example(self) -> list[object]:
        """Whether 007 is a number or text depends on what the column holds."""
        if (column := self.picked.get("column")) is None:
            return []
        if self._dq.metric("kind", column) == "text":
            return [""]
        try:
            mode = self._dq.metric("mode", column)
        except errors.Error:
            return []
        return [mode] if pd.api.types.is_scalar(mode) and not pd.isna(mode) else []
