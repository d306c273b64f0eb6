"""Two runs side by side: their manifests, and the statistics of their main outputs."""

import itertools
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dqlab.common import display
from dqlab.metrics.measurement import is_known
from dqlab.views import wording

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job
    from dqlab.quality import DataQuality

MOST_COLUMNS = 200
METRICS = {
    "missing_rate": "Missing",
    "distinct": "Distinct",
    "mean": "Mean",
    "min": "Least",
    "max": "Greatest",
}
_CAUSES = {"definition": "definition", "code": "code", "input": "inputs", "version": "library versions"}
_SECTIONS = {name: name.capitalize() for name in (*_CAUSES, "check", "quarantine")} | {"column": "Output"}
_CONTEXT = 6
_FATES = {"missing": "gone", "replaced": "gone, replaced by that of a later job", "damaged": "damaged"}


class Contrast(NamedTuple):
    before: str
    changed: str
    after: str


def verdict(job: "Job", other: "Job") -> tuple[str, str]:
    """The finding, and what there is to add."""
    facts = job.compare(other)
    differing = set(facts["section"][~facts["same"]])
    more = job.rows["out"] - other.rows["out"]
    if more:
        finding = f"This run wrote {display.count(abs(more), 'more row' if more > 0 else 'fewer row')}."
    elif "output" in differing:
        finding = "Both runs wrote as many rows, but their files differ."
    else:
        finding = "Both runs wrote the very same files."
    causes = [words for section, words in _CAUSES.items() if section in differing]
    why = (
        f"They differ in {display.listing(causes, 4)}."
        if causes
        else "Their definition, code and inputs are the same."
    )
    ours, theirs = (wording.duration(own.manifest["provenance"]["seconds"]) for own in (job, other))
    rest = f"{why} This one took {ours}, and the other {theirs}."
    for whose, own in (("This", job), ("The other", other)):
        if (status := own.output_status) != "present":
            rest += f" {whose} run's output is {_FATES[status]}."
    return finding, rest


def steps(job: "Job", other: "Job") -> Iterator[tuple[str, list[str | None]]]:
    """Each step's rows in either run and their change, then its time. None where a run lacks the step."""
    ours, theirs = (own.to_frame().set_index("step") for own in (job, other))
    for name in dict.fromkeys([*ours.index, *theirs.index]):
        figures = []
        for measure, spell in (("rows_out", "{:,}".format), ("seconds", wording.duration)):
            this, that = ours[measure].get(name), theirs[measure].get(name)
            figures += [None if own is None else spell(own) for own in (this, that)]
            change = 0 if this is None or that is None else this - that
            figures.append(f"{'+' if change > 0 else '-'}{spell(abs(change))}" if change else "")
        yield name, figures


def differences(job: "Job", other: "Job") -> Iterator[list[str | Contrast | None]]:
    """The part, what differs in it, and what either run has there."""
    for section, what, this, that in _differing(job.compare(other)):
        sides: list[str | Contrast | None]
        if section in ("input", "code"):
            sides = [own and f"hash {own.rpartition(':')[2][:8]}" for own in (this, that)]
        elif section == "definition" and this is not None and that is not None:
            sides = list(_contrasted(this, that))
        else:
            sides = [
                f"{own:,}" if isinstance(own, int) else own if own is None else str(own)
                for own in (this, that)
            ]
        yield [_SECTIONS[section], what, *sides]


def _differing(facts: pd.DataFrame) -> Iterator[tuple[str, str, Any, Any]]:
    """A step or an output that one run lacks is one difference, not one for each argument or column."""
    groups: dict[tuple[str, str], list[Any]] = {}
    for fact in facts[facts["section"].isin(_SECTIONS)].itertuples():
        groups.setdefault((fact.section, fact.name), []).append(fact)
    for section, name in sorted(groups, key=lambda key: list(_SECTIONS).index(key[0])):
        group = groups[section, name]
        sides = [
            [(own.measure, value) for own in group if (value := getattr(own, side)) is not None]
            for side in ("this", "other")
        ]
        if section in ("definition", "column") and not all(sides):
            yield section, name, _whole(section, sides[0]), _whole(section, sides[1])
            continue
        for own in (own for own in group if not own.same):
            if section == "check" and {own.this, own.other} <= {None, "passed", "quarantined"}:
                continue  # The definition and the quarantine tell of it already.
            what = name if section in ("input", "version") else f"{name}: {own.measure}"
            yield section, what, own.this, own.other


def _whole(section: str, facts: list[tuple[str, object]]) -> str | None:
    if not facts:
        return None
    if section == "column":
        return display.count(len(facts), "column")
    return ", ".join(f"{name}: {value}" for name, value in facts)


def _contrasted(this: str, that: str) -> Iterator[Contrast]:
    """An argument may be a long list of rules, so it is cut to the words around what differs."""
    ours, theirs = this.split(" "), that.split(" ")
    start = _alike(ours, theirs)
    left = _alike(ours[start:][::-1], theirs[start:][::-1])
    for words in (ours, theirs):
        stop = len(words) - left
        before = ["…", *words[start - _CONTEXT : start]] if start > _CONTEXT else words[:start]
        after = [*words[stop : stop + 2], "…"] if left > 2 else words[stop:]
        yield Contrast(*map(" ".join, (before, words[start:stop], after)))


def _alike(ours: list[str], theirs: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, ours, theirs)))


def statistics(
    ours: "DataQuality", theirs: "DataQuality"
) -> tuple[dict[str, list[tuple[str, str]]], list[str]]:
    """Both runs' figures for each column in which any differs, and notes on the other columns."""
    these, those = (list(own.profile().to_frame().index) for own in (ours, theirs))
    shared = [name for name in these if name in those]
    figures = {
        name: [(_said(ours, metric, name), _said(theirs, metric, name)) for metric in METRICS]
        for name in shared[:MOST_COLUMNS]
    }
    rows = {name: pairs for name, pairs in figures.items() if any(this != that for this, that in pairs)}
    notes = []
    if same := len(figures) - len(rows):
        notes.append(f"The figures are the same for {display.count(same, 'column')}.")
    if len(shared) > MOST_COLUMNS:
        notes.append(f"Only the first {MOST_COLUMNS} of {len(shared):,} were compared.")
    for whose, names in (("this", these), ("the other", those)):
        if alone := [display.cell(name) for name in names if name not in shared]:
            notes.append(f"Only in {whose} run: {display.listing(alone, 8)}.")
    return rows, notes


def _said(dq: "DataQuality", metric: str, column: str) -> str:
    found = dq.measure(metric, column)
    return wording.figure(metric, found) if is_known(found) else ""
