"""A rule's arguments as the text in boxes, and that text as keywords again."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from dqlab.common import errors
from dqlab.rules import Rule
from dqlab.table.expressions.tree import as_name
from dqlab.validation.arguments import Argument, Holds
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data import where
from dqlab.views import fields

# What is typed can change in place. What is picked makes it another rule.
TYPED = ("number", "duration", "values", "text")


def option(name: str, holds: Holds, title: str, hint: str = "", choices: tuple[str, ...] = ()) -> Argument:
    return Argument(name, holds, title, hint, choices, is_positional=False, is_required=False)


WHERE = option("where", "text", "Where", "a == 'x' and b > 0")
TOLERANCE = option("tolerated", "number", "Tolerate", "none")
SEVERITY = option("severity", "choice", "Severity", choices=("error", "warning"))
ACROSS = option("across_batches", "flag", "also across batches")


class SeasonRow(NamedTuple):
    name: str
    low: Argument
    high: Argument


def seasons_of(rule: Rule) -> list[SeasonRow]:
    """The two boxes of each season that has bounds of its own."""
    return [
        SeasonRow(
            name, *(option(f"season-{at}-{end}", "number", f"{name} {end}", "any") for end in ("from", "to"))
        )
        for at, name in enumerate(rule.parameters.get("seasons") or ())
    ]


def boxes_of(rule: Rule) -> dict[Argument, str]:
    """What can be edited, with its text.

    >>> {box.name: text for box, text in boxes_of(dqlab.rules.one_of("a", ["x, y"], max_share=0.07)).items()}
    {'values': '"x, y"', 'tolerated': '7%', 'severity': 'error', 'where': ''}
    """
    held, check = rule.parameters, KINDS[rule.kind]
    metric = held.get("metric")
    spelled = fields.as_percent if isinstance(metric, str) and fields.is_rate(metric) else fields.spelled
    boxes = {}
    for box in check.described():
        if box.holds == "values":
            values = held[box.name] or ()
            if not any(isinstance(one, list) for one in values):  # Groups of several columns need code.
                boxes[box] = fields.as_list(values)
        elif box.holds in TYPED:
            boxes[box] = spelled(held[box.name])
    for name, *ends in seasons_of(rule):
        boxes |= zip(ends, map(spelled, held["seasons"][name]), strict=True)
    if rule.takes_tolerance:
        boxes[TOLERANCE] = fields.as_percent(held["max_share"]) or fields.spelled(held["max_count"])
    boxes[SEVERITY] = rule.severity
    if ACROSS.name in held:
        boxes[ACROSS] = "on" if held[ACROSS.name] or rule.spans_batches else ""
    if check.scope is not CheckScope.SCHEMA or held["where"]:
        boxes[WHERE] = _condition(held["where"] or "")
    return boxes


def _condition(given: str | Mapping[Hashable, object]) -> str:
    if isinstance(given, str):
        return given
    return where.spelled({as_name(str(label)): wanted for label, wanted in given.items()})


def changes_of(rule: Rule, texts: Mapping[Argument, str]) -> dict[str, object]:
    """Keywords for its `replace`. A bound whose box is not among `texts` keeps every digit."""
    held, others = rule.parameters, dict(texts)
    changes: dict[str, object] = {}
    for name, *ends in seasons_of(rule):
        for at, box in enumerate(ends):
            if box in others:
                held["seasons"][name][at] = fields.read_number(others.pop(box))
                changes["seasons"] = held["seasons"]
    if rule.spans_batches and others.get(ACROSS):
        del others[ACROSS]  # The tick stands for "once accepted".
    for box, text in others.items():
        changes |= keywords(box, text, held.get(box.name) or ())
    if rule.spans_batches and changes.get(WHERE.name):
        # The rule then says that it cannot have both, where it would have dropped this one silently.
        changes.setdefault(ACROSS.name, True)
    return changes


def keywords(box: Argument, text: str, like: Sequence[object] = ()) -> dict[str, object]:
    """The items of a list are read as values `like` these. The rule itself judges what the text gives."""
    if box == TOLERANCE:
        return _tolerance(text.strip())
    if box == WHERE or box.holds == "duration":
        return {box.name: text.strip() or None}
    match box.holds:
        case "values":
            return {box.name: fields.read_list(text, like) or ([] if box.is_required else None)}
        case "number":
            return {box.name: fields.read_number(text)}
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
