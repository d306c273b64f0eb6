"""Rules as plain data: text, numbers, booleans, lists and dicts. Rule files and saved states hold this.

A value that is none of these is a dict with one key, which says what it is.
"""

import dataclasses
import datetime as dt
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dqlab.common import arguments, errors
from dqlab.common.registry import function_name
from dqlab.state.scalars import FORMS
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import UNKNOWN_STAMP, Rationale, Rule, make

GROUNDS = ("reason", "evidence", "suggested")
_ODD_LABELS = ("date", "time", "period", "interval", "bytes", "uuid", "NA")
_READERS = {
    **{tag: FORMS[tag].read for tag in _ODD_LABELS},
    "tuple": tuple,
    "repeated_label": lambda held: ColumnKey(*held),
    "timestamp": pd.Timestamp,
    "duration": pd.Timedelta,
    "pairs": dict,
}
# What a parser may raise when a value has a shape that it did not foresee.
MISFITS = (TypeError, ValueError, ArithmeticError)


def to_plain(rule: Rule, *, grounds: bool = True) -> dict[str, object]:
    """Without `grounds`, the reason and evidence are left out. They quote the data."""
    given = rule._check.given | rule._reach | rule._options
    held = {name: written(value, name) for name, value in given.items()}
    words = {"reason": rule.reason, "evidence": rule.evidence} if grounds else {}
    words |= {"suggested": rule._grounds.stamp}
    return {"rule": rule.kind, **held, **{name: text for name, text in words.items() if text}}


def from_plain(held: Mapping[str, Any]) -> Rule:
    given = {name: read(value, name) for name, value in held.items()}
    if "rule" not in given:
        raise errors.BadValue("A rule starts with its kind, as in 'rule: not_null'.")
    reason, evidence, stamp = (arguments.text(given.pop(name, None) or "", name) for name in GROUNDS)
    rule = make(given.pop("rule"), given)
    if stamp not in ("", UNKNOWN_STAMP) and stamp.partition("-")[0] != rule._stamp.partition("-")[0]:
        evidence = ""  # The file was edited by hand, and this is the record of the old bounds.
    stamp = stamp or (UNKNOWN_STAMP if evidence else "")
    grounds = Rationale(reason, evidence, stamp=stamp, spans_batches=rule.spans_batches)
    return dataclasses.replace(rule, _grounds=grounds)


def written(value: object, name: str = "") -> object:
    if callable(value):
        definer = "define_metric" if name == "metric" else "define_rule"
        raise errors.BadValue(
            f"A function is saved by its registered name, and {function_name(value)} has none. "
            f"Register it with @dqlab.{definer}, and make the rule again."
        )
    if isinstance(value, ColumnKey):
        return {"repeated_label": written(list(value))}
    if isinstance(value, list | tuple):
        return list(map(written, value)) if isinstance(value, list) else {"tuple": written(list(value))}
    if isinstance(value, dict):
        if all(isinstance(key, str | int) for key in value) and not _is_tagged(value):
            return {key: written(item) for key, item in value.items()}
        return {"pairs": [[written(key), written(item)] for key, item in value.items()]}
    if isinstance(value, float):
        return float(value)  # A label may be NaN.
    for tag in _ODD_LABELS:
        if isinstance(value, FORMS[tag].classes) and not isinstance(value, dt.datetime):
            return {tag: written(FORMS[tag].write(value))}
    plain = arguments.scalar(value, name or "A rule that is saved")
    if isinstance(plain, pd.Timestamp | pd.Timedelta):
        tag = "timestamp" if isinstance(plain, pd.Timestamp) else "duration"
        return str(plain) if name in ("low", "high") else {tag: str(plain)}
    if plain is not value and isinstance(plain, str) and not isinstance(value, str):
        raise errors.BadType(f"A rule cannot be saved with a {type(value).__name__}: {value!r}.")
    return plain


def _is_tagged(value: Mapping[object, object]) -> bool:
    return len(value) == 1 and next(iter(value)) in _READERS


def read(value: object, name: str = "") -> Any:
    if isinstance(value, list):
        return list(map(read, value))
    if not isinstance(value, Mapping):
        return value
    # The keys of these are labels, and a column may be called "timestamp" or "duration".
    if not _is_tagged(value) or (name in ("where", "columns") and "pairs" not in value):
        return {key: read(item) for key, item in value.items()}
    [(tag, held)] = value.items()
    try:
        return _READERS[tag](read(held))
    except (TypeError, ValueError):
        raise errors.BadValue(f"{held!r} cannot be read as a {tag}.") from None
