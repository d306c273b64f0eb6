"""The top of the tab: the leading sentence, the sections, and what the suggestions are learned for."""

from html import escape

from dqlab.common import display
from dqlab.views import controls, markup
from dqlab.views.constraints import outcomes
from dqlab.views.constraints.desk import ACCEPTED, SUGGESTED, ConstraintsViewModel

CHECKED, FORM = "checked", "form"
_BUDGETS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_NOTES = 3
_CLOSE = controls.button("dismiss", "Close", look="link")


def lead(desk: ConstraintsViewModel) -> str:
    waiting, accepted = len(desk.lists[SUGGESTED]), len(desk.lists[ACCEPTED])
    first = f"{display.count(accepted, 'rule')} {'is' if accepted == 1 else 'are'} checked on every append."
    rest = f"{waiting:,} more {'is' if waiting == 1 else 'are'} suggested." * bool(waiting)
    if not accepted and waiting:
        first = f"{display.count(waiting, 'rule')} {'is' if waiting == 1 else 'are'} suggested."
        rest = "Tick those that you agree with and accept them, and every append is checked."
    elif not accepted:
        first = "There are no rules yet."
        rest = (
            "Add one of your own."
            if desk.dq.metric("rows")
            else "Add rows with dq.append(batch) to learn some."
        )
    if not desk.is_editable:
        rest = f"{rest * bool(accepted)} Visitors cannot change the rules, but can download them."
    if (report := desk.dq.last_report) is not None:
        said = outcomes.verdict(report)
        first, rest = (first, f"{said} {rest}") if report.passed else (said, f"{first} {rest}")
    return f'<p class="dq-lead"><b>{first}</b> {rest}</p>'


def sections(desk: ConstraintsViewModel, chosen: str) -> str:
    titles = {name: f"{name.capitalize()} ({len(drafts):,})" for name, drafts in desk.lists.items()}
    titles |= {CHECKED: "Last check"} | ({FORM: "Add a rule"} if desk.is_editable else {})
    buttons = "".join(
        controls.button("section", title, name, look="current" * (name == chosen))
        for name, title in titles.items()
    )
    return f'<div class="dq-sections">{buttons}</div>'


def learning(desk: ConstraintsViewModel) -> str:
    budgets = [(share, f"{display.percent(share)} of clean batches") for share in _BUDGETS]
    columns = list(desk.names)
    target = columns.index(desk.target) if desk.target is not None and desk.target in desk.names else -1
    again = controls.button("learn", "Suggest again", look="primary" * desk.is_stale)
    html = controls.row(
        controls.picker("false_alarms", "False alarms", budgets, desk.false_alarms),
        controls.picker(
            "target", "Target of a model", [(-1, "(none)"), *enumerate(desk.names.values())], target
        ),
        '<span class="dq-spacer"></span>',
        '<span class="dq-stale">The data has changed.</span>' if desk.is_stale else "<span></span>",
        again,
    )
    if desk.failure is not None:
        return html + markup.failure(desk.failure)
    more = ["dq.suggest().notes has more."] * (len(desk.notes) > _MOST_NOTES)
    notes = display.printable(" ".join([*desk.notes[:_MOST_NOTES], *more]))
    return html + markup.note(notes) * bool(notes)


def notice(words: str) -> str:
    said = f'<span class="dq-spacer" role="status">{escape(words)}</span>'
    return f'<div class="dq-notice">{controls.row(said, _CLOSE)}</div>'


def copied(what: str, code: str) -> str:
    """The code shows too, because a browser may refuse the clipboard. tab.js tells which happened."""
    words = (
        f'<span class="dq-spacer" role="status"><span class="dq-copied">Copied {what}.</span>'
        f'<span class="dq-not-copied">The browser refused the clipboard. Copy {what} from here.</span></span>'
    )
    top = controls.row(words, _CLOSE)
    return f'<div class="dq-notice">{top}<pre class="dq-code">{escape(code)}</pre></div>'
