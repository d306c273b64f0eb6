"""The primary and foreign keys of tables that declare none.

Small whole numbers are among any table's ids by accident, so for them the names must agree too.
"""

from collections.abc import Hashable, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.meanings import names
from dqlab.project.suggesting import naming
from dqlab.project.suggesting.samples import Key, Link, TableSample, as_text
from dqlab.project.suggesting.tuning import TUNING
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.executor import stored_keys

_PROBED_ROWS = 1000
# A code is short. Longer text that is all different is a title or a comment.
_LONGEST_CODE = 40
_WITHIN_A_PARENT = frozenset({"line", "position", "pos", "seq", "sequence", "sequential", "item", "stint"})


class _Ground(IntEnum):
    """Why a column may refer to a key, the weakest first."""

    VALUES, ROLE, COLUMN_NAME, TABLE_NAME, EXACT_TABLE_NAME = range(5)


class _Match(NamedTuple):
    ground: _Ground
    found: float
    is_owner: bool
    # Of two parents that fit, the one that has few other keys fits better.
    size: int


def infer_keys(samples: Mapping[str, TableSample]) -> None:
    """It gives a `key` and `links` to the samples that have none."""
    for sample in samples.values():
        sample.key = sample.key or _single_key(sample, samples)
    for sample in _with_no_declared_links(samples):
        taken = {label for link in sample.links for label in link.columns}
        best = (_best_link(sample, label, samples) for label in sample.labels if label not in taken)
        sample.links += filter(None, best)
    for sample in samples.values():
        sample.key = sample.key or _key_within_parents(sample)


def link_composite_keys(samples: Mapping[str, TableSample]) -> None:
    """For a table that has all the columns of another's key, and repeats them."""
    for sample in _with_no_declared_links(samples):
        for parent in samples.values():
            key = parent.key
            if (
                len(key) < 2
                or not set(key) <= set(sample.labels) & set(parent.labels)
                or _repeated(sample, key) == 0
            ):
                continue
            is_new = parent is not sample and all(link.columns != key for link in sample.links)
            if is_new and _found(sample, key, parent, key)[0] >= TUNING.found_by_value:
                reason = f"It has the columns and the values of the key of {parent.name}."
                sample.links.append(Link(key, parent.name, key, reason))


def _with_no_declared_links(samples: Mapping[str, TableSample]) -> list[TableSample]:
    return [sample for sample in samples.values() if not sample.are_links_declared]


def _repeated(sample: TableSample, key: Key) -> float:
    """The share of rows that lack the key, or have that of another."""
    hashes, complete = joint_hashes(sample.context, key)
    return 1 - len(pd.unique(hashes[complete])) / max(len(hashes), 1)


def _values(sample: TableSample, label: Hashable) -> pd.Series:
    """Some from all over the table, which may be sorted by them."""

    def probe() -> pd.Series:
        present = sample.frame[label].dropna()
        return present.sample(min(len(present), _PROBED_ROWS), random_state=0)

    return sample.context.shared(("probe", label), probe)


def _holds_whole_numbers(sample: TableSample, label: Hashable) -> bool:
    def test() -> bool:
        numbers = pd.to_numeric(_values(sample, label), errors="coerce").astype(float)
        return bool((numbers == numbers.round()).all())

    is_possible = sample.kind(label) not in (kinds.TIMESTAMP, kinds.BOOLEAN, kinds.DURATION)
    return is_possible and sample.context.shared(("is whole", label), test)


def _holds_text(sample: TableSample, label: Hashable) -> bool:
    return sample.kind(label) in (kinds.TEXT, kinds.CATEGORY) and not _holds_whole_numbers(sample, label)


def _may_be_a_key(sample: TableSample, label: Hashable) -> bool:
    is_text = sample.kind(label) in (kinds.TEXT, kinds.CATEGORY, kinds.MIXED)
    return label != sample.time and (is_text or _holds_whole_numbers(sample, label))


def _holds_codes(sample: TableSample, label: Hashable) -> bool:
    return _holds_text(sample, label) and bool(
        as_text(_values(sample, label)).str.fullmatch(rf"\S{{1,{_LONGEST_CODE}}}").all()
    )


