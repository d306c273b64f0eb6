"""A page of rules, grouped by column, each with its boxes, its strip and its buttons."""

import itertools
from dataclasses import dataclass
from html import escape

from dqlab.common import display
from dqlab.rules import Rule
from dqlab.table.labels import ColumnKey, as_key
from dqlab.views import controls, markup
from dqlab.views.constraints import fields, outcomes, strips
from dqlab.views.constraints.desk import ACCEPTED, REJECTED, SUGGESTED, ConstraintsViewModel
from dqlab.views.constraints.drafts import Draft

PAGE = 100
_NONE = {
    SUGGESTED: "There is nothing to suggest.",
    ACCEPTED: "No rule is accepted yet. Tick some suggestions, or add a rule of your own.",
    REJECTED: "No rule is rejected. One that is will not be suggested again.",
}


@dataclass
class Place:
    """Where the user is. `opened` is the key of the rule whose failing rows show."""

    section: str = SUGGESTED
    search: str = ""
    page: int = 0
    opened: str = ""


def found(desk: ConstraintsViewModel, place: Place) -> list[Draft]:
    """Those that the search leaves, in the order of the columns."""
    drafts, wanted = desk.lists.get(place.section, []), place.search.strip().casefold()
    order = {key: at for at, key in enumerate([None, *desk.names])}
    if wanted:
        drafts = [draft for draft in drafts if wanted in f"{draft.base.name} {draft.base.kind}".casefold()]
    return sorted(drafts, key=lambda draft: order.get(_column(draft.base), len(order)))


def toolbar(desk: ConstraintsViewModel, place: Place) -> str:
    if not desk.lists.get(place.section):
        return ""
    parts = [controls.text_box("search", "Find", place.search, "a column or a word", "medium")]
    if place.section == SUGGESTED:
        ticked = len(desk.ticked)
        accept = f"Accept {ticked:,} ticked" if ticked else "Accept ticked"
        if hidden := ticked - sum(draft.is_ticked for draft in found(desk, place)):
            accept = f"Accept {ticked:,} ({hidden:,} hidden)"
        parts += [
            controls.button("tick_all", "Tick all", "on", look="link"),
            controls.button("tick_all", "Untick all", look="link", enabled=ticked > 0),
            '<span class="dq-spacer"></span>',
        ]
        parts += [
            controls.button("accept_ticked", accept, look="primary", enabled=ticked > 0),
            controls.button("reject_ticked", "Reject ticked", enabled=ticked > 0),
        ] * desk.is_editable
    else:
        parts.append('<span class="dq-spacer"></span>')
    if place.section != REJECTED:
        parts += [controls.button("copy", "Copy as Python"), controls.button("download", "Download YAML")]
    return controls.row(*parts)


def page(desk: ConstraintsViewModel, place: Place, rows: outcomes.FailingRows) -> str:
    drafts = found(desk, place)
    if not drafts:
        if desk.lists[place.section]:
            return markup.empty(f"No rule here has “{place.search.strip()}” in it.")
        is_done = place.section == SUGGESTED and (desk.lists[ACCEPTED] or desk.lists[REJECTED])
        return markup.empty("No suggestion is waiting for a decision." if is_done else _NONE[place.section])
    place.page = max(0, min(place.page, (len(drafts) - 1) // PAGE))
    shown = drafts[place.page * PAGE :][:PAGE]
    if place.section == REJECTED:
        cards = [_rejected(draft, desk.is_editable) for draft in shown]
    else:
        records = desk.strips.of((draft.rule for draft in shown), as_suggested=place.section == SUGGESTED)
        cards = [
            _card(
                draft,
                place.section,
                strip,
                rows.held(desk, draft.rule) if draft.key == place.opened else "",
                desk.is_editable,
            )
            for draft, strip in zip(shown, records, strict=True)
        ]
    groups = itertools.groupby(zip(shown, cards, strict=True), key=lambda pair: _column(pair[0].base))
    body = "".join(_group(desk, column, [card for _, card in pairs]) for column, pairs in groups)
    # With another key the list is a new one, which starts at its top.
    key = escape(f"{place.section}-{place.page}-{place.search}")
    pages = controls.pager("page", place.page, PAGE, len(drafts))
    footer = controls.row(strips.KEYS * (place.section != REJECTED), '<span class="dq-spacer"></span>', pages)
    return (
        f'<div class="dq-scroll dq-rules" data-key="{key}">{body}</div><div class="dq-footer">{footer}</div>'
    )


def _column(rule: Rule) -> ColumnKey | None:
    return as_key(rule.columns[0]) if rule.columns else None


def _group(desk: ConstraintsViewModel, column: ColumnKey | None, cards: list[str]) -> str:
    name = "The whole table" if column is None else desk.names.get(column, display.cell(str(column)))
    heading = markup.heading(name, display.count(len(cards), "rule"))
    return f'<section data-key="column-{escape(repr(column))}">{heading}{"".join(cards)}</section>'


def _card(draft: Draft, section: str, strip: str, rows: str, is_editable: bool) -> str:
    if section == SUGGESTED:
        name, aside = outcomes.title(draft.rule)
        title = controls.tick_box("tick", name, draft.is_ticked, aside)
        buttons = [_link("accept", "Accept"), _link("reject", "Reject")]
    else:
        title, buttons = outcomes.title_html(draft.rule), [_link("reject", "Remove")]
    buttons = [*buttons * is_editable, outcomes.link(draft.rule, is_open=bool(rows))]
    boxes = controls.row(*(fields.control(field, text) for field, text in draft.texts.items()))
    boxes *= is_editable or section == SUGGESTED  # An edited suggestion can still be downloaded.
    state = ""
    if draft.typed:
        words = "Edited." if section == SUGGESTED else "Edited, and not yet in force."
        save = controls.button("save", "Save", look="primary") * (section == ACCEPTED and not draft.problem)
        problem = f'<span class="dq-problem" role="alert"><b>Not applied.</b> {escape(draft.problem)}</span>'
        said = problem if draft.problem else f'<span class="dq-muted">{words}</span>'
        state = controls.row(said, save, _link("reset", "Undo edits"))
    return (
        f'<div class="dq-rule dq-{section}" data-key="{draft.key}"><div><div class="dq-name">{title}</div>'
        f'{_grounds(draft)}<div class="dq-boxes">{boxes}{state}</div></div>'
        f'<div class="dq-record">{strip}{controls.row(*buttons)}</div>{rows}</div>'
    )


def _rejected(draft: Draft, is_editable: bool) -> str:
    buttons = f"{_link('accept', 'Accept after all')} {_link('restore', 'Undo')}" * is_editable
    return (
        f'<div class="dq-rule dq-rejected" data-key="{draft.key}"><div>{outcomes.title_html(draft.base)}'
        f'{_grounds(draft)}</div><div class="dq-record">{buttons}</div></div>'
    )


def _grounds(draft: Draft) -> str:
    # The strip tells the record, and stays true after an edit.
    evidence = draft.base._grounds.seen or draft.rule.evidence
    words = ["No longer suggested." * draft.is_outdated, draft.base.reason, evidence]
    if draft.rule._grounds.spans_batches:
        words.append("Once accepted, it holds across batches too.")
    return f'<p class="dq-reason">{escape(display.printable(" ".join(filter(None, words))))}</p>'


def _link(action: str, text: str) -> str:
    return controls.button(action, text, look="link")
