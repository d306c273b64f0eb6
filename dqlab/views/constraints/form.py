"""A new rule from a form. A foreign key needs its other table, so only code can make one."""

from html import escape
from typing import Any

import pandas as pd

from dqlab import rules
from dqlab.common import errors
from dqlab.table.labels import ColumnKey
from dqlab.views import controls, markup
from dqlab.views.constraints import fields
from dqlab.views.constraints.desk import ConstraintsViewModel
from dqlab.views.gate import none_yet

# Each function of dqlab.rules, with its title and its fields. The first are its positional arguments.
KINDS = {
    "not_null": ("Not missing", "column"),
    "between": ("Within a range", "column low high"),
    "one_of": ("Allowed values", "column values"),
    "matches": ("Matches a pattern", "column pattern"),
    "length": ("Length of text", "column low high"),
    "has_type": ("Type of value", "column type parse"),
    "satisfies": ("A named check", "function column"),
    "unique": ("Unique", "columns across_batches"),
    "primary_key": ("Primary key", "columns across_batches"),
    "increasing": ("Increasing", "column strict"),
    "no_spikes": ("No spikes", "column size"),
    "not_flat": ("Not flat for long", "column max_rows ignore"),
    "compare": ("Compared with a column", "column operator other"),
    "same_sign": ("Same sign as a column", "column other opposite"),
    "determines": ("Determines a column", "columns other"),
    "schema": ("Has today's columns", "exact"),
    "row_count": ("Row count", "low high per"),
    "expected_groups": ("Expected groups", "column groups min_rows per"),
    "metric": ("Metric within a band", "metric column low high per"),
    "correlation": ("Correlation within a band", "column other low high per"),
    "drift": ("Distributed as it is today", "column max_distance per"),
    "max_gap": ("Longest gap in time", "column longest"),
    "frequency": ("Frequency in time", "column every"),
    "freshness": ("Freshness", "column max_age"),
    "no_leakage": ("No leakage of a target", "column max_strength"),
}
_CHOICES = {
    "type": ("Type", ("number", "integer", "boolean", "text", "timestamp", "duration", "nested")),
    "operator": ("Is", ("<", "<=", "==", "!=", ">=", ">")),
    "metric": (
        "Metric",
        ("mean", "median", "std", "min", "max", "sum", "missing_rate", "distinct", "entropy"),
    ),
}
_FLAGS = {
    "parse": "text that reads as one counts",
    "across_batches": "also across batches",
    "strict": "no value twice",
    "opposite": "opposite signs instead",
    "exact": "and no others",
    "per": "in each window",
}
_COLUMNS = {"column": "Column", "other": "Other column"}
_OF_SERIES = ("no_spikes", "not_flat")
_POSITIONAL = (*_COLUMNS, *_CHOICES, "function", "columns")


