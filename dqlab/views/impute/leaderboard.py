"""A comparison's verdict, and its methods ranked with error bars."""

import math
from html import escape

import pandas as pd

from dqlab.common import display
from dqlab.views import markup, wording
from dqlab.views.impute.trial import ComparisonModel

_TIE = "The leaders cannot be told apart"
_ABSENCES = {"failed": "Failed", "too slow": "Too slow for the budget", "not applicable": "Not applicable"}
# One hopeless method must not squeeze the leaders' error bars into a dot.
_WIDEST = 2.5


def rounded(value: float) -> str:
    """
    >>> [rounded(value) for value in (0.012345, 12.345, 12345.6)]
    ['0.0123', '12.3', '12,346']
    """
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 999 <= abs(value) < 1e9 else f"{value:.3g}"


def error(figures: pd.Series) -> str:
    """Of a row of a comparison, or of a result's quality. The margin has the digits of the value.

    >>> error({"accuracy": None, "rmse": 0.54, "margin": 0.04031})
    '0.540 ± 0.040'
    """
    value, margin = figures["rmse"], figures["margin"]
    shown = [margin] if 0 < margin < math.inf else []
    if pd.notna(figures["accuracy"]):
        return " ± ".join(map(display.percent, [figures["accuracy"], *shown]))
    if not 1e-3 <= value < 1e7:
        return " ± ".join([rounded(value), *(f"{one:.1g}" for one in shown)])
    digits = max(2 - math.floor(math.log10(value)), 0)
    return " ± ".join(f"{one:,.{digits}f}" for one in [value, *shown])


def verdict(trial: ComparisonModel, outdated: str) -> str:
    comparison = trial.comparison
    html = f'<p class="dq-notice dq-stale" role="status">{outdated}</p>' * bool(outdated)
    notes = [_for_the_tab(note) for note in comparison.notes if not note.startswith(_TIE)]
    if (best := comparison.best) is None or trial.picked is None:
        return html + markup.empty(" ".join(["No imputer could be verified.", *notes]))
    figures, rivals = trial.ranked.loc[best], [name for name in comparison.tied if name != best]
    measure = "an accuracy" if trial.is_categorical else "an RMSE"
    first = f"{best} {'did best' if comparison.is_complete else 'led when the comparison was stopped'},"
    rest = f"with {measure} of {error(figures)} over {display.count(int(figures['rounds']), 'round')}."
    if rivals:
        rest += f" It cannot be told apart from {display.listing(rivals)}."
    html += f'<p class="dq-lead dq-verdict"><b>{escape(first)}</b> {escape(rest)}</p>'
    return html + markup.note(display.printable(" ".join(notes))) * bool(notes)


def table(trial: ComparisonModel) -> str:
    if trial.picked is None:
        return ""
    ranked = trial.ranked
    reach = ranked[trial.figure] + ranked["margin"].fillna(0)
    top = 1 if trial.is_categorical else min(reach.max(), _WIDEST * reach.iloc[0]) or reach.max() or 1
    measure = "Accuracy, more is better" if trial.is_categorical else "RMSE, less is better"
    head = f'<th>Method</th><th colspan="2">{measure}</th><th class="dq-figure">Time</th><th></th>'
    widths = "".join(f'<col style="width:{width}%">' for width in (36, 15, 26, 12, 11))
    aside = f"{display.count(len(ranked), 'method')}; click one to pick it. ± is two standard errors."
    rows = "".join(_row(trial, name, figures, top) for name, figures in ranked.iterrows())
    return (
        markup.heading("Leaderboard", aside)
        + f'<div class="dq-scroll dq-table dq-leaders"><table><colgroup>{widths}</colgroup>'
        f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )


def _row(trial: ComparisonModel, name: str, figures: pd.Series, top: float) -> str:
    value, margin = figures[trial.figure], figures["margin"] if pd.notna(figures["margin"]) else 0
    low, size, high = (100 * min(max(end / top, 0), 1) for end in (value - margin, value, value + margin))
    whisker = f'<b style="left:{low:.1f}%;width:{high - low:.1f}%"></b>' * bool(high > low)
    bar = f'<i style="width:{size:.1f}%"{" data-cut" * bool(value > top)}></i>{whisker}'
    method, bracket, settings = name.partition("(")
    word = "best" if name == trial.comparison.best else "tied" if figures["tied"] else ""
    standing = f'<span class="dq-badge">{word}</span>' if word else ""
    if not word and figures["status"] == "dropped":
        standing = f'<span class="dq-muted" title="{escape(figures["reason"])}">dropped</span>'
    return (
        f'<tr data-action="pick" data-value="{escape(name)}" tabindex="0" '
        f'aria-current="{str(name == trial.picked).lower()}">'
        f'<td title="{escape(name)}">{escape(method)}<small>{escape(bracket + settings)}</small></td>'
        f'<td><span class="dq-error-bar{" dq-leading" * bool(word)}">{bar}</span></td>'
        f'<td title="{escape(error(figures))}">{escape(error(figures))}</td>'
        f'<td class="dq-figure">{wording.duration(figures["seconds"])}</td>'
        f"<td>{standing}</td></tr>"
    )


def absences(trial: ComparisonModel) -> str:
    """The methods that have no place on the board, and why."""
    parts = []
    for status, title in _ABSENCES.items():
        reasons = trial.table["reason"][trial.table["status"] == status]
        if status == "too slow" and not trial.comparison.is_complete:
            title = "Not reached, or too slow"
        if len(reasons):
            items = "".join(
                f"<li>{escape(', '.join(alike.index))}: {escape(_for_the_tab(why))}</li>"
                for why, alike in reasons.groupby(reasons, sort=False)
            )
            badge = " dq-error" * (status == "failed") + " dq-warning" * (status == "too slow")
            parts.append(
                f'<details><summary><span class="dq-badge{badge}">{title}</span> '
                f"{escape(display.listing(list(reasons.index), 4))}</summary><ul>{items}</ul></details>"
            )
    return "".join(parts)


def _for_the_tab(text: str) -> str:
    return text.replace("Raise budget=", "Raise the time budget")


def details(trial: ComparisonModel) -> str:
    """The picked method's other figures."""
    figures = trial.ranked.loc[trial.picked]
    p_value = "<0.001" if figures["p_value"] < 0.001 else rounded(figures["p_value"])
    entries = {
        "accuracy" if trial.is_categorical else "RMSE": error(figures),
        **({} if trial.is_categorical else {"MAE": rounded(figures["mae"])}),
        "p, same distribution": p_value,
        "KL divergence": rounded(figures["kl_divergence"]),
        "persistence": rounded(figures["persistence"]),
        "rounds": str(figures["rounds"]),
        "reads later rows": "no" if figures["online"] else "yes",
    }
    items = "".join(f"<div><dt>{term}</dt><dd>{escape(text)}</dd></div>" for term, text in entries.items())
    return f'<dl class="dq-figures">{items}</dl>'
