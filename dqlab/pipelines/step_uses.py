"""What each step takes its columns for. A stray cell can make a column text, and must not change that."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from dqlab.pipelines.expressions import Expression
from dqlab.pipelines.kinds.aggregating import Aggregate
from dqlab.pipelines.kinds.base import Step
from dqlab.pipelines.kinds.casting import Cast
from dqlab.pipelines.kinds.cleaning import Clean
from dqlab.pipelines.kinds.columns import Derive, Filter, Select
from dqlab.pipelines.kinds.grouping import OF_NUMBERS
from dqlab.pipelines.kinds.imputing import ImputeStep
from dqlab.pipelines.kinds.joining import Join
from dqlab.pipelines.kinds.users import Function
from dqlab.pipelines.kinds.validating import Validate
from dqlab.pipelines.kinds.watching import Histogram
from dqlab.table import arrow_types
from dqlab.table.expressions.functions import Use
from dqlab.table.expressions.tree import Name
from dqlab.table.expressions.uses import ExpressionUses, use_beside
from dqlab.validation import files
from dqlab.validation.rule import WARNING

Types = Mapping[str, pa.DataType]
Uses = Iterator[tuple[str, Use]]
_OF_FIGURES = {"min": Use.ORDER, "max": Use.ORDER, "distinct": Use.KEY, "mode": Use.KEY}
_OF_FIGURES |= dict.fromkeys(OF_NUMBERS, Use.NUMBER)
_FIXES_OF_NUMBERS = ("clip", "blank_spikes", "blank_flat", "impute")


class Mention(NamedTuple):
    """One place where an expression names a column."""

    column: str
    use: Use
    expression: Expression
    node: Name


def uses_of(step: Step, types: Types, looked_in: pa.Schema | None = None) -> Uses:
    """`types` are those of its input, as far as they are known. `looked_in` is a join's other stream."""
    yield from ((own.column, own.use) for own in mentions_in(step, types))
    match step:
        case Aggregate():
            yield from _as(step.grouping.by, Use.KEY)
        case Join():
            theirs = step.source.table().schema if step.source else looked_in or pa.schema([])
            for ours, name in zip(step.ours, step.theirs, strict=True):
                if name in theirs.names:
                    yield ours, use_beside(theirs.field(name).type) or Use.TEXT
        case ImputeStep():
            yield from _of_impute(step)
        case Histogram():
            yield step.column, Use.NUMBER if step.has_range else Use.VALUE
        case Cast():
            yield from ((name, Use.TEXT) for name, own in step.spellings.items() if _is_text(own.type))
        case Validate():
            # These rules say themselves what a stray cell counts for.
            for rule in step.rules:
                is_lenient = rule._has_tolerance or rule.severity == WARNING
                yield from _as([*files.spelled_names(rule), *(rule.columns if is_lenient else ())], Use.TEXT)
        case Clean():
            yield from _of_fixes(step, types)
        case Function():
            yield from _as(types, Use.KEY)


def mentions_in(step: Step, types: Types) -> Iterator[Mention]:
    """The places where the step's expressions name a column of its input."""
    match step:
        case Filter():
            yield from _mentions(step.condition, types, Use.BOOLEAN)
        case Derive():
            made: set[str] = set()
            for name, formula in step.formulas.items():
                known = {column: dtype for column, dtype in types.items() if column not in made}
                yield from (own for own in _mentions(formula, known) if own.column not in made)
                made.add(name)
        case Aggregate():
            for figure in step.grouping.figures:
                if figure.of:
                    yield from _mentions(figure.of, types, _OF_FIGURES.get(figure.function))


def _mentions(expression: Expression, types: Types, wanted: Use | None = None) -> Iterator[Mention]:
    uses = ExpressionUses({name: use_beside(types[name]) for name in expression.columns if name in types})
    return (Mention(str(name.label), use, expression, name) for name, use in uses.of(expression.tree, wanted))


def keeps(step: Step, column: str) -> bool:
    """Whether the cells of a column leave the step as they came."""
    match step:
        case Select():
            return column not in {*step.renamed, *step.renamed.values()}
        case Derive():
            return column not in step.formulas
        case Cast():
            return column not in step.spellings
        case ImputeStep():
            return column not in step.columns
        case Clean():
            return all(
                one.kind == "drop_duplicates" or one.column not in (None, column) for one in step.fixes
            )
        case Join():
            return column in step.ours or not step.adds(column)
    return isinstance(step, Filter | Validate) or step.only_watches


def _as(names: Iterable[object], use: Use) -> Uses:
    return ((str(name), use) for name in names)


def _is_text(dtype: pa.DataType) -> bool:
    return arrow_types.is_text(arrow_types.decoded(dtype))


def _of_impute(step: ImputeStep) -> Uses:
    if step.method is None:
        use = Use.TEXT if isinstance(step.value, str) else Use.VALUE
    else:
        use = Use.NUMBER if step.method in ("mean", "median") else Use.VALUE
    yield from _as(step.columns, use)
    yield from _as(step.by, Use.KEY)
    yield from _as([*step.using, *filter(None, [step.time])], Use.VALUE)


def _of_fixes(step: Clean, types: Types) -> Uses:
    for one in step.fixes:
        held = one.parameters
        if one.column is None:
            yield from _as(types, Use.DUPLICATES)
            choices = held.get("choices") or {}
            yield from _as(
                (n for n, how in choices.items() if how in ("min", "max", "mean", "median")), Use.VALUE
            )
        elif one.kind != "trim":
            listed = [*(held.get("mapping") or ()), *(held.get("values") or ())]
            listed += [held[end] for end in ("low", "high") if held.get(end) is not None]
            is_of_numbers = listed and not any(isinstance(value, str) for value in listed)
            yield str(one.column), Use.VALUE if is_of_numbers or one.kind in _FIXES_OF_NUMBERS else Use.TEXT
