"""Slips in three cells of a published table that the findings name: published_slips.py first|next

Also counts what is said of the untouched tables, so that recall is not bought with noise. Only the first
set's tables are named, so that nothing is tuned to the next.
"""

import sys
from collections import Counter, defaultdict

import numpy as np
from figures import record
from published import amounts, tables, words

import dqlab


def without_negatives(frame):
    return [label for label in amounts(frame) if frame[label].min() >= 0]


SLIPS = {
    "×1,000": (amounts, lambda values: values * 1000),
    "sign": (without_negatives, lambda values: -values),
    "lost letter": (words, lambda values: values.str[:2] + values.str[3:]),
}


def with_slips(frame, label, change, random):
    values = frame[label].astype(frame[label].dtype if frame[label].dtype.kind in "iuf" else object)
    values = values.astype("int64") if values.dtype.kind in "iu" and not values.hasnans else values.copy()
    rows = random.choice(np.flatnonzero(values.notna() & (change(values) != values)), 3, replace=False)
    values.iloc[rows] = change(values.iloc[rows])
    faulty = frame.copy()
    faulty[label] = values
    return faulty, rows


def main(which, count=None):
    named, said, flagged = defaultdict(list), Counter(), Counter()
    for seed, (name, frame) in enumerate(tables(which, count)):
        random, findings = np.random.default_rng(seed), dqlab.DataQuality(frame).findings()
        said.update(findings.to_frame()["severity"])
        flagged.update(findings.cells().drop_duplicates(["row", "column"])["kind"])
        for slip, (columns_of, change) in SLIPS.items():
            if labels := columns_of(frame):
                label = labels[random.integers(len(labels))]
                faulty, rows = with_slips(frame, label, change, random)
                cells = dqlab.DataQuality(faulty).findings().cells()
                named[slip] += (hits := np.isin(rows, cells["row"][cells["column"] == label])).tolist()
                if not hits.all() and which == "first":
                    print(f"{name}: missed {slip} in {label}: {faulty[label].iloc[rows[~hits]].tolist()}")
    overall = np.mean([hit for hits in named.values() for hit in hits])
    record(f"slips found, {which} 300 tables", overall, "share")
    record(f"cells flagged in the {which} 300 tables", flagged.total(), "cells")
    print(f"slips found {overall:.1%}:", ", ".join(f"{slip} {np.mean(v):.0%}" for slip, v in named.items()))
    print(f"untouched: {said['error']} errors, {said['warning']} warnings, {flagged.total():,} cells")
    print(", ".join(f"{kind} {cells:,}" for kind, cells in flagged.most_common()))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
