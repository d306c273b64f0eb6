"""Spellings that differ only by padding, case or spaces, and where case tells values apart."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import INFO, WARNING, Finding, share_of
from dqlab.detectors.guard import NotChecked
from dqlab.detectors.registry import Stage, cell_detector, column_detector
from dqlab.detectors.search import CellSearch
from dqlab.metrics.definition import counts_of
from dqlab.table import kinds, parsing
from dqlab.table.column import text_buffers
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing.arrays import matching, without_padding

_CLAIM = Claim("spellings", "has {cells} with other case or spaces than a common spelling")
_SHORTEST_WORD, _MOSTLY = 3, 0.9
_AMOUNT = r"[\d.,]+ ?\pL+\.?(?: .*)?"
# A code in another case is a code of its own if it is at least this common beside the usual one.
_COMMON = 0.2
# From this many distinct values, a column may hold names, where DeAndre and Deandre are two people.
_FEWEST_NAMES = 50
# A value that is padded in every one of this many rows has the padding in its label.
_LABEL = 20
# Long texts are first compared on so many characters at each end.
_END = 40
_INNER_CAPITAL = re.compile(r"[a-z][A-Z]")
_ODD_SPACE = r"[\t-\r\x{a0}\x{2000}-\x{200a}\x{202f}\x{3000}]|  "
# A single plain space is left out, as to replace each takes long.
_RUN_OF_SPACES = r"[\t-\r\p{Z}]{2,}|[\t-\r]|[^\P{Z} ]"
_ID = re.compile(r"[a-z][A-Z]|\d")
_ANSWERS = frozenset({"y", "n", "m", "f", "t", "no", "yes"})


class Variants(NamedTuple):
    """Each rarer spelling with the usual one: where case has no meaning, and where it may have."""

    careless: dict[str, str]
    meaningful: dict[str, str]


def _folded(text: pa.Array) -> pa.Array:
    """In lower case, with one space for each run of them."""
    data = text_buffers(text)[1]
    is_ascii, is_gap = data.max(initial=0) < 128, data <= ord(" ")
    folded = pc.ascii_lower(text) if is_ascii else pc.utf8_lower(text)
    may_be_spaced = not is_ascii or data.min(initial=32) < 32 or (is_gap[1:] & is_gap[:-1]).any()
    if may_be_spaced and pc.any(pc.match_substring_regex(folded, _ODD_SPACE)).as_py():
        return pc.replace_substring_regex(folded, _RUN_OF_SPACES, " ")
    return folded


def _may_be_alike(trimmed: pa.Array) -> np.ndarray:
    """Most long texts differ from all others at their start or their end, which spares folding them whole."""
    if trimmed.nbytes <= 4 * _END * len(trimmed) or not len(trimmed):
        return np.ones(len(trimmed), dtype=bool)
    keys, is_cut = np.zeros(len(trimmed), dtype=np.int64), np.asarray(pc.binary_length(trimmed)) > 2 * _END
    for read, kept in (((0, 2 * _END), (0, _END)), ((-2 * _END,), (-_END,))):
        ends = pc.utf8_slice_codeunits(_folded(pc.utf8_slice_codeunits(trimmed, *read)), *kept)
        # If it was mostly spaces, a spelling with fewer shows more of the text.
        if not np.any(is_cut & (np.asarray(pc.utf8_length(ends)) < _END)):
            keys = keys * len(keys) + ends.dictionary_encode().indices.to_numpy()
    _, owners, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[owners] > 1


def _groups(labels: pa.Array, counts: np.ndarray) -> tuple[list[Counter[str]], int]:
    """The trimmed spellings that differ only by case or spaces, and how many values differ by more."""
    is_compared = _may_be_alike(trimmed := without_padding(labels))
    if not is_compared.all():
        trimmed, counts = trimmed.filter(is_compared), counts[is_compared]
    codes = _folded(trimmed).dictionary_encode().indices.to_numpy()
    sizes = np.bincount(codes)
    shared = np.flatnonzero(sizes[codes] > 1)
    groups: dict[int, Counter[str]] = {}
    for at, word in zip(shared.tolist(), trimmed.take(shared).to_pylist(), strict=True):
        groups.setdefault(codes[at], Counter())[word] += int(counts[at])
    return [group for group in groups.values() if len(group) > 1], len(sizes) + len(labels) - len(trimmed)


def case_variants(labels: pa.Array, counts: np.ndarray) -> Variants:
    found = Variants({}, {})
    groups, distinct = _groups(labels, counts)
    # The case of a unit is left to the parser.
    if not groups or matching(labels, _AMOUNT).mean() > _MOSTLY:
        return found
    rows, has_names = int(counts.sum()), distinct >= _FEWEST_NAMES
    is_id = len(labels) > _MOSTLY * rows and not pc.any(pc.match_substring(labels, " ")).as_py()
    # Capitals are a style of the column, as of its headings, if most values in them have no other spelling.
    has_capitals = (
        distinct > rows / 2 and 2 * len(groups) < pc.utf8_is_upper(labels).true_count < distinct / 2
    )
    codes_differ = any(map(_are_several_codes, groups))
    for group in groups:
        usual, *others = sorted(group, key=lambda word: (-group[word], word.isupper(), "  " in word, word))
        for word in others:
            pair = word, usual
            if word.split() == usual.split():
                is_meant = False
            elif (codes_differ and _is_code(group)) or (is_id and any(map(_ID.search, pair))):
                is_meant = True
            elif has_names and all(one[0].isupper() and (has_capitals or not one.isupper()) for one in pair):
                # Titles that seldom repeat are different works, however their small words are written.
                is_meant = distinct > rows / 2 or any(map(_INNER_CAPITAL.search, pair))
            else:
                is_meant = False
            (found.meaningful if is_meant else found.careless)[word] = usual
    return found


def _is_code(group: Counter[str]) -> bool:
    return all(" " not in word for word in group) and any(
        sum(map(str.isalpha, word)) < _SHORTEST_WORD or _INNER_CAPITAL.search(word) for word in group
    )


def _are_several_codes(group: Counter[str]) -> bool:
    """As the genotypes AA and Aa are, or the notes A and a. "US" and "us" are one code."""
    (usual, most), (_, second) = group.most_common(2)
    if not _is_code(group) or usual.lower() in _ANSWERS or second <= max(_COMMON * most, 1):
        return False
    return sum(map(str.isalpha, usual)) == 1 or not all(word.isupper() or word.islower() for word in group)


def _padded(labels: pa.Array) -> np.ndarray:
    trimmed = without_padding(labels)
    return parsing.mask(pc.and_(pc.not_equal(labels, trimmed), pc.not_equal(trimmed, "")))


def _is_padded_throughout(labels: pa.Array, counts: np.ndarray) -> bool:
    """As after ", " in a file, to a fixed width, or in a category's label. No value is split by it."""
    if pc.count_distinct(without_padding(labels)).as_py() < len(labels):
        return False
    padded = counts[_padded(labels)]
    has_one_width = len(labels) > 1 and pc.count_distinct(pc.utf8_length(labels)).as_py() == 1
    return bool(padded.sum() > counts.sum() / 2 or has_one_width or (len(padded) and padded.min() >= _LABEL))