def _single_key(sample: TableSample, samples: Mapping[str, TableSample]) -> Key:
    usable = [label for label in sample.labels if _may_be_a_key(sample, label)]
    if not sample.is_snapshot and len(sample.loads) == 1 and _has_one_time(sample):
        # As in a night's figures for each shop, whose ids will all come again.
        usable = [label for label in usable if _is_own(sample, label)]
    evident = [label for label in usable if _is_own(sample, label)]
    for label in sorted(evident, key=lambda label: not naming.is_named_as_a_key(label)):
        is_named = naming.is_named_as_a_key(label)
        is_first = label == usable[0] and _holds_codes(sample, label)
        if (is_named or is_first) and _repeated(sample, (label,)) <= TUNING.most_repeats * is_named:
            return (label,)
    # Some programs write the rows' numbers first, which are no key of anything.
    first = next((label for label in sample.labels if not _counts_rows(sample, label)), None)
    for label in usable:
        others = [other for other in samples.values() if other is not sample]
        is_named = naming.is_named_as_a_key(label)
        if any(naming.names_table(label, other.name) for other in others):
            # It is the key of a table that extends another, or each row happens to have another parent.
            is_likely = (
                label == first and sample.is_snapshot and len(sample.frame) >= TUNING.rows_to_be_unique
            )
        elif label == first:
            is_likely = is_named or _holds_codes(sample, label) or _is_repeated_in(others, label)
        else:
            is_likely = is_named and len(sample.frame) >= TUNING.rows_to_be_unique
            is_likely &= not _counts_rows(sample, label)
        if is_likely and len(sample.frame) > 1 and _repeated(sample, (label,)) == 0:
            return (label,)
    return ()


def _is_own(sample: TableSample, label: Hashable) -> bool:
    return naming.is_bare_id(label) or naming.names_table(label, sample.name, exactly=True)


def _has_one_time(sample: TableSample) -> bool:
    return sample.time is not None and sample.frame[sample.time].nunique() == 1


def _counts_rows(sample: TableSample, label: Hashable) -> bool:
    is_unnamed = naming.words_in(label) in ((), ("unnamed",), ("rowname",), ("index",), ("row",), ("column",))
    return is_unnamed and _holds_whole_numbers(sample, label)


def _is_repeated_in(others: list[TableSample], label: Hashable) -> bool:
    """Whether another table repeats the values of a column of this name, which is no amount."""
    if naming.is_generic(label) or names.hint_of(ColumnKey(label)) not in ("", meanings.CODE):
        return False
    return any(label in other.labels and _repeated(other, (label,)) > 0 for other in others)


def _key_within_parents(sample: TableSample) -> Key:
    """That of a table which only links two others, of the lines of an order, or of a night's figures."""
    linked = [link.columns[0] for link in sample.links if len(link.columns) == 1]
    numbering = [
        label
        for label in sample.labels
        if label not in linked
        and _holds_whole_numbers(sample, label)
        and set(words := naming.words_in(label)) & _WITHIN_A_PARENT
        and (naming.is_named_as_a_key(label) or words[-1] in _WITHIN_A_PARENT)
    ]
    keys: list[Key] = [(parent, label) for parent in linked[:1] for label in numbering]
    if len(linked) == len(sample.labels) == 2:
        keys.append(tuple(linked))
    if sample.time in sample.labels:
        named = [label for label in sample.labels[:2] if naming.is_named_as_a_key(label)]
        pairs = ((label, sample.time) for label in [*linked, *named] if label != sample.time)
        keys += [key for key in pairs if _repeats_by_chance(sample, key) >= TUNING.repeats_by_chance]
    return next((key for key in keys if _repeated(sample, key) == 0), ())


def _repeats_by_chance(sample: TableSample, key: Key) -> float:
    """How many pairs of rows would share the key if its columns were independent."""
    rows = len(sample.frame)
    counts = (np.unique(joint_hashes(sample.context, [label])[0], return_counts=True)[1] for label in key)
    return float(rows * (rows - 1) / 2 * np.prod([np.sum((own / rows) ** 2) for own in counts]))


def _best_link(sample: TableSample, label: Hashable, samples: Mapping[str, TableSample]) -> Link | None:
    if not _may_be_a_key(sample, label):
        return None
    matches = {
        (parent.name, theirs): match
        for parent in samples.values()
        for theirs, match in _matches(sample, label, parent)
    }
    if not matches:
        return None
    parent, theirs = max(matches, key=matches.__getitem__)
    what = "values" if matches[parent, theirs].ground == _Ground.VALUES else "name and values"
    return Link((label,), parent, (theirs,), f"Its {what} fit {theirs} of {parent}.")


