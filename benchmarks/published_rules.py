"""Rules suggested from a random half of a published table, on its other half: published_rules.py first|next

False alarms are the tables whose other half fails. Each half that passes then gets each fault in 5% of one
column's rows. Only the first set's tables are named, so that nothing is tuned to the next.
"""

import sys
from collections import defaultdict

import numpy as np
from figures import record
from published import amounts, tables, words

import dqlab

FAULTS = {
    "missing": (amounts, lambda values: np.nan),
    "×100": (amounts, lambda values: values * 100),
    "zero": (amounts, lambda values: 0),
    "letter case": (words, lambda values: values.str.swapcase()),
}


def with_fault(frame, label, change, random):
    values = frame[label].astype(float if frame[label].dtype.kind in "iuf" else object)
    rows = random.choice(len(frame), round(0.05 * len(frame)), replace=False)
    values.iloc[rows] = change(values.iloc[rows])
    faulty = frame.copy()
    faulty[label] = values
    return faulty


def main(which, count=None):
    alarms, sizes, caught = [], [], defaultdict(list)
    for seed, (name, frame) in enumerate(tables(which, count)):
        random = np.random.default_rng(seed)
        is_seen = random.permutation(len(frame)) < len(frame) // 2
        seen, unseen = (frame[rows].reset_index(drop=True) for rows in (is_seen, ~is_seen))
        suite = dqlab.DataQuality(seen).suggest()
        report = suite.validate(unseen)
        alarms.append(not report.passed)
        sizes.append(len(suite) / frame.shape[1])
        if not report.passed and which == "first":
            print(f"{name}: false alarm\n{report}")
        for fault, (columns_of, change) in FAULTS.items() if report.passed else ():
            if labels := columns_of(unseen):
                label = labels[random.integers(len(labels))]
                caught[fault].append(not suite.validate(with_fault(unseen, label, change, random)).passed)
                if not caught[fault][-1] and which == "first":
                    print(f"{name}: missed {fault} in {label}")
    overall = np.mean([hit for hits in caught.values() for hit in hits])
    record(f"false alarms of suggested rules, {which} 300 tables", np.mean(alarms), "share")
    record(f"faults caught, {which} 300 tables", overall, "share")
    by_fault = ", ".join(f"{fault} {np.mean(hits):.0%}" for fault, hits in caught.items())
    print(f"false alarms {np.mean(alarms):.1%}; caught {overall:.1%} ({by_fault})")
    print(f"{np.median(sizes):.1f} rules a column")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
