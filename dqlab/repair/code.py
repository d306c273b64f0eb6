"""Fixes as plain pandas code: the source of their recipes, and a function that calls them."""

import inspect
import symtable
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial

from dqlab.common import display, errors
from dqlab.detectors import spikes
from dqlab.detectors.remedies import merging, recipes, strays
from dqlab.repair.cell_steps import CellStep
from dqlab.repair.effects import FixTask
from dqlab.repair.fix import Fix
from dqlab.repair.imputing import ImputeCells
from dqlab.repair.row_steps import Collapse
from dqlab.repair.running import MOST_PASSES, in_order
from dqlab.repair.step import FixStep
from dqlab.table.labels import ColumnKey
from dqlab.validation.code import literal

_CLEAN = """def clean(data):
    given = data.reset_index(drop=True)
    stamps = pd.Series(data.index if isinstance(data.index, pd.DatetimeIndex) else 0, given.index)
    df = fix(given.copy(), given, stamps, data.index)
{again}    for at in range(df.shape[1]):
        df.isetitem(at, storable(given.iloc[:, at], df.iloc[:, at]))
    return df.set_axis(data.index[df.index])
"""
_AGAIN = f"""    for _ in range({MOST_PASSES - 1}):  # One fix can bring up work for an earlier one.
        before, df = df, fix(df.copy(), given, stamps, data.index, again=True)
        if df.equals(before):
            break
"""
_LIBRARIES = ("import numpy as np", "import pandas as pd")
_LONGEST_LINE = 100
_RECIPES = vars(spikes) | vars(recipes) | vars(merging) | vars(strays)


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


def _label(label: Hashable) -> str:
    if isinstance(label, ColumnKey) and label.occurrence:
        raise errors.BadValue(f"Code cannot name {label}, as its label is repeated. Rename the column first.")
    return literal(label.label if isinstance(label, ColumnKey) else label)


def _column(frame: str, label: Hashable) -> _Code:
    if label == "index":
        return _Code(f'{frame}.get("index", stamps[{frame}.index])')
    return _Code(f"{frame}[{_label(label)}]")


def _spelled(value: object) -> str:
    if isinstance(value, _Code) or (isinstance(value, list) and all(isinstance(v, _Code) for v in value)):
        return repr(value)
    if isinstance(value, dict) and len(literal(value)) > _LONGEST_LINE:
        return "{\n" + "".join(f"        {literal(k)}: {literal(v)},\n" for k, v in value.items()) + "    }"
    return literal(value)


def _lines(step: FixStep, df: str) -> list[str]:
    """Code that applies a step to the frame named `df`."""
    if isinstance(step, CellStep):
        values = own = f"{df}[{_label(step.column)}]"
        for recipe, columns, options in step.remedy.calls(partial(_column, df)):
            given = [*map(_spelled, columns), *(f"{name}={_spelled(held)}" for name, held in options.items())]
            values = f"{recipe.__name__}({', '.join([values, *given])})"
        return [f"{own} = typed({own}, {values})"]
    if isinstance(step, Collapse):
        key = [_column(df, label) for label in step.key]
        return [
            f"codes, choices = key_codes({key!r}), {_spelled(step.choices or {})}",
            f"for label in {df}:",
            f'    values = collapsed({df}[label], codes, choices.get(label, "first"))',
            f"    {df}[label] = typed({df}[label], values)",
            f"{df} = {df}[~codes.duplicated()].copy()",
        ]
    if isinstance(step, ImputeCells):
        label = _label(step.column)
        terms = ", ".join(f"{name}={literal(value)}" for name, value in step.options.items())
        frame = df
        if step.reads_one_column and step.time != "index":
            frame = f"{df}[[{', '.join(map(_label, dict.fromkeys(step.labels)))}]]"
            if step.time is not None and not step.groups:
                frame = f"({df} if {_column(df, step.time)}.duplicated().any() else {frame})"
        only = f"given[{label}].{'isna' if step.only == 'gaps' else 'notna'}().loc[{df}.index]"
        return [
            "import dqlab  # The imputers are not plain pandas.",
            f"read = {frame}.set_axis(index[{df}.index])",
            f"dq = dqlab.DataQuality(read, time={literal(step.time)}, by={literal(step.groups)})",
            f"filled = dq.impute([{label}], {terms}).data[{label}].set_axis({df}.index)",
            *([f"filled = replaced({df}[{label}], {only}, filled)"] if step.only else []),
            f"{df}[{label}] = typed({df}[{label}], filled)",
        ]
    compared = f"[*(values for _, values in {df}.items()), stamps[{df}.index]]"
    return [f"{df} = {df}[~codes_of({compared}).duplicated()].copy()"]