def _matches(sample: TableSample, label: Hashable, parent: TableSample) -> Iterator[tuple[Hashable, _Match]]:
    for theirs in _referable(parent):
        if parent is sample and theirs == label:
            continue
        if (ground := _ground(sample, label, parent, theirs)) is None:
            continue
        if sample.key == (label,) and not _extends(sample, label, parent, theirs, ground):
            continue
        rows, values = _found(sample, (label,), parent, (theirs,))
        is_named = ground > _Ground.ROLE
        if rows >= TUNING.found_by_name if is_named else min(rows, values) >= TUNING.found_by_value:
            yield theirs, _Match(ground, round(rows, 2), _is_own(parent, theirs), -len(parent.frame))


def _referable(parent: TableSample) -> list[Hashable]:
    """Its key, and other columns of codes that identify its rows."""

    def find() -> list[Hashable]:
        own = [label for label in parent.key if len(parent.key) == 1 and label in parent.labels]
        others = (label for label in parent.labels if label not in own and _holds_codes(parent, label))
        return own + [label for label in others if own and _repeated(parent, (label,)) == 0]

    return parent.context.shared(("referable", parent.key), find)


def _ground(sample: TableSample, label: Hashable, parent: TableSample, theirs: Hashable) -> _Ground | None:
    is_key = parent.key == (theirs,)
    if parent is not sample and naming.names_table(label, parent.name, exactly=True):
        return _Ground.EXACT_TABLE_NAME
    if not naming.names_table(label, sample.name, exactly=True) and naming.names_table(label, parent.name):
        return _Ground.TABLE_NAME
    if naming.names_column(label, theirs) and (is_key or naming.is_named_as_a_key(theirs)):
        return _Ground.COLUMN_NAME
    if is_key and naming.names_role(label, parent.name, sample.name):
        return _Ground.ROLE
    return _Ground.VALUES if is_key and _has_telling_values(sample, label, parent, theirs) else None


def _extends(
    sample: TableSample, label: Hashable, parent: TableSample, theirs: Hashable, ground: _Ground
) -> bool:
    """Whether one table's key refers to another's. Of two with the same keys, only one is the parent."""
    if _is_own(sample, label) or ground < _Ground.COLUMN_NAME or parent.key != (theirs,):
        return False
    return _is_own(parent, theirs) or (_holds_text(sample, label) and len(parent.frame) > len(sample.frame))


def _has_telling_values(sample: TableSample, label: Hashable, parent: TableSample, theirs: Hashable) -> bool:
    """Whether it would be no accident if the parent had its values."""
    ours = _values(sample, label).drop_duplicates()
    if _holds_text(parent, theirs):
        # Y and N, or M and F, are among any list of letters.
        is_telling = as_text(ours).str.len().median() > 2 or len(ours) >= TUNING.fewest_numbers
        return _holds_text(sample, label) and len(ours) > 1 and is_telling
    if len(ours) < TUNING.fewest_numbers or not _holds_whole_numbers(sample, label):
        return False
    numbers = pd.to_numeric(ours).astype(float)
    held = pd.to_numeric(parent.frame[theirs], errors="coerce").astype(float)
    step = max(np.gcd.reduce(np.diff(numbers.to_numpy() % 2**53).astype(np.int64)), 1)
    density = held.between(numbers.min(), numbers.max()).sum() * step / (np.ptp(numbers) + 1)
    return bool(numbers.median() >= TUNING.least_number and density <= TUNING.most_density)


def _found(sample: TableSample, ours: Key, parent: TableSample, theirs: Key) -> tuple[float, float]:
    """The shares of the rows and of the distinct values that the parent has."""
    other = parent.lookup(theirs)
    hashes, complete = stored_keys.hashes_for(sample.context, ours, other.families)
    if not complete.any():
        return 0, 0
    distinct, counts = sample.context.shared(
        ("counted keys", ours, tuple(other.families)), lambda: np.unique(hashes[complete], return_counts=True)
    )
    is_found = other.has(distinct)
    return float(counts[is_found].sum() / counts.sum()), float(is_found.mean())
