"""Fixes as plain pandas code: the source of their recipes, and a function that calls them."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from dqlab import display, errors
from dqlab.baselines import glitches
from dqlab.constraints.code import literal
from dqlab.repair import recipes
from dqlab.repair.cell_steps import CellStep
from dqlab.repair.fix import Fix
from dqlab.repair.imputing import Impute
from dqlab.repair.row_steps import Collapse
from dqlab.repair.running import MOST_PASSES
from dqlab.repair.step import Step
from dqlab.tables.labels import ColumnKey

_HEAD = """import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
"""
_CLEAN = f"""def clean(data):
    df = data.reset_index(drop=True)
    stamps = pd.Series(data.index if isinstance(data.index, pd.DatetimeIndex) else 0, df.index)
    for _ in range({MOST_PASSES}):  # One fix can bring up work for an earlier one.
        before, df = df, fix(df.copy(), stamps).infer_objects()
        if df.equals(before):
            break
    return df.set_axis(data.index[df.index])
"""
_LONGEST_LINE = 100


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


def _label(label: Any) -> str:
    if isinstance(label, ColumnKey) and label.occurrence:
        raise errors.BadValue(f"Code cannot name {label}, as its label is repeated. Rename the column first.")
    return literal(label.label if isinstance(label, ColumnKey) else label)


def _column(label: Any) -> _Code:
    return _Code('df.get("index", stamps[df.index])' if label == "index" else f"df[{_label(label)}]")


def _spelled(value: Any) -> str:
    if isinstance(value, _Code) or (isinstance(value, list) and all(isinstance(v, _Code) for v in value)):
        return repr(value)
    if isinstance(value, dict) and len(literal(value)) > _LONGEST_LINE:
        return "{\n" + "".join(f"        {literal(k)}: {literal(v)},\n" for k, v in value.items()) + "    }"
    return literal(value)


def _lines(step: Step) -> list[str]:
    if isinstance(step, CellStep):
        columns, options = step.call(_column)
        given = [*map(_spelled, columns), *(f"{name}={_spelled(value)}" for name, value in options.items())]
        return [f"df[{_label(step.column)}] = {type(step).recipe.__name__}({', '.join(given)})"]
    if isinstance(step, Collapse):
        return [
            f"codes, choices = key_codes({list(map(_column, step.key))!r}), {_spelled(step.choices or {})}",
            "for label in df:",
            '    df[label] = collapsed(df[label], codes, choices.get(label, "first"))',
            "df = df[~codes.duplicated()].copy()",
        ]
    if isinstance(step, Impute):
        label = _label(step.column)
        terms = ", ".join(f"{name}={literal(value)}" for name, value in step.options.items())
        frame = "df.infer_objects()" + ".set_axis(stamps[df.index])" * (step.time == "index")
        return [
            "import dqlab  # The imputers are not plain pandas.",
            f"dq = dqlab.DataQuality({frame}, time={literal(step.time)}, by={literal(step.groups)})",
            f"df[{label}] = dq.impute([{label}], {terms}).data[{label}].array",
        ]
    return ["df = df[~codes_of([*(df[label] for label in df), stamps[df.index]]).duplicated()].copy()"]


def _sources(code: str, found: dict[str, str]) -> dict[str, str]:
    """Those of the recipes that some code calls, each after the ones that it calls."""
    for name in re.findall(r"(?<![\w.])([a-z_]+)(?=[(,)])", code):
        function: Callable[..., Any] | None = (vars(glitches) | vars(recipes)).get(name)
        if inspect.isfunction(function) and name not in found:
            found[name] = ""
            _sources(source := inspect.getsource(function), found)
            found[name] = found.pop(name) or source
    return found


def script(fixes: Sequence[Fix]) -> str:
    lines = []
    for fix in fixes:
        if fix.question:
            lines.append(f"# Left out, as it is a question: {fix}")
        else:
            lines += [f"# {display.printable(fix.reason) or fix}", *_lines(fix._step)]
    body = "".join(f"    {line}\n" for line in [*lines, "return df"])
    return "\n\n".join([_HEAD, *_sources(body, {}).values(), f"def fix(df, stamps):\n{body}", _CLEAN])
