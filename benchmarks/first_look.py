"""The findings on eleven untidy tables, against model-labelled facts. Usage: first_look.py DATA [TABLE]

A fact is said if findings on its column point at 80% of its rows, and 80% of the rows that each points at
belong to facts of that column. A finding with no cells must have the fact's count, within 5%. A finding is
noise if it says no fact, or only what an earlier one has said. Minor facts are true, but need not be said.
"""

import difflib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from figures import record

import dqlab

ENOUGH, CLOSE = 0.8, 0.05
ABSENCES = ("missing_values", "empty_rows", "empty_column")


class Part(NamedTuple):
    """Rows of a column, or of any of several. With `kinds`, only such findings can say it."""

    columns: tuple
    rows: Callable[[pd.DataFrame], pd.Series]
    kinds: tuple = ()
    is_legitimate: bool = False  # It is worth knowing, but a fix would do harm.


def where(columns, rows, *kinds):
    return Part(columns if isinstance(columns, tuple) else (columns,), rows, kinds)


def legitimate(part):
    return part._replace(is_legitimate=True)


def has(column, pattern):
    return where(column, lambda t: t[column].astype("string").str.contains(pattern, na=False))


def equals(column, value):
    return where(column, lambda t: t[column] == value)


def missing(*columns):
    return [where(column, lambda t, own=column: t[own].isna(), *ABSENCES) for column in columns]


def whole(column, *kinds):
    return where(column, lambda t: pd.Series(True, t.index), *kinds)


def outvoted(values, groups):
    usual = values.groupby(groups).transform(lambda own: own.value_counts().sort_index().idxmax())
    return values.notna() & (values != usual)


def respelled(column):
    def rows(table):
        values = table[column].astype("string")
        return outvoted(values, values.str.lower().str.split().str.join(" ")) | (values != values.str.strip())

    return where(column, rows, "spellings")


def other_epoch(table):
    born = pd.to_datetime(table["birthday"])
    return (born.groupby(table["bioguide"]).transform("max") - born).dt.days == 1462


def too_fast(table):
    hours = (pd.to_datetime(table["dropoff"]) - pd.to_datetime(table["pickup"])).dt.total_seconds() / 3600
    return (hours > 0) & (table["distance"] / hours > 80)


