"""Suggestions for a column of text, categories or booleans, and for one of mixed types."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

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
from dqlab.validation.checks.text import CAPITALISED, IN_WORDS, LOWER_CASE, UNPADDED
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import bands, sets, tolerance
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_CLASSES = {"A": "A-Z", "a": "a-z", "9": "0-9"}
_MOST_STRUCTURES, _MOST_RUNS, _MOST_SIGNS = 2, 12, 3
_VALUES_TO_FIX_A_WIDTH = 10
_RUN = re.compile(r"A+|a+|9+|.", re.DOTALL)


def _escaped(sign: str) -> str:
    return "\\" + sign if sign in r"\.^$|?*+()[]{}" else sign


def pattern_for(text: pa.Array, *, is_moving: bool) -> str | None:
    """`text` has distinct values. Numbers and words in text that `is_moving` may grow longer."""
    lengths = pc.utf8_length(text).to_numpy()
    if not len(text) or not lengths.min():
        return None
    is_plain = lengths.max() <= parsing.LONGEST_SHAPE and pc.all(pc.ascii_is_printable(text)).as_py()
    if is_plain:
        shapes = parsing.shapes(text)
        tally = pc.value_counts(shapes)
        counted = dict(zip(*(field.to_pylist() for field in tally.flatten()), strict=True))
        has_zeros = pc.any(pc.match_substring_regex(text, r"(^|\D)0\d")).as_py()
        fixed = {"A", *(() if is_moving else "a"), *("9" if has_zeros or not is_moving else ())}
        if found := _by_structure(counted, fixed) or _by_characters(counted, lengths, fixed):
            return found
    return UNPADDED if pc.all(pc.equal(text, pc.utf8_trim_whitespace(text))).as_py() else None


def _letter_case(text: pa.Array) -> str:
    """The narrowest that all of some unpadded text has."""
    for pattern, breach in ((CAPITALISED, "^[a-z]"), (LOWER_CASE, "[A-Z]")):
        if not pc.any(pc.match_substring_regex(text, breach)).as_py():
            return pattern
    return UNPADDED


def _by_structure(counted: dict[str, int], fixed: set[str]) -> str | None:
    structures: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for shape in counted:
        structures[tuple(run[0] for run in _RUN.findall(shape))].append(shape)
        if len(structures) > _MOST_STRUCTURES:
            return None
    sizes = {structure: sum(counted[shape] for shape in shapes) for structure, shapes in structures.items()}
    # A structure that few values have is a sign of others that have not been seen.
    if min(sizes.values()) < _VALUES_TO_FIX_A_WIDTH or max(map(len, structures)) > _MOST_RUNS:
        return None
    if any("a" in structure and " " in structure and "9" not in structure for structure in structures):
        return None  # Names and phrases.
    return "|".join(_spelled(structure, structures[structure], fixed) for structure in sorted(structures))


def _spelled(structure: Sequence[str], shapes: list[str], fixed: set[str]) -> str:
    widths = np.array([[len(run) for run in _RUN.findall(shape)] for shape in shapes])
    words = []
    for sign, own in zip(structure, widths.T, strict=True):
        is_fixed = sign in fixed and own.min() == own.max()
        repeat = "+" if not is_fixed else f"{{{own[0]}}}" if own[0] > 1 else ""
        words.append(f"[{_CLASSES[sign]}]{repeat}" if sign in _CLASSES else _escaped(sign))
    return "".join(words)


def _by_characters(counted: dict[str, int], lengths: np.ndarray, fixed: set[str]) -> str | None:
    used = {sign for shape in counted for sign in shape}
    signs = sorted(used - _CLASSES.keys())
    # A sign that few values have is a sign of others, too.
    has_rare = any(sum(n for shape, n in counted.items() if sign in shape) < 3 for sign in signs)
    if " " in used or len(signs) > _MOST_SIGNS or has_rare or len(lengths) < _VALUES_TO_FIX_A_WIDTH:
        return None
    if {"A", "a"} & used:
        used.add("9")  # Among codes of letters, one with a digit turns up sooner or later.
    listed = "".join(span for sign, span in _CLASSES.items() if sign in used)
    listed += "".join("\\" + sign if sign in r"\]^-[" else sign for sign in signs)
    is_fixed = lengths.min() == lengths.max() and ("9" in fixed or lengths[0] > 15)
    return f"[{listed}]" + (f"{{{lengths[0]}}}" if is_fixed else "+")


_MOSTLY, _RARE, _SLIGHT = 0.95, 0.002, 0.02
_FEWEST_ROWS = 15
_NEW_TO_MOVE = 0.3
_ROWS_OF_A_CATEGORY, _VALUES_OF_A_DESIGN = 5, 100
# A form that must tolerate a larger share of the rows has held on too few to be an error.
_MOST_TOLERATED = 0.05
# The mean length of free text may change by this factor, and by so many standard errors.
_LENGTH_FACTOR, _LENGTH_ERRORS = 1.5, 3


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
        if study.findings(key):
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
    if study.meaning(key).name == meanings.TICK_BOX:
        return
    listed = list(sets.closed(study, key))
    yield from listed
    is_closed = any(candidate.rule.severity != WARNING for candidate in listed)
    if kinds.TEXT in study.overall(key).lanes and not is_closed:
        yield from list(_type(study, key)) or _form(study, key)
    is_few = is_closed or (bool(listed) and study.is_long)
    is_few = is_few and distinct_in(study.overall(key))[0] > 1 and sets.padded_share(study, key) <= _SLIGHT
    if study.are_batches:
        yield from (is_few and list(bands.distribution(study, key))) or bands.variety(study, key)
    elif is_few and study.is_a_sample:
        yield from bands.distribution(study, key)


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
    if text.traits.get("code", 0) or names.hint_of(key) in (meanings.KEY, meanings.CODE):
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

    def chosen(is_seen: np.ndarray) -> pa.Array:
        own = words.text.filter(sound & is_seen)
        # Where padding is the habit, a batch without it is as good.
        trimmed = pc.utf8_trim_whitespace(own)
        return pa.concat_arrays([own, trimmed.filter(pc.not_equal(own, trimmed))])

    # Whoever writes free text chooses its case. That of a category is the source's.
    is_category = words.rows.sum() >= _ROWS_OF_A_CATEGORY * len(words.rows)

    def rule_for(text: pa.Array) -> Rule | None:
        if (pattern := pattern_for(text, is_moving=words.is_moving)) is None:
            return None
        pattern = _letter_case(text) if pattern == UNPADDED and is_category else pattern
        # Rows that share a value are no more evidence of a form than one.
        is_sure = pattern not in IN_WORDS and "]+" not in pattern and len(text) >= _VALUES_OF_A_DESIGN
        is_sure |= tolerance.has_history(study)
        share = None if is_sure else tolerance.tolerated_share(0, int(words.rows.sum()))
        options = {"severity": WARNING} if share and share > _MOST_TOLERATED else {"max_share": share}
        return study.rule("matches", column=key, pattern=pattern, **options)

    is_trusted = words.seen_in(study.cells(study.trusted))
    rule = rule_for(text := chosen(is_trusted))

    def fit(seen: np.ndarray, _slack: float) -> Rule | None:
        is_seen = words.seen_in(study.cells(seen))
        return rule if np.array_equal(is_seen, is_trusted) else rule_for(chosen(is_seen))

    if rule:
        is_free = rule.parameters["pattern"] in IN_WORDS
        examples = display.listing([display.quoted(value) for value in text[:2].to_pylist()])
        reason = (
            "No fixed form was found, but it should be written as before."
            if is_free
            else "New values are to be expected, but of the same form."
        )
        evidence = f"{display.count(len(text), 'value')} of this form, such as {examples}."
        yield RuleCandidate(rule, reason, evidence, fit, 3 if is_free else 5, not sound.all())
        # Known batches have bands on their distinct values instead.
        if is_free and not (is_category or study.are_batches):
            yield _mean_length(study, key, words)


def _mean_length(study: TrainingHistory, key: ColumnKey, words: Words) -> RuleCandidate:
    lengths, rows = pc.utf8_length(words.text).to_numpy(), int(words.rows.sum())
    mean = float(np.average(lengths, weights=words.rows))
    error = np.sqrt(2 * np.average((lengths - mean) ** 2, weights=words.rows) / rows)
    factor = _LENGTH_FACTOR * (1 + _LENGTH_ERRORS * error / mean)
    low, high = outwards(mean / factor, -1, mean), outwards(mean * factor, 1, mean)
    rule = study.rule("metric", metric="mean_length", columns=key, low=low, high=high, per=study.per_sample)
    reason = "Text that is far shorter or longer than before was cut off, or is another field's."
    return RuleCandidate(rule, reason, f"It has {display.number(mean)} characters on average.", worth=2)
