"""Suggestions for a column of text, categories or booleans, and for one of mixed types."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.meanings import names
from dqlab.meanings.sample import distinct_in
from dqlab.metrics.definition import counts_of
from dqlab.summaries import ragged
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.text import TEXT
from dqlab.table import kinds, meanings, parsing
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import bands, patterns, sets
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_MOSTLY, _RARE, _SLIGHT = 0.95, 0.002, 0.02
_FEWEST_ROWS = 15
_NEW_TO_MOVE = 0.3


class Words:
    """A column's distinct text, with the windows that have it. Past the limit of exact counts, a sample."""

    def __init__(self, study: TrainingHistory, key: ColumnKey) -> None:
        whole, cells = (counts_of(s.lanes[kinds.TEXT]) for s in (study.overall(key), study.by_window(key)))
        assert whole.labels is not None
        self.text, self.rows = whole.labels, whole.counts
        places = np.searchsorted(whole.values, cells.values).clip(max=len(whole.values) - 1)
        is_known = whole.values[places] == cells.values
        self._places, self._owners = places[is_known], ragged.owners(cells.bounds)[is_known]
        self._is_placed = np.bincount(self._places, minlength=len(self.rows)) > 0
        self.is_wrong = np.zeros(len(self.rows), dtype=bool)
        if any(found.placeholders or found.kind == "spellings" for found in study.findings(key)):
            self.is_wrong = sets.wrong_text(study, key, pd.Series(self.rows, self.text.to_pylist()))
        early = np.cumsum(study.usable) <= max(study.usable.sum() // 2, 1)
        is_new = self.rows[~self.seen_in(study.cells(early))].sum() > _NEW_TO_MOVE / 2 * self.rows.sum()
        self.is_moving = bool(is_new or np.mean(self.rows == 1) > 0.9 or not study.is_long)

    def seen_in(self, cells: np.ndarray) -> np.ndarray:
        found = ~self._is_placed
        found[self._places[cells[self._owners]]] = True
        return found

    def windows_with(self, chosen: np.ndarray) -> int:
        return len(np.unique(self._owners[chosen[self._places]]))


def suggestions(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    listed = list(sets.closed(study, key))
    yield from listed
    is_closed = any(candidate.rule.severity != WARNING for candidate in listed)
    if kinds.TEXT in study.overall(key).lanes and not is_closed:
        yield from list(_type(study, key)) or itertools.islice(_form(study, key), 1 if listed else None)
    is_few = distinct_in(study.overall(key))[0] <= sets.MOST_LISTED and (
        is_closed or (listed and study.is_long)
    )
    is_varied = distinct_in(study.overall(key))[0] > 1
    is_few = is_few and sets.padded_share(study, key) <= _SLIGHT
    yield from (is_few and is_varied and list(bands.distribution(study, key))) or bands.variety(study, key)


def majority_type(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    overall = study.overall(key)
    family, lane = max(overall.lanes.items(), key=lambda entry: entry[1].count[0])
    if len(overall.lanes) > 1 and (share := lane.count[0] / overall.present[0]) >= 0.8:
        kind = kinds.kind_of_family(family)
        evidence = f"{display.percent(share)} of its values are of kind {kind}."
        rule = study.rule("has_type", column=key, type=kind)
        yield RuleCandidate(
            rule, "Its types are mixed, and one prevails.", evidence, worth=4, finds_dirt=True
        )


def _type(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    text = study.state.store.summary(SummaryRequest(TEXT, (key,)))
    if text.traits.get("code", 0) or names.hint_of(key) == meanings.KEY:
        return
    real = max(text.count - sum(text.placeholders.values()), _FEWEST_ROWS)
    for trait, kind in (("number", kinds.NUMBER), ("date", kinds.TIMESTAMP)):
        if (count := text.traits.get(trait, 0)) >= _MOSTLY * real:
            rule = study.rule("has_type", column=key, type=kind, parse=True)
            evidence = f"{count:,} of {display.count(text.count, 'value')} read as a {trait}."
            yield RuleCandidate(rule, f"It holds {trait}s as text.", evidence, worth=4, finds_dirt=True)


def _odd_ones(study: TrainingHistory, words: Words) -> np.ndarray:
    """A handful of values whose shape is unlike all the rest's. They are exceptions, and teach nothing."""
    runs = pc.replace_substring_regex(parsing.shapes(words.text), "(A)+|(a)+|(9)+", r"\1\2\3")
    codes = runs.dictionary_encode().indices.to_numpy()
    sizes = np.bincount(codes, words.rows * ~words.is_wrong)
    is_odd = (sizes < _RARE * sizes.sum())[codes] & ~words.is_wrong
    is_rare = words.windows_with(is_odd) <= max(study.false_alarms / 2 * study.usable.sum(), 1)
    is_uniform = np.count_nonzero(sizes >= _RARE * sizes.sum()) <= 2
    return is_odd & is_rare & is_uniform & (words.rows[is_odd].sum() <= _RARE * sizes.sum())


def _form(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    words = Words(study, key)
    if words.rows.sum() < _FEWEST_ROWS:
        return
    sound = ~words.is_wrong & ~_odd_ones(study, words)

    def chosen(seen: np.ndarray) -> pa.Array:
        own = words.text.filter(sound & words.seen_in(study.cells(seen)))
        # Where padding is the habit, a batch without it is as good.
        trimmed = pc.utf8_trim_whitespace(own)
        return pa.concat_arrays([own, trimmed.filter(pc.not_equal(own, trimmed))])

    def fit(seen: np.ndarray, _slack: float) -> Rule | None:
        pattern = patterns.pattern_for(chosen(seen), is_moving=words.is_moving)
        return study.rule("matches", column=key, pattern=pattern) if pattern else None

    def fit_length(seen: np.ndarray, slack: float) -> Rule | None:
        lengths = pc.utf8_length(chosen(seen)).to_numpy()
        if not len(lengths):
            return None
        longest = (2 * int(lengths.max()) + int(lengths.max() - np.median(lengths)) * 3) * slack
        return study.rule("length", column=key, low=1, high=int(outwards(longest, 1, longest)))

    if not len(text := chosen(study.trusted)):
        return
    examples = display.listing([display.quoted(value) for value in text[:2].to_pylist()])
    rule, finds_dirt = fit(study.trusted, 1), bool(words.is_wrong.any())
    is_free = rule is None or rule.parameters["pattern"] == patterns.UNPADDED
    if rule:
        reason = (
            "No fixed form was found, but it should not be padded."
            if is_free
            else "New values are to be expected, but of the same form."
        )
        evidence = f"{display.count(len(text), 'value')} of this form, such as {examples}."
        yield RuleCandidate(rule, reason, evidence, fit, 3 if is_free else 5, finds_dirt)
    lengths = pc.utf8_length(text).to_numpy()
    if is_free and lengths.min() and (rule := fit_length(study.trusted, 1)):
        reason = "Text that is empty, or far longer than ever, is likely to be another field's."
        yield RuleCandidate(
            rule, reason, f"Seen: {lengths.min()} to {lengths.max()} characters.", fit_length, 2, finds_dirt
        )
