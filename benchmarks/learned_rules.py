"""False alarms and recall of suggested rules. Usage: learned_rules.py DATA_FOLDER [NAME ...]

Rules are learned from the first half of a table's batches, all are accepted, and each later batch is
validated: as it is, and then with one fault.
"""

import sys
from collections import Counter
from pathlib import Path

import figures
import numpy as np
import pandas as pd

import dqlab

FAULTS = ("nulls", "unit", "-999", "stuck", "swap", "case", "quarter", "doubled", "dropped")


def with_fault(batch, fault, size, random):
    """The batch with a fault of this relative size, or None if it does not apply or changes nothing."""
    numbers, words = (
        list(batch.select_dtypes("number")),
        [c for c in batch if pd.api.types.is_string_dtype(batch[c].dropna())],
    )
    pool = {"unit": numbers, "-999": numbers, "case": words}.get(fault, list(batch))
    if not pool or (size < 1 and fault == "dropped"):
        return None
    column, faulty = pool[random.integers(len(pool))], batch.copy()
    share = {"nulls": 0.4, "-999": 0.2, "case": 0.3}.get(fault, 1) * size
    hit = pd.Series(random.permutation(len(batch)) < max(share * len(batch), 1), batch.index)
    values = batch[column]
    if fault == "quarter":
        return batch[: round(len(batch) * (1 - 0.75 * size))]
    if fault == "doubled":
        return pd.concat([batch, batch[hit]], ignore_index=True)
    if fault == "dropped":
        return batch.drop(columns=column)
    if fault == "swap":
        # Of the same kind, since any schema notices the others.
        alike = [
            c for c in (numbers if column in numbers else words if column in words else []) if c != column
        ]
        if not alike:
            return None
        other = alike[random.integers(len(alike))]
        faulty[column], faulty[other] = values.mask(hit, batch[other]), batch[other].mask(hit, values)
    elif fault == "case":
        faulty[column] = values.mask(hit, values.str.swapcase() if random.random() < 0.5 else values + " ")
    elif fault == "stuck":
        faulty[column] = values.mask(hit, values.dropna().iloc[0] if values.notna().any() else None)
    else:
        faulty[column] = values.mask(
            hit, {"nulls": None, "-999": -999}[fault] if fault != "unit" else values * 60
        )
    return None if faulty.equals(batch) else faulty


def failed_rules(report):
    frame = report.to_frame()
    return frame["rule"][frame["status"].isin(["failed", "error"])].tolist()


def recall(work, suite, batches, size, rounds):
    random, tried, missed = np.random.default_rng(0), Counter(), Counter()
    for batch in batches * rounds:
        faulty = None
        while faulty is None:
            fault = FAULTS[random.integers(len(FAULTS))]
            faulty = with_fault(batch, fault, size, random)
        tried[fault] += 1
        missed[fault] += suite.validate(faulty).passed
    misses = ", ".join(f"{fault} {missed[fault]}/{tried[fault]}" for fault in FAULTS if missed[fault])
    share = 1 - missed.total() / max(tried.total(), 1)
    figures.record(work, 100 * share, "%")
    return f"{share:.1%} of {tried.total()} (missed: {misses or 'none'})"


def measure(name, batches, *, appended=False, **options):
    past, later = batches[: len(batches) // 2], batches[len(batches) // 2 :]
    dq = dqlab.DataQuality(None if appended else pd.concat(past, ignore_index=True), **options)
    for batch in past if appended else ():
        dq.append(batch)
    suite = dq.suggest()
    alarms = [failed_rules(suite.validate(batch)) for batch in later]
    clean = [batch for batch, failed in zip(later, alarms, strict=True) if not failed]
    rounds = max(180 // max(len(clean), 1), 1)
    print(f"{name}: {len(suite)} rules, {len(suite) / later[0].shape[1]:.1f} a column")
    print(f"  false alarms {len(later) - len(clean)} of {len(later)} ({1 - len(clean) / len(later):.1%})")
    for rule, count in Counter(rule for failed in alarms for rule in failed).most_common(6):
        print(f"    {count} by: {rule[:110]}")
    work = f"suggested rules, {name}"
    figures.record(f"{work}: false alarms", 100 * (1 - len(clean) / len(later)), "%")
    print("  recall", recall(f"{work}: recall", suite, clean, 1, rounds))
    print("  on a tenth the size", recall(f"{work}: recall of small faults", suite, clean, 0.1, rounds))


def real_faults(data, appended):
    clean, dirty = (
        [day for _, day in pd.read_parquet(data / f"batches/{name}.parquet").groupby("batch")]
        for name in ("clean", "dirty")
    )
    dq = dqlab.DataQuality(None if appended else pd.concat(clean[:12]))
    for day in clean[:12] if appended else ():
        dq.append(day)
    suite, days = dq.suggest(), [day for day in range(12, len(clean)) if day != 13]
    alarms = {day: failed for day in days if (failed := failed_rules(suite.validate(clean[day])))}
    missed = [day for day in days if suite.validate(dirty[day]).passed]
    print(f"batches, {'appended' if appended else 'as one frame'}: {len(suite)} rules")
    print(
        f"  of {len(days)} days, clean but failed: {alarms or 'none'}; dirty but passed: {missed or 'none'}"
    )


def cut(frame, size):
    return [frame[start : start + size] for start in range(0, len(frame) - size + 1, size)]


def main(data, *names):
    def series(name):
        return pd.read_parquet(data / f"series/{name}.parquet")

    def days(name):
        return [day for _, day in dqlab.datasets.load(name).groupby(["year", "month", "day"])]

    cases = {
        "flights": lambda name: measure(name, days("flights")),
        "etth1": lambda name: measure(name, cut(series("etth1"), 168), window="7D"),
        "etth1-appended": lambda name: measure(name, cut(series("etth1"), 168), appended=True),
        "etth1-daily-windows": lambda name: measure(name, cut(series("etth1"), 168)),
        "batches": lambda _: [real_faults(data, appended) for appended in (True, False)],
        "weather": lambda name: measure(name, days("weather")),
        "electricity": lambda name: measure(name, cut(series("vic_elec_halfhourly"), 48)),
        "bikes": lambda name: measure(name, cut(series("bike_daily"), 14), appended=True),
    }
    for name in names or cases:
        cases[name](name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
