"""A correction that defers to the table which it is applied to. Plain pandas, like the recipes."""

import difflib
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from dqlab.detectors.remedies.merging import differs, replaced
from dqlab.detectors.remedies.recipes import as_text, codes_of, correct, each, is_among


def correct_strays(
    values: pd.Series,
    keys: pd.Series,
    table: dict[Hashable, object],
    fill_missing: bool = False,
    always: Sequence[object] = (),
) -> pd.Series:
    """As `correct`, but only for a cell that its own group outvotes, or a lone misspelling.

    So a customer who has moved keeps her new city. The keys in `always` are corrected regardless.
    """
    is_listed = is_among(keys, table).to_numpy()
    column, values, keys = values, values[is_listed], keys[is_listed]
    if not len(values):
        return column
    new = correct(values, keys, table, fill_missing)
    is_present, names = values.notna().to_numpy(), each(keys, as_text)
    is_off = differs(values, new)
    group, pair = codes_of([names]).to_numpy(), codes_of([names, values]).to_numpy()
    size, agreeing = (np.bincount(group, rows)[group] for rows in (is_present, is_present & ~is_off))
    count, known = np.bincount(pair)[pair], set(map(as_text, table.values()))
    likeness = np.zeros(len(values))
    rows = np.flatnonzero(is_off & is_present & ((count <= 2) | (4 * count <= size)))
    likeness[rows] = [
        similarity(old, due) if as_text(old) not in known else 0
        for old, due in zip(values.iloc[rows], new.iloc[rows], strict=True)
    ]
    is_few = (10 * count <= size) | ((count <= 2) & (4 * count <= size))
    is_wrong = ((2 * agreeing > size) & (is_few | (likeness >= 0.5))) | ((count == 1) & (likeness > 0.8))
    is_disputed = np.bincount(group, is_off & is_present & ~is_wrong)[group] > 0
    is_forced = names.isin(list(map(as_text, always))).to_numpy()
    is_chosen = is_listed.copy()
    is_chosen[is_listed] = is_off & (is_forced | np.where(is_present, is_wrong, ~is_disputed))
    return replaced(column, is_chosen, new.iloc[np.maximum(is_listed.cumsum() - 1, 0)])


def similarity(value: object, usual: object) -> float:
    """From 0 to 1. Other digits make another value, and added words may, so neither is a sure slip."""
    if not isinstance(value, str) or not isinstance(usual, str):
        return 0
    if value.startswith(f"{usual} "):
        return 0.5
    ratio = difflib.SequenceMatcher(None, value.lower(), usual.lower()).ratio()
    is_short = min(len(max(text.split(), key=len, default="")) for text in (value, usual)) < 5
    has_other_digits = list(filter(str.isdigit, value)) != list(filter(str.isdigit, usual))
    return min(ratio, 0.8) if is_short or has_other_digits else ratio
