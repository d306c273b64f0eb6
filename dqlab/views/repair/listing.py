"""The proposals: a card for each, with its evidence and the boxes that edit it."""

from collections.abc import Hashable
from html import escape

from dqlab.common import display
from dqlab.repair.row_steps import CHOICES
from dqlab.views import controls, markup
from dqlab.views.constraints.fields import spelled
from dqlab.views.repair import cells
from dqlab.views.repair.desk import PAGE, RepairViewModel
from dqlab.views.repair.proposal import BOUNDS, Proposal

_MOST_EXAMPLES, _MOST_ENTRIES, _FEW_ENTRIES = 3, 50, 8


def cards(desk: RepairViewModel) -> str:
    if not desk.proposals:
        return ""
    found, listed = desk.found, desk.listed
    html = "".join(_card(one, one in found) for one in listed[desk.page * PAGE :][:PAGE])
    box = controls.row(controls.text_box("find", "Find", desk.search, "a column or a word", "medium"))
    # With another key the list is a new one, which starts at its top.
    key = escape(f"page-{desk.page}-{desk.search}")
    return (
        box * (len(desk.proposals) > _FEW_ENTRIES or bool(desk.search))
        + f'<div class="dq-scroll dq-fixes" data-key="{key}">{html or markup.empty("No fix matches.")}</div>'
        + controls.pager("page", desk.page, PAGE, len(listed))
    )


def _card(one: Proposal, is_sought: bool) -> str:
    base = one.base
    amount = display.count(base.count, "row" if base.column is None else "cell")
    facts = ["edited" if one.is_edited else amount, f"confidence {display.percent(base.confidence)}"]
    links = [controls.button("open", "Close" if one.is_open else "Edit", look="link")]
    links = links * bool(one.entries or one.bounds)
    links += [controls.button("reset", "Undo the edits", look="link")] * one.is_edited
    question = f'<p class="dq-question">{markup.badge("question", "warning")} {escape(base.question)}</p>'
    problem = f'<p class="dq-problem" role="alert"><b>Not valid.</b> {escape(one.problem)}</p>'
    words = (
        controls.tick_box("tick", str(one.fix), one.is_ticked)
        + f'<div class="dq-about">{question * bool(base.question)}'
        + f'<p class="dq-reason">{escape(base.reason)}</p>'
        + controls.row(f'<span class="dq-facts">{escape(" · ".join(facts))}</span>', *links)
        + "</div>"
    )
    current = ' aria-current="true"' * is_sought
    return (
        f'<div class="dq-fix" data-key="{one.key}"{current}><div>{words}</div>{_examples(one)}'
        f"{_editor(one) if one.is_open else ''}{problem * bool(one.problem)}</div>"
    )


def _examples(one: Proposal) -> str:
    if one.is_edited:
        return '<div class="dq-examples dq-muted"><p>Preview shows what it changes now.</p></div>'
    lines = []
    for row, column, old, new in one.examples.head(_MOST_EXAMPLES).itertuples(index=False):
        before, after = (f"row {row:,}", "<i>dropped</i>") if column is None else cells.pair(old, new)
        if column is not None and one.base.column is None:
            before = f'<span class="dq-muted">{escape(display.cell(column))}</span> {before}'
        lines.append(f'<span class="dq-old">{before}</span><span>→</span><span class="dq-new">{after}</span>')
    return f'<div class="dq-examples">{"".join(lines)}</div>'


def _editor(one: Proposal) -> str:
    if one.bounds:
        boxes = (
            controls.text_box(
                f"bound:{name}", BOUNDS[name], one.typed_bounds.get(name, spelled(held)), "none"
            )
            for name, held in one.bounds.items()
        )
        return f'<div class="dq-editor">{controls.row(*boxes)}</div>'
    # A table also has the sound groups, so those behind the examples come first.
    wanted, seen = one.search.strip().lower(), set(map(spelled, one.examples["new"]))
    entries = [
        (at, old, new)
        for at, (old, new) in enumerate(one.entries.items())
        if wanted in f"{old} {new}".lower()
    ]
    entries.sort(key=lambda entry: spelled(entry[2]) not in seen)
    title = {
        "correct": f"The {one.base.column} for each {one.by}",
        "collapse": "The value that each column keeps",
    }.get(one.base.kind, "Each spelling, and what it becomes")
    top = [f'<span class="dq-spacer dq-muted">{escape(display.printable(title))}</span>']
    if len(one.entries) > _FEW_ENTRIES:
        top.append(controls.text_box("search", "Find", one.search, size="medium"))
    lines = "".join(_entry(one, *entry) for entry in entries[:_MOST_ENTRIES])
    rest = f"The first {_MOST_ENTRIES} of {len(entries):,}. Find reaches the rest."
    note = markup.note(rest if entries else "No entry matches.") * (not 0 < len(entries) <= _MOST_ENTRIES)
    return f'<div class="dq-editor">{controls.row(*top)}<div class="dq-entries">{lines}</div>{note}</div>'


def _entry(one: Proposal, at: int, old: Hashable, new: object) -> str:
    text, is_dropped = one.typed.get(old, spelled(new)), old in one.dropped
    if one.base.kind == "collapse":
        control = (
            controls.picker("target", "Keep", zip(CHOICES, CHOICES, strict=True), text) + "<span></span>"
        )
    else:
        box = (
            "<i>left as it is</i>"
            if is_dropped
            else controls.text_box("target", "Becomes", text, size="long")
        )
        control = box + controls.button("drop", "Restore" if is_dropped else "Drop", look="link")
    source = cells.pair(old, new)[0] if one.base.kind == "map" else cells.one(old)
    return (
        f'<div class="dq-entry" data-key="{one.key}/{at}"><span class="dq-old">{source}</span>'
        f"<span>→</span>{control}</div>"
    )