def _independently(task: FixTask) -> list[str]:
    step = task.step
    if step.parses:
        return _lines(step, "df")
    lines = [
        "assumed = given.copy()",
        *(line for one in task.assumed or () for line in _lines(one, "assumed")),
    ]
    lines += ["new = assumed.copy()", *_lines(step, "new")]
    merging = "df[{0}] = merged(df[{0}], given[{0}], assumed[{0}], new[{0}])"
    if isinstance(step, CellStep | ImputeCells):
        return [*lines, merging.format(_label(step.column))]
    lines.append("df = df[df.index.isin(new.index)].copy()")
    return (
        [*lines, "for label in df:", f"    {merging.format('label')}"]
        if isinstance(step, Collapse)
        else lines
    )


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    """The global names that some code reads, as Python's compiler finds them."""
    yield from (name.get_name() for name in scope.get_symbols() if name.is_global() and name.is_referenced())
    for inner in scope.get_children():
        yield from _globals_in(inner)


def _gather(code: str, known: Mapping[str, object], sources: dict[str, str], imports: set[str]) -> None:
    """Adds the imports that some code needs, and its recipes, each after those that it calls."""
    for name in _globals_in(symtable.symtable(code, "<fixes>", "exec")):
        if name not in known or name in sources:
            continue
        if inspect.ismodule(held := known[name]):
            imports.add(f"import {name}" if name == held.__name__ else f"import {held.__name__} as {name}")
        elif (
            callable(held)
            and inspect.isfunction(held := inspect.unwrap(held))
            and held.__module__.startswith("dqlab.")
        ):
            sources[name] = source = inspect.getsource(held)
            _gather(source, held.__globals__, sources, imports)
            sources[name] = sources.pop(name)
        else:
            imports.add(f"from {held.__module__} import {name}")


def script(fixes: Sequence[Fix]) -> str:
    lines = [f"# Left out, as it is a question: {fix}" for fix in fixes if fix.question]
    chosen = [fix for fix in fixes if not fix.question]
    runs_again = any(fix._assumed is None for fix in chosen)
    for fix in (chosen[at] for at in in_order([fix._task for fix in chosen])):
        own = _lines(fix._step, "df") if fix._assumed is None else _independently(fix._task)
        if runs_again and fix._assumed is not None:
            own = ["if not again:", *(f"    {line}" for line in own)]
        lines += [f"# {display.printable(fix.reason) or fix}", *own]
    body = "".join(f"    {line}\n" for line in [*lines, "return df"])
    own_code = [
        f"def fix(df, given, stamps, index{', again=False' if runs_again else ''}):\n{body}",
        _CLEAN.format(again=_AGAIN if runs_again else ""),
    ]
    sources: dict[str, str] = {}
    imports = set(_LIBRARIES)
    _gather("".join(own_code), _RECIPES, sources, imports)
    standard = sorted(imports - set(_LIBRARIES), key=lambda line: (line.startswith("from"), line))
    return "\n\n".join(["\n".join([*standard, "", *_LIBRARIES, ""]), *sources.values(), *own_code])
