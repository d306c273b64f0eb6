"""Fixes that no detector asks for: of values outside an accepted range, and of gaps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dqlab.common import arguments, display
from dqlab.detectors.bounds import outwards
from dqlab.detectors.search import SeriesLayout, label_of
from dqlab.imputation.workspace import Workspace
from dqlab.repair.proposing.context import ProposalContext
from dqlab.table.labels import as_key
from dqlab.validation.rule import Rule

# The share of the range within which a value is just outside.
_NEARLY = 0.1
_MOST_MISSING, _LONGEST_GAP = 0.2, 12


def outside_the_rules(context: ProposalContext, rules: Sequence[Rule]) -> None:
    """A value that is just outside is clipped. One that is far outside says nothing, and is blanked."""
    for rule in rules:
        limits = dict(rule._check.comparisons)
        if not limits or not limits.keys() <= {">=", "<="} or rule._has_tolerance or "where" in rule._options:
            continue
        ends = {
            "low" if sign == ">=" else "high": end for sign, end in limits.items() if arguments.is_number(end)
        }
        if len(ends) < len(limits) or (key := as_key(rule.columns[0])) not in context.search.keys:
            continue
        values = pd.to_numeric(context.frame.columns[key], errors="coerce").astype(float)
        inside = values.clip(ends.get("low"), ends.get("high"))
        margin = _NEARLY * float(inside.max() - inside.min())
        if not np.isfinite(margin):
            continue
        wide = {
            name: outwards(end + (side := 1 if name == "high" else -1) * margin, side, margin)
            for name, end in ends.items()
        }
        reason = f"It was accepted that {rule}."
        context.propose("blank", f"{reason} These are far outside.", 0.85, "", "", column=key, **wide)
        context.propose("clip", f"{reason} These are just outside.", 0.85, "", "", column=key, **ends)


def fillings(context: ProposalContext, series: SeriesLayout | None) -> None:
    """Outside a series, a value is often missing for a reason. There only blanked columns are offered."""
    blanked = {fix.column for fix in context.fixes if fix.kind.startswith("blank")}
    keys = [
        key
        for key in context.search.keys
        if context.search.is_measured(key, series)
        and (series or label_of(key) in blanked)
        and 0 < context.frame.columns[key].isna().mean() <= _MOST_MISSING
    ]
    if keys and series and not series.groups:  # The imputers also tell apart series that share no stamp.
        by = Workspace.of(context.search.parsed_state).arrangement.layout.by
        series = series._replace(groups=[label_of(key) for key in by if key in context.search.keys])
    given: dict[str, object] = {"method": "median"}
    if series:
        given = {"method": "linear", "max_gap": _LONGEST_GAP, "time": series.time, "groups": series.groups}
    for key in keys:
        is_missing, came_missing = context.frame.columns[key].isna(), context.frame.given(key).isna()
        reason = (
            f"{key} is {display.percent(is_missing.mean())} missing. compare_imputers may find a better way."
        )
        if came_missing.any():
            question = f"Should the gaps in {key} be filled with estimates?"
            context.propose("impute", reason, 0.5, "", question, column=key, only="gaps", **given)
        if (is_missing & ~came_missing).any():
            question = f"Should estimates replace the cells of {key} that other fixes would blank?"
            context.propose("impute", reason, 0.5, "", question, column=key, only="blanked", **given)
