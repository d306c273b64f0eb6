"""Rules as Python source. Every value is written as a literal, so users' text stays text."""

import math
from collections.abc import Mapping

import pandas as pd

from dqlab.common.registry import function_name
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import Check


def literal(value: object) -> str:
    if isinstance(value, ColumnKey):
        return f"next(key for key in dq.columns if key == {literal(tuple(value))})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({literal(value[0])},)" if len(value) == 1 else f"({', '.join(map(literal, value))})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return f"pd.{type(value).__name__}({literal(str(value))})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str) and not {"'", '"'} & set(value):
        return f'"{repr(value)[1:-1]}"'
    if callable(value):
        return name if (name := function_name(value)).isidentifier() else "..."
    return repr(value)


def call(check: Check, options: Mapping[str, object]) -> str:
    given = {**check.given, **options}
    words: list[str] = []
    for name, is_spread in check.positional().items():
        value = given.pop(name, [])
        if name == "columns" and isinstance(value, list) and (is_spread or len(value) == 1):
            words += map(literal, value)
        else:
            words.append(literal(value))
    for name, value in given.items():
        is_time = name in ("low", "high") and isinstance(value, pd.Timestamp | pd.Timedelta)
        words.append(f"{name}={literal(str(value) if is_time else value)}")
    return f"rules.{check.kind}({', '.join(words)})"


def script(calls: list[str]) -> str:
    imports = ["import pandas as pd"] if any("pd.Time" in one for one in calls) else []
    lines = [*imports, "import dqlab", "from dqlab import rules", "", "suite = dqlab.Suite(["]
    return "\n".join([*lines, *(f"    {one}," for one in calls), "])", ""])
