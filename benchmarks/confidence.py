"""How often the questions among the fixes are right, by their confidence. Usage: confidence.py DATA

Each question is applied alone, to the dirty tables, to their clean twins and to the untidy tables. It is
right if 80% of the cells that it changes end as the clean table has them, or were wrong and are blanked.
The untidy tables have no twins: there the cells must belong to a model-labelled fact of first_look.py.
Questions on filling gaps claim no fault, and are left out.
"""

import sys
from pathlib import Path

import first_look
import numpy as np
import pandas as pd
from figures import record
from repairs import equal, is_missing

import dqlab

ENOUGH, LIKELY = 0.8, 0.9


def questions(frame):
    """Each question, with the cells that it changes."""
    dq = dqlab.DataQuality(frame)
    for fix in dq.suggest_fixes():
        if fix.question and fix.kind != "impute":
            changes = dq.clean(dqlab.Fixes(fix.accept())).changes
            yield fix, changes if fix.column is None else changes[changes["column"] == fix.column]


def of_twins(folder):
    dirty, clean = (
        pd.read_csv(folder / f"{side}.csv", dtype=str, keep_default_na=False) for side in ("dirty", "clean")
    )
    clean.columns = dirty.columns
    for side, frame in (("dirty", dirty), ("clean", clean)):
        for fix, changes in questions(frame):
            if fix.column is None:  # The twins have the same rows.
                yield f"{folder.name}, {side}", fix, 0.0
                continue
            truth, given = (table[fix.column].to_numpy(object)[changes["row"]] for table in (clean, frame))
            are_right = [
                equal(new, due) or (is_missing(new) and old != due)
                for old, new, due in zip(given, changes["new"], truth, strict=True)
            ]
            yield f"{folder.name}, {side}", fix, np.mean(are_right)


def of_labelled(path):
    table = first_look.read(path)
    parts = [part for own in first_look.FACTS[path.name](table).values() for part in own]
    for fix, changes in questions(table):
        is_wrong = np.zeros(len(table), dtype=bool)
        for part in parts:
            if fix.column in part.columns and not part.is_legitimate:
                is_wrong |= part.rows(table).fillna(False).to_numpy(bool)
        if fix.kind.startswith("parse"):  # It is right to leave what pandas reads, unless that is a fact.
            read = pd.to_datetime if fix.kind == "parse_date" else pd.to_numeric
            usual = read(table[fix.column], errors="coerce").to_numpy(object)[changes["row"]]
            are_right = (usual == changes["new"].to_numpy(object)) | is_wrong[changes["row"]]
        else:  # A code that only becomes text keeps its value.
            is_changed = changes["old"].astype(str) != changes["new"].astype(str)
            are_right = is_wrong[changes["row"][is_changed]]
        yield path.stem, fix, are_right.mean()


def main(data):
    judged = [
        *(one for folder in sorted((data / "dirty").iterdir()) for one in of_twins(folder)),
        *(one for name in first_look.FACTS for one in of_labelled(data / "tables" / name)),
    ]
    table = pd.DataFrame(
        [(fix.confidence, fix.finding or fix.kind, share >= ENOUGH) for _, fix, share in judged],
        columns=["confidence", "finding", "right"],
    )
    levels = pd.cut(table["confidence"], [0, 0.6, 0.8, LIKELY, 1.01], right=False)
    for by in (["finding", table["confidence"].round(2)], levels):
        print(
            table.groupby(by, observed=True)["right"].agg(questions="size", right="mean").round(2), end="\n\n"
        )
    for name, fix, share in judged:
        if (fix.confidence >= LIKELY and share < ENOUGH) or "--all" in sys.argv:
            print(f"{name}: {share:.0%} of {fix.count:,} cells right at {fix.confidence:g}: {fix!s:.120}")
    likely = table.loc[table["confidence"] >= LIKELY, "right"]
    print(f"At {LIKELY} or more: {likely.sum()} of {len(likely)} questions are right ({likely.mean():.0%}).")
    record("likely questions that are right", likely.mean(), "share")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