def _variants_in(column: ColumnEvidence) -> Variants:
    counts = counts_of(column.summary.lanes[kinds.TEXT])
    return case_variants(counts.labels, counts.counts)


@column_detector("Spellings", marks_values=True)
def spellings(column: ColumnEvidence) -> Iterator[Finding]:
    if not column.text:
        return
    counts, padded = counts_of(column.summary.lanes[kinds.TEXT]), column.text.traits.get("padded", 0)
    labels: pa.Array = counts.labels
    if padded and counts.opens is None and _is_padded_throughout(labels, counts.counts):
        padded = 0
    if counts.opens is not None:
        if padded:
            yield column.finding(WARNING, "spellings", padded, f"{_padding_sentence(column, padded)}.")
        raise NotChecked("there are too many distinct values to compare their case.")
    usual = column.remembered(_variants_in).careless
    if not usual and not padded:
        return
    seen = dict(zip(labels.to_pylist(), counts.counts.tolist(), strict=True))
    wrong = {
        word: usual.get(bare, bare)
        for word in seen
        if (bare := word.strip()) in usual or (padded and bare and bare != word)
    }
    groups: dict[str, list[str]] = {}
    for word in sorted(wrong, key=lambda word: (-seen[word], word)):
        groups.setdefault(wrong[word], [wrong[word]] if wrong[word] in seen else []).append(word)
    rows = sum(seen[word] for word in wrong)
    # The group with most strays is shown.
    split = sorted((g for g in groups.values() if g[1:]), key=lambda g: (-sum(seen[w] for w in g[1:]), g[0]))
    if split and usual:
        spelled = display.listing([f"{display.quoted(word)} ({seen[word]:,})" for word in split[0]])
        sentence = f"has spellings that differ only by case or padding: {spelled}."
        if len(groups) > 1:
            sentence += f" The same goes for {display.count(len(groups) - 1, 'other value')}."
    else:
        example = display.quoted(min(wrong, key=lambda word: (-seen[word], word)))
        sentence = f"{_padding_sentence(column, rows)}, as in {example}."
    found = column.finding(WARNING, "spellings", rows, sentence)
    yield replace(found, wrong_values=tuple(wrong), corrections=tuple(wrong.values()))


