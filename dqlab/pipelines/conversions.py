"""Text that reaches a step which needs numbers or times: a cast before the step reads what it spells.

A step that must see the text too, or only watches, reads the values itself, and no row is set aside.
"""

import copy
from collections.abc import Collection, Iterable

import pyarrow as pa

from dqlab.common import errors
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.aggregate import Aggregate
from dqlab.pipelines.kinds.base import Step
from dqlab.pipelines.kinds.cast import Cast
from dqlab.pipelines.kinds.columns import Derive, Filter
from dqlab.pipelines.kinds.join import Join
from dqlab.pipelines.text_survey import Hints, verdict_on
from dqlab.table import arrow_types, parsing
from dqlab.table.expressions.functions import Use

# The type of a column with no values, for each use that text cannot serve.
_NEEDED = {Use.NUMBER: pa.float64(), Use.TIME: pa.timestamp("us"), Use.BOOLEAN: pa.bool_()}
# The share of its cells that must be values. Where text would do too, it takes more to overrule that.
_SHARES = dict.fromkeys([*_NEEDED, Use.ORDER], 0.5) | {Use.VALUE: 0.9}


def wanted(
    stated: Collection[str], graph: Graph, step: Step, schemas: dict[str, pa.Schema]
) -> dict[str, Use]:
    """The columns of text that the step takes for values.

    `stated` are the source's columns whose types the user gave. Those stay text, as does a cast to text.
    """
    types = {field.name: field.type for field in schemas[step.input]}
    found = set(step.uses(types, schemas[step.inputs[-1]] if step.inputs[1:] else None))
    return {
        name: min(uses, key=lambda use: use.value)
        for name, dtype in types.items()
        if arrow_types.is_text(arrow_types.decoded(dtype))
        and (uses := [use for use in _SHARES if (name, use) in found])
        and ((name, Use.TEXT) not in found or isinstance(step, Filter | Derive | Aggregate))
        and not _is_stated(name, stated, graph.lineage(step.input))
    }


def must_wait(stated: Collection[str], graph: Graph, step: Step, schemas: dict[str, pa.Schema]) -> bool:
    """Whether the step can be checked only once some text has been seen."""
    if isinstance(step, Join) and step.lookup:
        keys = (own.type for own in schemas[step.lookup] if own.name in step.theirs)
        if any(map(arrow_types.is_text, keys)):
            return True
    return bool(wanted(stated, graph, step, schemas))


def with_inferred_keys(stated: Collection[str], graph: Graph, step: Step, schema: pa.Schema) -> Step:
    """An aggregate is told which columns nobody declared to be text."""
    if not isinstance(step, Aggregate):
        return step
    own, before = copy.deepcopy(step), graph.lineage(step.input)
    own.grouping.inferred = {name for name in schema.names if not _is_stated(name, stated, before)}
    return own


def _is_stated(name: str, stated: Collection[str], lineage: Iterable[Step]) -> bool:
    is_stated = name in stated
    for step in lineage:
        if not step.keeps(name):
            is_stated = isinstance(step, Cast)
    return is_stated


def spellings(wanted: dict[str, Use], seen: pa.Table, hints: Hints) -> dict[str, parsing.Spelling]:
    """`seen` is what a TextSurvey saw of them."""
    found: dict[str, parsing.Spelling] = {}
    for name, use in wanted.items():
        if (verdict := verdict_on(seen, name, _SHARES[use], hints)) is None:
            continue
        spelling = verdict.spelling
        if not verdict.cells:
            found |= {name: parsing.Spelling(_NEEDED[use])} if use in _NEEDED else {}
            continue
        # Such text is in order as it is, or is text on purpose.
        is_iso = pa.types.is_timestamp(spelling.type) and spelling.day_first is None and not spelling.type.tz
        if not verdict.strays and (use is Use.VALUE or (use is Use.ORDER and is_iso and not verdict.doubt)):
            continue
        if verdict.codes and verdict.codes == verdict.strays and use not in _NEEDED:
            continue
        if verdict.doubt:
            raise errors.BadValue(
                f"In {name}, {verdict.doubt}. Put a cast step before this one, with decimal or day_first."
            )
        found[name] = spelling
    return found


def cast_before(graph: Graph, step: Step, spellings: dict[str, parsing.Spelling]) -> tuple[Graph, Step]:
    """The graph with a cast on the way into `step`, and that cast."""
    taken = {name.casefold() for own in graph.steps for name in (own.name, own.output)}
    stem = f"cast for {step.name}"[:56].rstrip(" .-")
    name = next(
        n for n in (stem, *(f"{stem}_{at}" for at in range(2, len(taken) + 3))) if n.casefold() not in taken
    )
    cast = Cast(
        {column: own.type for column, own in spellings.items()}, name=name, input=step.input, output=name
    )
    cast.spellings = spellings
    listed = [
        new for own in graph.listed for new in ((cast, own.after(name)) if own.name == step.name else (own,))
    ]
    return Graph(listed, graph.outputs), cast
