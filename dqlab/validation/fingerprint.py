"""A rule's lasting fingerprint. Stores hold these, so the canonical form here is a saved format."""

import json
import numbers
from collections.abc import Iterable, Mapping

import pandas as pd
import xxhash

from dqlab.common import secrets
from dqlab.common.registry import function_name
from dqlab.common.types import Json
from dqlab.table.expressions import tree
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import Check

_EXPRESSIONS = ("where", "statement")
# The lists whose order says nothing.
_SETS = ("values", "groups", "ignore", "by", "where")
_KINDS_WITH_A_SET_OF_COLUMNS = ("unique", "primary_key", "determines", "schema")


def fingerprint(check: Check, options: Mapping[str, object]) -> str:
    """Defaults are left out, so an argument that a kind gains later changes no fingerprint."""
    sets = (*_SETS, "columns") if check.kind in _KINDS_WITH_A_SET_OF_COLUMNS else _SETS
    given = {**check.given, **options}
    if foreign := check.foreign_table:  # Only the pairs count, and not how they were listed.
        given |= {"columns": set(foreign.pairs), "references": None}
    if isinstance(passed := given.get("arguments"), Mapping):
        # A quick hash would not hide a password, and a new one is no edit.
        given["arguments"] = secrets.redact(passed, public=secrets.plain_keys(passed))
    canonical = {
        name: _expression(tree.parse(value))
        if name in _EXPRESSIONS and isinstance(value, str)
        else _canonical(value, is_set=name in sets)
        for name, value in given.items()
    }
    return xxhash.xxh3_64_hexdigest(json.dumps([check.kind, canonical], sort_keys=True).encode())


def _canonical(value: object, *, is_set: bool = False) -> Json:
    match value:
        case None | bool() | str():
            return value
        case ColumnKey():
            return {"column": _canonical(list(value))}
        case Mapping():
            pairs = ([_canonical(key), _canonical(item, is_set=is_set)] for key, item in value.items())
            return {"pairs": _sorted(pairs)}
        case list() | tuple():
            items = [_canonical(item) for item in value]
            return _sorted(items) if is_set and isinstance(value, list) else items
        case set() | frozenset():
            return _sorted(map(_canonical, value))
        case numbers.Integral():
            return int(value)
        case float():
            return int(value) if value.is_integer() else float(value)
        case pd.Timestamp():
            return {"time": (value.tz_convert("UTC") if value.tz else value).isoformat()}
        case pd.Timedelta():
            return {"duration": value.isoformat()}
    if callable(value):
        return {"function": function_name(value)}
    if pd.api.types.is_list_like(value) and isinstance(value, Iterable):  # The text of an array is cut short.
        return _canonical(value.to_dict("list") if isinstance(value, pd.DataFrame) else list(value))
    return {"text": str(value)}


def _sorted(items: Iterable[Json]) -> list[Json]:
    return [item for _, item in sorted({json.dumps(item): item for item in items}.items())]


def _expression(node: tree.Node) -> Json:
    """Without its spaces, quotes and brackets, and the order of what `and`, `or` and `in` join."""
    match node:
        case tree.Name(label):
            return ["name", _canonical(label)]
        case tree.Constant(value):
            return ["constant", _canonical(value)]
        case tree.FunctionCall(function, operands):
            return ["call", function, *map(_expression, operands)]
        case tree.IfElse(test, body, otherwise):
            return ["if", *map(_expression, (test, body, otherwise))]
        case tree.ComparisonChain(signs, operands):
            return ["compare", list(signs), *map(_expression, operands)]
        case tree.In(operand, values, lists_missing, is_negated):
            return ["in", _expression(operand), _sorted(map(_canonical, values)), lists_missing, is_negated]
        case tree.IsMissing(operand):
            return ["missing", _expression(operand)]
        case tree.Not(operand):
            return ["not", _expression(operand)]
        case tree.Logic(sign, operands):
            return [sign, *_sorted(map(_expression, operands))]
