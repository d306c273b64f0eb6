"""Two runs side by side, from their manifests alone."""

import itertools
import operator
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from dqlab.common import display
from dqlab.views import markup, wording
from dqlab.views.job import cells

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job

MOST_FACTS = 60
_CAUSES = {"definition": "definition", "code": "code", "input": "inputs", "version": "library versions"}
_SECTIONS = {name: name.capitalize() for name in (*_CAUSES, "check", "quarantine")} | {"column": "Output"}
_CONTEXT = 6
_FATES = {"missing": "gone", "replaced": "gone, replaced by that of a later job", "damaged": "damaged"}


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


def html(job: "Job", other: "Job") -> str:
    finding, rest = verdict(job, other)
    lead = f'<p class="dq-verdict"><b>{escape(finding)}</b> {escape(rest)}</p>'
    return lead + _steps(job, other) + _differences(job.compare(other))


def _steps(job: "Job", other: "Job") -> str:
    ours, theirs = (own.to_frame().set_index("step") for own in (job, other))
    rows = []
    for name in dict.fromkeys([*ours.index, *theirs.index]):
        row = [cells.text(name)]
        for measure, spell in (("rows_out", "{:,}".format), ("seconds", wording.duration)):
            this, that = ours[measure].get(name), theirs[measure].get(name)
            row += [
                cells.figure("no step", look="dq-muted") if own is None else cells.figure(spell(own))
                for own in (this, that)
            ]
            change = 0 if this is None or that is None else this - that
            row.append(cells.figure(f"{'+' if change > 0 else '-'}{spell(abs(change))}" if change else ""))
        rows.append(row)
    titles = ("Step", "Rows out", "Other run", "Change", "Time", "Other run", "Change")
    return cells.table("paired", titles, rows, range(1, 7))


def _differences(facts: pd.DataFrame) -> str:
    found = list(_differing(facts))
    rows = (
        [cells.text(_SECTIONS[section]), cells.text(what), *_sides(section, this, that)]
        for section, what, this, that in found[:MOST_FACTS]
    )
    table = cells.table("differences", ("Part", "What", "This run", "Other run"), rows)
    rest = cells.rest(MOST_FACTS, len(found), "job.compare(other)")
    return (markup.heading("What differs") + table + rest) * bool(found)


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


def _sides(section: str, this: Any, that: Any) -> list[str]:
    values = [this, that]
    if section in ("input", "code"):
        values = [own and f"hash {own.rpartition(':')[2][:8]}" for own in values]
    elif section == "definition" and this is not None and that is not None:
        return _contrasted(this, that)
    return [
        cells.muted("none") if own is None else cells.text(f"{own:,}" if isinstance(own, int) else own)
        for own in values
    ]


def _contrasted(this: str, that: str) -> list[str]:
    """An argument may be a long list of rules, so it is cut to the words around what differs."""
    ours, theirs = this.split(" "), that.split(" ")
    start = _alike(ours, theirs)
    left = _alike(ours[start:][::-1], theirs[start:][::-1])
    sides = []
    for words in (ours, theirs):
        stop = len(words) - left
        before = ["…"] * (start > _CONTEXT) + words[max(0, start - _CONTEXT) : start]
        after = words[stop : stop + 2] + ["…"] * (left > 2)
        head, changed, tail = (
            escape(cells.plain(" ".join(own))) for own in (before, words[start:stop], after)
        )
        sides.append(f"<td>{head} <b>{changed}</b> {tail}</td>")
    return sides


def _alike(ours: list[str], theirs: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, ours, theirs)))