def _padding_sentence(column: ColumnEvidence, rows: int) -> str:
    return f"is padded, with spaces before or after the text in {share_of(rows, column.rows)}"


@column_detector("Spaces")
def padded_throughout(column: ColumnEvidence) -> Iterator[Finding]:
    if column.text and (rows := column.text.traits.get("padded", 0)):
        counts = counts_of(column.summary.lanes[kinds.TEXT])
        labels: pa.Array = counts.labels
        if counts.opens is None and _is_padded_throughout(labels, counts.counts):
            example = display.quoted(pc.min(labels.filter(_padded(labels))).as_py())
            yield column.finding(
                INFO, "padded_column", rows, f"has values that are always padded, as {example} is."
            )


@cell_detector("Spaces", Stage.VARIANTS)
def padding(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not len(words := search.words(key)):
        return
    if not (labels := search.labels(key)).equals(without_padding(labels)):
        claim = None if _is_padded_throughout(labels, words.to_numpy()) else _CLAIM
        yield search.defect(
            key, claim, "trim", "Spaces before or after a text make it another value.", chances.PADDING
        )


@cell_detector("Spellings", Stage.VARIANTS)
def case(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not len(words := search.words(key)):
        return
    column = ColumnEvidence.of(search.first_state, key)
    lane, is_as_given = (
        column.summary.lanes.get(kinds.TEXT),
        search.frame.columns[key] is search.given.columns[key],
    )
    if is_as_given and lane and counts_of(lane).opens is None and not any(column.remembered(_variants_in)):
        return
    careless, meaningful = case_variants(labels := search.labels(key), words.to_numpy())
    if not careless and not meaningful:
        return
    stored = dict(zip(labels.to_pylist(), words.index, strict=True))
    careless, meaningful = (
        {stored.get(word, word): stored.get(usual, usual) for word, usual in own.items()}
        for own in (careless, meaningful)
    )
    reason = "These differ from a more common spelling only by case or spaces."
    # A word in capitals or in lower case is the same word. "LaMar" and "MW" may be others.
    likely = {word: usual for word, usual in careless.items() if _is_recased(word, usual)}
    for own, confidence in (
        (likely, chances.CARELESS_CASE),
        ({w: u for w, u in careless.items() if w not in likely}, chances.OTHER_CASE),
    ):
        if own:
            yield search.defect(key, _CLAIM, "map", reason, confidence, mapping=own)
    if meaningful:
        question = f"Is case without meaning in {key}?"
        yield search.defect(
            key, _CLAIM, "map", reason, chances.MEANINGFUL_CASE, question, is_guess=True, mapping=meaningful
        )


def _is_recased(word: str, usual: str) -> bool:
    word, usual = (" ".join(text.split()) for text in (word, usual))
    is_word = sum(map(str.isalpha, word)) > _SHORTEST_WORD
    whole = (usual.upper(), usual.lower(), usual.title(), usual.capitalize(), usual.swapcase())
    has_one_case = any(text.isupper() or text.islower() for text in (word, usual))
    return word == usual or (is_word and has_one_case and word[0].isalpha() and word in whole)
