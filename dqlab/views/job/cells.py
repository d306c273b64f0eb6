"""The view's tables. A cell is HTML, and each function that makes one escapes its text."""

from collections.abc import Iterable, Sequence
from html import escape

from dqlab.common import display, errors
from dqlab.views import markup

_LONGEST = 300


def plain(value: object, most: int = _LONGEST) -> str:
    whole = str(value)
    return display.printable(whole[:most]) + "…" * (len(whole) > most)


def text(value: object) -> str:
    return f"<td>{escape(plain(value))}</td>"


def muted(words: str) -> str:
    return f'<td class="dq-muted"><i>{escape(words)}</i></td>'


def figure(words: str, share: float | None = None, look: str = "") -> str:
    """With a `share`, a bar of that length follows it."""
    bar = f'<i style="width:{share:.1%}"></i>' if share else ""
    meter = f'<span class="dq-meter">{bar}</span>' * (share is not None)
    return f'<td class="dq-figure {look}">{escape(words)}{meter}</td>'


def table(name: str, titles: Sequence[str], rows: Iterable[Sequence[str]], figures: range = range(0)) -> str:
    """`figures` are the places of the columns that are set to the right."""
    head = "".join(
        f'<th class="{"dq-figure" * (at in figures)}">{escape(plain(title, 60))}</th>'
        for at, title in enumerate(titles)
    )
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return (
        f'<div class="dq-scroll dq-grid dq-{name}"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def rest(shown: int, total: int, call: str) -> str:
    return markup.note(f"The first {shown:,} of {total:,}. {call} has them all.") * (total > shown)


def unreadable(what: str, error: errors.Error) -> str:
    return markup.alert(f"{what} cannot be shown. {plain(error, 2 * _LONGEST)}")