def outside_its_state(table):
    return outvoted(table["seller_state"], table["seller_zip_code_prefix"] // 1000)


def mistyped_city(table):
    cities = table["seller_city"]
    counts = cities.value_counts()
    near = {
        rare
        for rare in counts.index[counts == 1]
        if rare.isascii()
        and "  " not in rare
        and difflib.get_close_matches(rare, counts.index[counts > 2], 1, 0.9)
    }
    return cities.isin(near - {"sao paulo sp"})


def facts_of_poll(table):
    texts = [label for label in table if "(please specify)" in label and table[label].nunique() > 1]
    about, income = tuple(table.columns[-4:]), table.columns[-2]
    return {
        "3 repeated labels": [whole(label, "repeated_label") for label in texts if label.endswith(".1")],
        "case and padding in 7 columns": [respelled(label) for label in texts],
        "33 lack all demographics": [where(about, lambda t: t[list(about)].isna().all(axis=1), *ABSENCES)],
        "6 say Yes and nothing else": [where((None, *table), lambda t: t.notna().sum(axis=1) == 2)],
        "minor: a garbled accent": [has(label, "\ufffd") for label in texts],
        "income not given": [equals(income, "Prefer not to answer")],
        "minor: region missing": missing(about[-1]),
    }


COPIES = where(None, lambda t: t.duplicated(), "duplicate_rows")
OCCUPATION, DAMAGE, SPEED = "GoogleKnowlege_Occupation", "Effect Amount of damage", "Speed IAS in knots"
PLACE, TRIP, TERM = ("latitude", "longitude"), ("pickup", "dropoff"), ("congress", "bioguide")
FACTS = {
    "bechdel.csv": lambda _: {
        "HTML entities": [has("title", r"&#?\w+;")],
        "ids of another shape": [has("imdb", r"^(?!tt\d{7}$)")],
        "a gross of 0": [where(("domgross", "domgross_2013$"), lambda t: t["domgross"] == 0)],
        "grosses missing": missing("domgross", "intgross"),
        "codes missing together": missing("period code", "decade code"),
        "minor: twins missing": missing("domgross_2013$", "intgross_2013$"),
    },
    "birdstrikes.csv": lambda _: {
        "stray codes": [has(DAMAGE, "^[BC]$")],
        "speed 0 in flight": [
            where(SPEED, lambda t: (t[SPEED] == 0) & t["Phase of flight"].isin(["Climb", "Approach"]))
        ],
        "operator unknown": [equals("Aircraft Airline Operator", "UNKNOWN")],
        "speed missing": missing(SPEED),
        "duplicate rows": [COPIES],
        "size against species": [
            where("Wildlife Size", lambda t: outvoted(t["Wildlife Size"], t["Wildlife Species"])
                  & ~t["Wildlife Species"].str.startswith("Unknown"))
        ],
    },
    "classic-rock.csv": lambda _: {
        "the year 1071": [has("Release Year", "^1071")],
        "a site for a year": [equals("Release Year", "SONGFACTS.COM")],
        "year missing": missing("Release Year"),
        "flag against year": [
            where(("Year?", "Release Year"), lambda t: (t["Year?"] == 0) & t["Release Year"].notna())
        ],
        "a title became a number": [has("COMBINED", r"^0\.21875")],
        "padding": [has(label, r"^\s|\s$") for label in ("Song Clean", "ARTIST CLEAN", "COMBINED")],
        "constant": [whole("First?", "constant")],
    },
    "congress-terms.csv": lambda _: {
        "birthdays of another epoch": [where("birthday", other_epoch)],
        "minor: ages follow": [where("age", other_epoch)],
        "nearly a key": [
            legitimate(where((None, *TERM), lambda t: t.duplicated(list(TERM))))
        ],
        "padding": [has(label, r"^\s|\s$") for label in ("lastname", "suffix")],
    },
    "daily-show-guests.csv": lambda _: {
        "NA and a dash": [has(label, "^(?:NA|-)$") for label in ("Group", OCCUPATION)],
        "occupation 0": [equals(OCCUPATION, "0")],
        "case": [respelled(OCCUPATION), respelled("Group")],
        "telvision": [has(OCCUPATION, "(?i)telvision")],
        "minor: a hyphen": [has(OCCUPATION, "(?i)film-maker")],
        "garbled accents": [has("Raw_Guest_List", "í[±_©]")],
        "no guest": [has("Raw_Guest_List", r"(?i)^\(?(?:none|no guest)\)?$")],
        "duplicate rows": [legitimate(COPIES)],
        "minor: case of guests": [respelled("Raw_Guest_List")],
    },
    "movies.json": lambda _: {
        "a century late": [where("Release Date", lambda t: pd.to_datetime(t["Release Date"]) >= "2015")],
        "1969-12-31": [where("Release Date", lambda t: pd.to_datetime(t["Release Date"]) == "1969-12-31")],
        "0 for unknown": [equals("US Gross", 0), equals("Worldwide Gross", 0)],
        "garbled accents": [has("Title", "[ÈÍ˘ÖΩÛ‰ËÙÎ]")],
        "title missing": missing("Title"),
        "much missing": missing("US DVD Sales", "Running Time min", "Director"),
        "minor: numbers among titles": [
            where("Title", lambda t: t["Title"].map(np.isreal) & t["Title"].notna(), "mixed_types")
        ],
    },
    "olist-products.csv": lambda table: {
        "weight 0": [equals("product_weight_g", 0)],
        "description missing": missing(*table.columns[1:5]),
        "minor: an empty row": [where(None, lambda t: t.notna().sum(axis=1) == 1, "empty_rows")],
        "sizes missing": missing(*table.columns[5:]),
    },
    "olist-sellers.csv": lambda _: {
        "lost zeros": [where("seller_zip_code_prefix", lambda t: t["seller_zip_code_prefix"] < 10_000)],
        "state appended": [has("seller_city", r"[/,\\]| - |-[a-z]{2}$")],
        "an address and a number": [has("seller_city", r"@|^\d+$")],
        "typos": [where("seller_city", mistyped_city)],
        "state against postal code": [where("seller_state", outside_its_state)],
        "minor: state after a space": [has("seller_city", " (?:sp|df|rj)$")],
        "minor: double spaces": [respelled("seller_city")],
    },
    "taxis.csv": lambda _: {
        "no passengers": [equals("passengers", 0)],
        "no distance": [equals("distance", 0)],
        "no time": [where(TRIP, lambda t: t["pickup"] == t["dropoff"])],
        "too fast": [where((*TRIP, "distance"), too_fast)],
        "no cash tips": [legitimate(where(("tip", "payment"), lambda t: t["payment"] == "cash"))],
        "missing": missing("payment", "pickup_zone", "pickup_borough", "dropoff_zone", "dropoff_borough"),
    },
    "thanksgiving-poll.csv": facts_of_poll,
    "zipcodes.csv": lambda _: {
        "shared places": [legitimate(where(PLACE, lambda t: t.duplicated(list(PLACE), keep=False)))],
        "minor: at sea": [where(PLACE, lambda t: (t["state"] == "HI") & (t["longitude"].round() == -168))],
        "minor: lost zeros": [where("zip_code", lambda t: t["zip_code"] < 10_000)],
    },
}  # fmt: skip
# These are true of any column that they name, and the labels say where they should not be said.
MINOR_KINDS = ("dates_as_text", "missing_values")
NOT_MISSING = {"congress-terms.csv", "thanksgiving-poll.csv"}


def read(path):
    """As pandas reads it, but "NA" and "None" stay as they are written."""
    if path.suffix == ".json":
        return pd.read_json(path)
    return pd.read_csv(path, keep_default_na=False, na_values=["", "#N/A"])


def with_repeated_labels(table):
    return table.rename(columns=lambda label: label.removesuffix(".1"))


def label_of(key):
    return key and key.label + (f".{key.occurrence}" if key.occurrence else "")


def rows_said(found, part, due, true):
    """The rows of a part that a finding says. `true` are those of all the facts on its columns."""
    if found.kind not in part.kinds if part.kinds else found.kind in ABSENCES[:1]:
        return set()
    named = {label_of(found.column), *(label_of(own.column) for own in found.cells)}
    if not named & set(part.columns):
        return set()
    if not found.cells:
        return due if abs(found.rows - len(due)) <= CLOSE * len(due) else set()
    pointed = {row for own in found.cells for row in own.rows.tolist()}
    # Of two spellings that are as common as each other, either may be called the slip.
    if part.kinds == ("spellings",) and ENOUGH * len(due) <= len(pointed) <= len(due) / ENOUGH:
        return due
    # Rows that repeat may be shown with the first of each.
    if None in part.columns and due <= pointed and len(pointed) <= 2 * len(due):
        return due
    is_about_it = len(pointed & true) >= ENOUGH * len(pointed) and len(due & pointed) >= CLOSE * len(due)
    return due & pointed if is_about_it else set()


def judged(path):
    """The facts that are missed, their count, the noise, the count of minor findings, and that of all."""
    table = read(path)
    findings = list(dqlab.DataQuality(with_repeated_labels(table)).findings())
    parts = [
        (name, part, set(np.flatnonzero(part.rows(table).fillna(False).to_numpy(bool)).tolist()))
        for name, own in FACTS[path.name](table).items()
        for part in own
    ]
    covered, noise, absences, minor = [set() for _ in parts], [], set(), 0
    for finding in findings:
        is_news = is_labelled = is_due = False
        for one in (finding, *finding.parts):
            for at, (name, part, due) in enumerate(parts):
                akin = [
                    rows for _, other, rows in parts if {*other.columns} & {*part.columns} and not other.kinds
                ]
                said = rows_said(one, part, due, due.union(*akin))
                is_labelled |= bool(said)
                is_due |= bool(said) and not name.startswith("minor")
                # Columns that lack the same rows are one fact.
                is_news |= bool(said - covered[at]) and not (
                    one.kind in ABSENCES and frozenset(due) in absences
                )
                absences |= {frozenset(due)} if said and one.kind in ABSENCES else set()
                covered[at] |= said
        is_minor = finding.kind in MINOR_KINDS and not (finding.kind in ABSENCES and path.name in NOT_MISSING)
        if not is_news and (is_labelled or not is_minor):
            noise.append(finding)
        else:
            minor += not is_due
    short = {name for (name, _, due), own in zip(parts, covered, strict=True) if len(own) < ENOUGH * len(due)}
    names = [name for name in dict.fromkeys(name for name, *_ in parts) if not name.startswith("minor")]
    return [name for name in names if name in short], len(names), noise, minor, len(findings)


def main(folder, only=""):
    facts = missed = noisy = minors = found = 0
    for name in filter(lambda name: only in name, FACTS):
        unsaid, due, noise, minor, count = judged(Path(folder) / "tables" / name)
        minors += minor
        facts, missed, noisy, found = facts + due, missed + len(unsaid), noisy + len(noise), found + count
        print(f"{name}: {due - len(unsaid)} of {due} said; {len(noise)} of {count} findings are noise")
        print(*(f"  missed: {fact}\n" for fact in unsaid), sep="", end="")
        print(*(f"  noise: {one.message[:200]}\n" for one in noise[:10]), sep="", end="")
    print(f"Said: {facts - missed} of {facts}. Noise: {noisy} of {found} findings ({noisy / found:.0%}).")
    print(f"Another {minors} ({minors / found:.0%}) are true but minor, such as dates stored as text.")
    record("first look: said", facts - missed, "facts")
    record("first look: noise", noisy / found, "share")


if __name__ == "__main__":
    main(*sys.argv[1:])
