"""A table's few rules: its keys, and those of the usual suggestions that its history does not cover."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.meanings import names
from dqlab.project.suggesting import keys, timing
from dqlab.project.suggesting.samples import Key, TableSample, unwarned
from dqlab.project.suggesting.tuning import TUNING
from dqlab.quality import DataQuality
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.shape import ANY
from dqlab.validation.executor import in_memory, stored_keys
from dqlab.validation.results.outcome import ERROR, FAILED, WARNED, Outcome
from dqlab.validation.rule import WARNING, Rationale, Rule, as_suggestion, make
from dqlab.validation.suggesting import tolerance
from dqlab.validation.suggesting.training_history import MOST_CODES

DECLARED = "The database declares it."
# The kinds that are taken, the most useful first. Sizes, columns and scales are left to the history.
_KINDS = ("holds", "compare", "one_of", "between", "not_null")


class Learned(NamedTuple):
    """`short` is what a rule file gets, and `usual` all that `suggest` gives for such rows."""

    short: list[Rule]
    usual: list[Rule]


@dataclass(frozen=True)
class Trial:
    """How a rule fares on each load of a sample."""

    rule: Rule
    outcomes: Sequence[Outcome]

    @classmethod
    def of(cls, rule: Rule, sample: TableSample, samples: Mapping[str, TableSample]) -> "Trial":
        loads = sample.contexts
        if foreign := stored_keys.foreign_table_of(rule):
            other = samples[foreign.name].lookup(tuple(theirs for _, theirs in foreign.pairs))
            return cls(rule, [stored_keys.against_stored(rule, load, other) for load in loads])
        # A key holds across the loads.
        return cls(
            rule,
            [
                in_memory.outcome(rule, one)
                for one in ([sample.context] if stored_keys.key_of(rule) else loads)
            ],
        )

    @property
    def broken(self) -> list[Outcome]:
        """Where a rule that only warns has warned, it is broken too."""
        only_warns = self.rule.severity == WARNING and not self.rule.warns_of_tolerated
        statuses = (FAILED, ERROR, WARNED) if only_warns else (FAILED, ERROR)
        return [one for one in self.outcomes if one.status in statuses]

    @property
    def holds_mostly(self) -> bool:
        """Whether so few loads break it that the fault may be theirs."""
        return len(self.broken) <= TUNING.most_faulty * len(self.outcomes)

    def tolerant(self) -> Rule | None:
        """The rule with room for the worst load, or None if that would leave little of it."""
        if not (broken := self.broken):
            return self.rule
        if not self.rule.marks_rows or not all(one.tested for one in broken):
            return None
        worst = max(broken, key=lambda one: one.failing / one.tested)
        if worst.failing > TUNING.most_tolerated * worst.tested:
            return None
        found = f"Up to {display.percent(worst.failing / worst.tested)} of a load's rows broke it."
        looser = self.rule.replace(max_share=tolerance.for_exceptions(worst.failing, worst.tested))
        return suggestion(looser, f"{self.rule.reason.partition(' Up to ')[0]} {found}")


def suggestion(rule: Rule, reason: str) -> Rule:
    return as_suggestion(rule, Rationale(reason))


def learned(
    samples: Mapping[str, TableSample], wanted: Sequence[str], *, are_judged: bool
) -> dict[str, Learned]:
    """The rules of the `wanted` tables. Unless the loads `are_judged`, a few of them may be faulty."""
    keys.infer_keys(samples)
    usual = {name: _usual_suggestions(samples[name]) for name in wanted}
    for name, rules in usual.items():
        samples[name].key = samples[name].key or _composite_key(samples[name], rules)
    keys.link_composite_keys(samples)
    return {
        name: Learned(_short_list(samples[name], usual[name], samples, are_judged), usual[name])
        for name in wanted
    }


def _usual_suggestions(sample: TableSample) -> list[Rule]:
    if sample.summaries is not None:
        return list(sample.summaries.suggest())
    if sample.frame.empty:
        return []
    is_timed = sample.time in sample.labels and sample.kind(sample.time) == kinds.TIMESTAMP
    with unwarned():
        if is_timed and not sample.is_snapshot:
            quality = DataQuality(sample.frame, time=sample.time, window="1D", tz=sample.tz)
        else:
            quality = DataQuality(sample.frame, time=None)
        return list(quality.suggest())


def _composite_key(sample: TableSample, usual: list[Rule]) -> Key:
    """A few loads do not show whether the next will repeat it, unless the key has the time in it."""
    for rule in usual:
        is_sure = rule.kind == "primary_key" and rule.severity != WARNING and len(rule.columns) > 1
        if not is_sure:
            continue
        if sample.is_snapshot or sample.time in rule.columns:
            return rule.columns
        # A month or a day comes round again.
        hints = {names.hint_of(ColumnKey(label)) for label in rule.columns}
        if sample.load_count >= TUNING.loads_for_limits and (
            hints.isdisjoint(meanings.CALENDAR) or "year" in hints
        ):
            return rule.columns
    return ()


def _short_list(
    sample: TableSample, usual: list[Rule], samples: Mapping[str, TableSample], are_judged: bool
) -> list[Rule]:
    def passing(rule: Rule) -> Rule | None:
        if sample.summaries is not None or (rule.reason == DECLARED and not are_judged):
            return rule
        trial = Trial.of(rule, sample, samples)
        return rule if trial.holds_mostly and not are_judged else trial.tolerant()

    rules = list(filter(None, map(passing, _key_rules(sample))))
    most = len(rules) + TUNING.most_rules
    for rule in _in_turns(sample, usual):
        if len(rules) < most and (own := passing(rule)):
            rules.append(own)
    # With no rule at all, the table would be unguarded.
    columns = dict.fromkeys(sample.frame.columns, ANY)
    return (
        rules
        if rules or not columns
        else [suggestion(make("schema", {"columns": columns}), "It has these columns.")]
    )


def _key_rules(sample: TableSample) -> Iterator[Rule]:
    if sample.key:
        reason = DECLARED if sample.is_key_declared else "It identifies a row."
        yield suggestion(make("primary_key", {"columns": list(sample.key)}), reason)
    for link in sample.links:
        given = {"columns": list(link.columns), "table": link.parent, "references": list(link.references)}
        yield suggestion(make("foreign_key", given), link.reason)


def _in_turns(sample: TableSample, usual: list[Rule]) -> list[Rule]:
    """Formulas come first, and that a row has its time and its parents. Then the kinds take turns."""
    placing = {sample.time, *(label for link in sample.links for label in link.columns)}
    ranked, turns = [], dict.fromkeys(_KINDS, 0)
    for rule in usual:
        if rule.kind in _KINDS and not rule.is_band and (own := _lasting(sample, rule, placing)):
            is_first = own.kind == "holds" or (own.kind == "not_null" and own.columns[0] in placing)
            turns[own.kind] += not is_first
            rank = 0 if is_first else turns[own.kind], _KINDS.index(own.kind)
            ranked.append((rank, own))
    return [rule for _, rule in sorted(ranked, key=lambda pair: pair[0])]


def _lasting(sample: TableSample, rule: Rule, placing: set[object]) -> Rule | None:
    """The part of a suggestion that will hold on nights to come."""
    columns, reason = set(rule.columns), rule.reason.partition(". ")[0].rstrip(".") + "."
    if rule.severity == WARNING or (len(sample.key) == 1 and columns == set(sample.key)):
        return None
    if rule.kind == "compare" and not columns <= set(timing.stamp_columns(sample)):
        return None
    if rule.kind in ("between", "one_of") and columns & {*placing, *sample.key}:
        return None
    is_early = sample.load_count < TUNING.loads_for_limits
    if rule.kind == "holds":
        return suggestion(_formula(sample, rule, is_early=is_early), reason)
    if rule.kind == "one_of":
        if (listed := len(rule.parameters["values"])) > TUNING.most_listed:
            return None
        if is_early or listed > MOST_CODES or rule.has_tolerance:
            warning = rule.replace(severity=WARNING, warn_tolerated=None)
            return suggestion(warning, "Only these were seen so far, so another warns.")
    if rule.kind == "not_null" and is_early and not sample.is_snapshot and not columns & placing:
        warning = rule.replace(severity=WARNING, max_share=None)
        return suggestion(warning, "It was never missing in the first loads, so a gap warns.")
    if rule.kind == "between" and (is_early or _has_trend(sample, rule.columns[0])):
        if rule.parameters["low"] != 0:
            return None
        rule, reason = rule.replace(high=None, inclusive=None), "It is never negative."
    if rule.kind in ("not_null", "between") and not columns & placing and sample.summaries is None:
        rule = _with_room(sample, rule)
    return suggestion(rule, reason)


def _formula(sample: TableSample, rule: Rule, *, is_early: bool) -> Rule:
    """A few wrong totals must fail. But the first loads may lack a rare exception, so one row only warns."""
    strict = Trial.of(rule.replace(max_share=None, warn_tolerated=None), sample, {})
    if not strict.holds_mostly:
        return rule
    if not (is_early and rule.warns_of_tolerated):
        return strict.rule
    rows = len(sample.frame) / (len(sample.loads) if sample.is_snapshot else sample.load_count)
    return rule.replace(max_share=min(float(f"{TUNING.odd_rows / rows:.2g}"), rule.parameters["max_share"]))


def _has_trend(sample: TableSample, label: Hashable) -> bool:
    """Whether it rises or falls from load to load, and so will leave any range."""
    each = (load[label] for load in sample.loads if label in load.columns and load.columns.is_unique)
    middles = pd.Series([pd.to_numeric(own, errors="coerce").astype(float).median() for own in each]).dropna()
    if middles.nunique() < 2:
        return False
    return bool(abs(np.corrcoef(middles.rank(), np.arange(len(middles)))[0, 1]) >= TUNING.trend)


def _with_room(sample: TableSample, rule: Rule) -> Rule:
    """A tolerance that was fitted to all the rows may not come to one row of a load."""
    if rule.kind == "not_null" and len(sample.frame) < TUNING.rows_to_be_complete:
        share = TUNING.unseen_gaps
    elif rule.warns_of_tolerated:
        share = tolerance.odd_rows(max(len(sample.frame) // len(sample.loads) // 2, 1)) or 0
    else:
        return rule
    return rule.replace(max_share=max(share, rule.parameters["max_share"] or 0), warn_tolerated=True)
