"""Numbers and times that cannot be right: stand-ins, extremes, and those outside an accepted range."""

import numbers
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.detect import wrong_values
from dqlab.detectors.finding import ERROR, Finding
from dqlab.repair.proposing import markers
from dqlab.repair.proposing.context import ProposalContext
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, as_key
from dqlab.validation.checks.values import Between
from dqlab.validation.rule import Rule
from dqlab.validation.suggesting.bands import outwards

_NEARLY = 0.1


def plain_stand_ins(bench: ProposalContext, key: ColumnKey) -> None:
    """These go first, so that blanking them never waits on a question that would also mend them."""
    for found in wrong_values(bench.first_state, key) if bench.kinds[key] == kinds.NUMBER else ():
        is_sure = found.stand_ins and found.severity == ERROR
        if is_sure and (plain := markers.plain_in(bench.slate.columns[key], found.stand_ins)):
            bench.propose("blank", found.message, 0.95, found.kind, column=key, values=plain)


def out_of_range(bench: ProposalContext, key: ColumnKey) -> None:
    if (kind := bench.numbers_state.schema.kinds.get(key)) not in (kinds.NUMBER, kinds.TIMESTAMP):
        return
    for found in wrong_values(bench.numbers_state, key):
        if found.stand_ins:
            _stand_ins(bench, key, found)
        elif found.sound and kind == kinds.NUMBER:
            _extremes(bench, key, found)


def _stand_ins(bench: ProposalContext, key: ColumnKey, found: Finding) -> None:
    values, own = list(found.stand_ins), bench.slate.columns[key]
    if own.dtype.kind == "M":
        zone = own.dt.tz
        values = [
            pd.Timestamp(value, tz="UTC").tz_convert(zone) if zone else pd.Timestamp(value)
            for value in values
        ]
    if found.severity != ERROR:
        named = display.listing([display.cell(value) for value in values], joiner="or")
        question = f"Does {named} stand for a missing value in {key}?"
        bench.propose("blank", found.message, 0.6, found.kind, question, column=key, values=values)
        return
    plain = markers.plain_in(own, values)
    for listed, confidence in ((plain, 0.95), ([value for value in values if value not in plain], 0.9)):
        if listed:
            bench.propose("blank", found.message, confidence, found.kind, column=key, values=listed)


def _extremes(bench: ProposalContext, key: ColumnKey, found: Finding) -> None:
    values = pd.to_numeric(bench.slate.columns[key], errors="coerce").astype(float)
    values = values[np.isfinite(values)]
    (low, high), is_high = map(float, found.sound), found.is_high
    side, edge = (1, high) if is_high else (-1, low)
    if not len(beyond := values[side * values > side * edge]):
        return
    # The bound leaves room for later batches: up to half of the gap, or the whole ordinary range.
    room = min((side * beyond).min() / 2 - side * edge / 2, high - low) or abs(beyond - edge).min() / 2
    bound, name = outwards(edge + side * room, -side, room), "high" if is_high else "low"
    # A sensor that fails often reads 0. Far values that fill a group, as a region's do, may be real.
    is_far = bench.slate.rows.isin(beyond.index)
    is_scattered = bench.unexplained(is_far, [key]).sum() > len(beyond) / 2
    if is_scattered and (found.severity == ERROR or not beyond.any()):
        bench.propose("blank", found.message, 0.8, found.kind, column=key, **{name: bound})
        return
    question = f"The {'highest' if is_high else 'lowest'} values of {key} may be real. Should they be"
    bench.propose(
        "blank", found.message, 0.5, found.kind, f"{question} blanked?", column=key, **{name: bound}
    )
    bench.propose("clip", found.message, 0.4, found.kind, f"{question} clipped?", column=key, **{name: edge})


def outside_the_rules(bench: ProposalContext, rules: Sequence[Rule]) -> None:
    """A value that is just outside is clipped. One that is far outside says nothing, and is blanked."""
    for rule in rules:
        check = rule._check
        is_plain = not {"where", "max_share", "max_count"} & rule._options.keys()
        if not isinstance(check, Between) or not is_plain or (key := as_key(check.column)) not in bench.keys:
            continue
        if check.inclusive != "both" or not all(
            isinstance(end, numbers.Real | None) for end in (check.low, check.high)
        ):
            continue
        values = pd.to_numeric(bench.slate.columns[key], errors="coerce").astype(float)
        inside = values.clip(check.low, check.high)
        margin = _NEARLY * float(inside.max() - inside.min())
        if not np.isfinite(margin):
            continue
        ends = {name: end for name, end in (("low", check.low), ("high", check.high)) if end is not None}
        wide = {
            name: outwards(end + (side := 1 if name == "high" else -1) * margin, side, margin)
            for name, end in ends.items()
        }
        reason = f"It was accepted that {rule}."
        bench.propose("blank", f"{reason} These are far outside.", 0.85, "", column=key, **wide)
        bench.propose("clip", f"{reason} These are just outside.", 0.85, "", column=key, **ends)
