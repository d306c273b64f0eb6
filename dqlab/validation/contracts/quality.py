"""The rules in `quality` entries: the standard's library of metrics, and dqlab's own custom entries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dqlab.common import arguments
from dqlab.common.yaml_text import ConfigError, Items, Section, Word, parse, text_of, value_of
from dqlab.table.expressions.tree import as_name
from dqlab.validation.contracts import document, patterns
from dqlab.validation.contracts.document import Translation, text
from dqlab.validation.exports.result import NotCarried
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.rule_files import rule_file

_SIGNS = {
    "mustBe": "==",
    "mustNotBe": "!=",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
}
_ARGUMENTS = {
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
    "rowCount": (),
}
# Version 3.0 called a metric a rule, and had these names.
_OLD_METRICS = {
    "nullCheck": "nullValues",
    "validValues": "invalidValues",
    "duplicateCount": "duplicateValues",
    "countCheck": "rowCount",
}
_FIELDS = {*document.DESCRIPTIVE, *_SIGNS, "mustBeBetween", "mustNotBeBetween"} | frozenset({
    "type", "metric", "rule", "arguments", "unit", "severity", "dimension", "method", "businessImpact",
    "schedule", "scheduler",
})  # fmt: skip
# The type of an entry that does not state one.
_TELLING = {"metric": "library", "rule": "library", "query": "sql", "engine": "custom"}
_MILD = ("warning", "warn", "info", "low", "minor")
# A tolerance includes its end, so "less than 1%" is this much less than 1%.
_JUST_UNDER = 1 - 1e-9
_BETWEEN = "mustBeBetween is read as including its ends. The text of ODCS 3.1 excludes them; tools differ."


@dataclass(frozen=True)
class _Limits:
    """Both ends belong. They are shares if `is_share`, and else rows."""

    low: float
    high: float
    is_share: bool

    @property
    def bounds(self) -> dict[str, object]:
        return {"low": self.low or None, "high": None if self.high == math.inf else self.high}

    @property
    def tolerance(self) -> dict[str, object]:
        if self.low or self.high == math.inf:
            raise NotCarried("A rule sets only a limit to the bad rows, and cannot ask for some.")
        return {"max_share": min(self.high, 1)} if self.is_share else {"max_count": self.high}


def read_quality(owner: Section, table: Section, label: str | None, found: Translation) -> None:
    """`owner` is the table itself, or its column `label`."""
    for entry in document.sections(owner, "quality"):
        sort = text(entry, "type") or next((own for key, own in _TELLING.items() if entry.get(key)), "text")
        metric = text(entry, "metric") or text(entry, "rule")
        title = text(entry, "name") or text(entry, "id") or metric or f"a {sort} check"
        with found.carrying(entry.line, f"{title} of {label or document.name_of(table)}"):
            if sort == "library":
                _read_metric(entry, _OLD_METRICS.get(metric, metric), table, label, found)
            elif sort == "custom" and text(entry, "engine").lower() == document.ENGINE:
                found.custom.append(_own_rule(entry))
            else:
                reasons = {
                    "sql": "dqlab runs no SQL from a file.",
                    "text": "It is prose.",
                    "custom": f"It is for the engine {text(entry, 'engine')}.",
                }
                raise NotCarried(reasons.get(sort, f"ODCS 3 has no type {sort}."))


def _own_rule(entry: Section) -> Rule:
    held = entry.get("implementation")
    try:
        tree = parse(held) if isinstance(held, Word) else held
        [rule] = rule_file.FILE.entries(Items([tree], [entry.line], entry.line))
    except ConfigError as cause:
        if isinstance(held, Word):  # Its lines are those of the text.
            raise entry.error(f"In this implementation, {cause}", "implementation") from None
        raise
    return rule


def _read_metric(entry: Section, metric: str, table: Section, label: str | None, found: Translation) -> None:
    if metric not in _ARGUMENTS:
        raise NotCarried(f"ODCS 3 has no metric {metric!r}.")
    given = document.mapping(entry, "arguments")
    # Version 3.0 has the arguments in the entry itself.
    holders = {key: own for own in (entry, given) for key in _ARGUMENTS[metric] if own.get(key) is not None}
    unknown = [key for key in entry if key not in _FIELDS and entry[key] is not None] + list(given)
    for key in (key for key in unknown if key not in _ARGUMENTS[metric]):
        raise NotCarried(f"{metric} takes no {key}.")  # Without it, the rule might say something else.
    lists = {key: document.items(own, key) for key, own in holders.items() if key != "pattern"}
    limits, is_mild = _limits(entry, metric, found), text(entry, "severity").lower() in _MILD
    options = {"name": text(entry, "name") or None, "severity": WARNING if is_mild else None}
    if metric == "rowCount":
        _add_row_count(limits, options, found)
    elif metric == "duplicateValues":
        names = [document.label_in(table, text_of(one) or "") for one in lists.get("properties", ())]
        every = [document.label_of(column) for column in document.sections(table, "properties")]
        found.add(
            "unique", {"columns": names or ([label] if label else every), **limits.tolerance, **options}
        )
        if limits.is_share and limits.high:
            found.notes.append("A share of duplicateValues is of the rows that have a whole key.")
    elif label is None:
        raise NotCarried(f"{metric} belongs to a column.")
    elif metric == "invalidValues":
        pattern = patterns.widened(text(holders["pattern"], "pattern")) if "pattern" in holders else None
        values = [value_of(one) for one in lists.get("validValues", ()) if one is not None]
        _add_valid(label, values, pattern, limits, options, found)
    elif markers := [value_of(one) for one in lists.get("missingValues", ()) if one is not None]:
        statement = f"{as_name(label)} is not None and {as_name(label)} not in {markers!r}"
        found.add("holds", {"statement": statement, **limits.tolerance, **options})
    elif limits.low:
        counted = "missing_rate" if limits.is_share else "missing_count"
        found.add("metric", {"metric": counted, "columns": [label], **limits.bounds, **options})
    else:
        found.add("not_null", {"column": label, **limits.tolerance, **options})


def _add_row_count(limits: _Limits, options: Mapping[str, object], found: Translation) -> None:
    if limits.is_share:
        raise NotCarried("A row count is no percentage.")
    at_least = {"low": limits.low} if limits.high == math.inf else {}
    found.add("row_count", {**limits.bounds, **at_least, **options})


def _add_valid(
    label: str,
    values: list[object],
    pattern: str | None,
    limits: _Limits,
    options: Mapping[str, object],
    found: Translation,
) -> None:
    options = {**limits.tolerance, **options}
    if not values and pattern is None:
        raise NotCarried("It has neither validValues nor a pattern.")
    if limits.high and (limits.is_share or (values and pattern)):
        # The standard counts each row once, and a share is of all rows, with those that have no value.
        name = as_name(label)
        tests = [f"{name} in {values!r}"] if values else []
        tests += [f"matches({name}, {pattern!r})"] if pattern else []
        found.add("holds", {"statement": f"{name} is None or {' and '.join(tests)}", **options})
        return
    if values:
        found.add("one_of", {"column": label, "values": values, **options})
    if pattern:
        found.add("matches", {"column": label, "pattern": pattern, **options})


def _limits(entry: Section, metric: str, found: Translation) -> _Limits:
    """All its operators must hold. With none, as in version 3.0, no row may be bad."""
    unit = text(entry, "unit").lower() or "rows"
    if unit not in ("rows", "row", "percent", "%"):
        raise NotCarried(f"The unit {unit} is neither rows nor percent.")
    is_share = unit in ("percent", "%")
    tests = [(sign, value_of(entry[key])) for key, sign in _SIGNS.items() if entry.get(key) is not None]
    if entry.get("mustNotBeBetween"):
        raise NotCarried("dqlab has no rule for the outside of a range.")
    if entry.get("mustBeBetween"):
        if len(ends := document.items(entry, "mustBeBetween")) != 2:
            raise entry.error("mustBeBetween must be a list of two numbers.", "mustBeBetween")
        tests += [(">=", value_of(ends[0])), ("<=", value_of(ends[1]))]
        if is_share or any(arguments.is_number(end) and end % 1 == 0 for _, end in tests[-2:]):
            found.notes.append(_BETWEEN)
    if not tests and metric == "rowCount":
        raise NotCarried("It has no operator, such as mustBeGreaterThan.")
    low, high = 0.0, math.inf
    for sign, value in tests or [("==", 0)]:
        if not arguments.is_number(value) or not math.isfinite(value):
            raise NotCarried(f"{value!r} is not a number.")
        if sign == "!=" and value:
            raise NotCarried("dqlab has no rule that forbids one count.")
        ends_at = _ends(">" if sign == "!=" else sign, value, is_share)
        low, high = max(low, ends_at[0]), min(high, ends_at[1])
    if low > high:
        raise NotCarried("No count can meet it.")
    return _Limits(low or 0, high, is_share)


def _ends(sign: str, value: float, is_share: bool) -> tuple[float, float]:
    if is_share:
        share = float(f"{value / 100:.15g}")
        above, below = max(share / _JUST_UNDER, 1e-18), share * _JUST_UNDER if share else -1
        least = most = share
    else:
        above, below, least, most = (
            math.floor(value) + 1,
            math.ceil(value) - 1,
            math.ceil(value),
            math.floor(value),
        )
    lows, highs = {">": above, ">=": least, "==": least}, {"<": below, "<=": most, "==": most}
    return lows.get(sign, 0), highs.get(sign, math.inf)