class RuleForm:
    """What is typed stays when the kind changes. Columns are held by key, since their places can change."""

    def __init__(self, desk: ConstraintsViewModel) -> None:
        self._desk = desk
        self.kind = "not_null"
        self._texts = {"severity": "error", "per": "on"}
        self._picked: dict[str, ColumnKey | None] = {}
        self._several: list[ColumnKey] = []
        self._refused = False

    def edit(self, name: str, text: str) -> None:
        self._refused = False
        if name == "kind" and text in KINDS:
            self.kind = text
        elif name in (*_COLUMNS, "by", "columns", "drop"):
            key = None if text == "-1" else list(self._desk.names)[int(text)]
            if name == "drop":
                self._several = [one for one in self._several if one != key]
            elif name != "columns":
                self._picked[name] = key
            elif key is not None and key not in self._several:
                self._several.append(key)
        else:
            self._texts[name] = text

    def add(self) -> rules.Rule | None:
        """Accepts the rule. If it is not complete, the form says why."""
        try:
            rule = self.rule()
        except errors.Error:
            self._refused = True
            return None
        self._desk.dq.accept(rule)
        self._texts = {"severity": "error", "per": "on"}
        self._picked, self._several = {"column": self._picked.get("column")}, []
        return rule

    def rule(self) -> rules.Rule:
        dq, names = self._desk.dq, self._names()
        given = [self._positional(name) for name in names if name in _POSITIONAL]
        boxes = {name: self._texts.get(name, "") for name in names if name in fields.BOXES}
        like = self._example(given[0]) if boxes.keys() & {"values", "groups"} else []
        boxes |= {name: self._texts.get(name, "") for name in ("tolerance", "severity")}
        options = fields.parsed(boxes, like)
        options |= {name: bool(self._texts.get(name)) for name in names if name in _FLAGS}
        if options.pop("per", False):
            options["per"] = {"time": dq.options.time, "window": dq.options.window, "tz": dq.options.tz}
        options |= {"where": self._texts.get("where", "").strip() or None, "by": self._picked.get("by")}
        if self.kind in _OF_SERIES:
            options |= {"time": dq.options.time, "by": options["by"] or list(dq.options.by) or None}
        if self.kind == "schema":
            given = [list(dq.columns)]
        elif self.kind == "drift":
            given.append(dq)
        rule: rules.Rule = getattr(rules, self.kind)(*given, **options)
        return rule

    def html(self) -> str:
        if not self._desk.names:
            return markup.empty(none_yet(self._desk.dq, "columns"))
        kinds = [(kind, title) for kind, (title, _) in KINDS.items()]
        names = self._names()
        picked = "".join(self._control(name) for name in names if name in _POSITIONAL)
        typed = "".join(self._control(name) for name in names if name not in _POSITIONAL)
        # Keyed, so that a control of one kind does not turn into another's under the pointer.
        picked, typed = (
            f'<span class="dq-own" data-key="{self.kind}">{own}</span>' for own in (picked, typed)
        )
        first = controls.row(controls.picker("edit:kind", "Rule", kinds, self.kind), picked) + controls.row(
            typed
        )
        is_grouped = self.kind in _OF_SERIES and self._desk.dq.options.by
        options = [
            self._column_picker("by", "For each", "(the table's groups)" if is_grouped else "(all rows)"),
            controls.text_box(
                "edit:where", "Where", self._texts.get("where", ""), "a == 'x' and b > 0", "long"
            ),
            *(fields.control(name, self._texts.get(name, "")) for name in ("tolerance", "severity")),
        ]
        return (
            f'<div class="dq-form" data-key="form">{first}{controls.row(*options)}'
            f'<div class="dq-preview">{self._preview()}</div>'
            f"{controls.button('add', 'Add this rule', look='primary')}</div>"
            + markup.note("Foreign keys need their other table: dq.accept(dqlab.rules.foreign_key(...)).")
        )

    def _names(self) -> list[str]:
        options = self._desk.dq.options
        has_windows = options.window is not None and ColumnKey(options.time) in self._desk.names
        return [name for name in KINDS[self.kind][1].split() if name != "per" or has_windows]

    def _positional(self, name: str) -> Any:
        if name in _CHOICES:
            return self._texts.get(name, _CHOICES[name][1][0])
        held = {"columns": self._several, "function": self._texts.get(name)}.get(name, self._picked.get(name))
        if not held:
            what = {"function": "a check", "other": "the other column"}.get(name, "a column")
            raise errors.BadValue(f"Choose {what}.")
        return held

    def _example(self, column: ColumnKey) -> list[Any]:
        """Whether 007 is a number or text depends on what the column holds."""
        if self._desk.dq.metric("kind", column) == "text":
            return [""]
        try:
            mode = self._desk.dq.metric("mode", column)
        except errors.Error:
            return []
        return [mode] if pd.api.types.is_scalar(mode) and not pd.isna(mode) else []

    def _control(self, name: str) -> str:
        action, text = f"edit:{name}", self._texts.get(name, "")
        if name in _COLUMNS:
            return self._column_picker(name, _COLUMNS[name], "(choose)")
        if name in _CHOICES:
            title, choices = _CHOICES[name]
            return controls.picker(action, title, ((one, one.replace("_", " ")) for one in choices), text)
        if name in _FLAGS:
            return controls.tick_box(action, _FLAGS[name], bool(text))
        if name == "function":
            known = rules.available().itertuples(index=False, name=None)
            titles = [(one, f"{one}: {meaning}" if meaning else one) for one, meaning in known]
            return controls.picker(action, "Check", [("", "(choose)"), *titles], text)
        if name == "columns":
            names = self._desk.names
            chips = [
                controls.button("edit:drop", f"{names[key]} ×", list(names).index(key))
                for key in self._several
                if key in names
            ]
            return self._column_picker(name, "Columns", "(add one)") + "".join(chips)
        return fields.control(name, text)

    def _column_picker(self, name: str, title: str, blank: str) -> str:
        names, key = self._desk.names, self._picked.get(name)
        at = list(names).index(key) if key is not None and key in names else -1
        return controls.picker(f"edit:{name}", title, [(-1, blank), *enumerate(names.values())], at)

    def _preview(self) -> str:
        try:
            rule = self.rule()
        except errors.Error as error:
            if self._refused:
                return f'<p class="dq-problem" role="alert"><b>Not added.</b> {escape(str(error))}</p>'
            return f'<p class="dq-muted">{escape(str(error))}</p>'
        [strip] = self._desk.strips.of([rule])
        words = f'<p><b>{escape(rule.name)}</b></p><p class="dq-code">{escape(_short(rule.code))}</p>'
        return f"<div>{words}</div><div>{strip}</div>"


def _short(code: str) -> str:
    return code if len(code) <= 300 else code[:299] + "…"
