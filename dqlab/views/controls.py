"""Controls as HTML, escaped. board.js reports their use under the name in `data-action`."""

import json
from collections.abc import Iterable, Mapping
from html import escape


def button(action: str, text: str, value: object = "", *, look: str = "", enabled: bool = True) -> str:
    """`look` is "primary", "link" or "current"."""
    extras = f' class="dq-{look}"' * bool(look) + ' aria-current="true"' * (look == "current")
    extras += " disabled" * (not enabled)
    return f'<button data-action="{action}" data-value="{escape(str(value))}"{extras}>{escape(text)}</button>'


def text_box(action: str, title: str, text: str, hint: str = "", size: str = "short") -> str:
    """`size` is "short", "medium" or "long"."""
    return (
        f'<label class="dq-{size}-box"><span class="dq-muted">{title}</span> '
        f'<input type="text" data-action="{action}" aria-label="{title}" value="{escape(text)}" '
        f'placeholder="{escape(hint)}" spellcheck="false" autocomplete="off"></label>'
    )


def tick_box(action: str, text: str, is_ticked: bool, aside: str = "") -> str:
    box = f'<input type="checkbox" data-action="{action}"{" checked" * is_ticked}>'
    words = f'{escape(text)}<span class="dq-muted">{escape(aside)}</span>'
    return f'<label class="dq-tick">{box}<span>{words}</span></label>'


def picker(action: str, title: str, choices: Iterable[tuple[object, str]], chosen: object) -> str:
    options = "".join(
        f'<option value="{escape(str(value))}"{" selected" * (value == chosen)}>{escape(text)}</option>'
        for value, text in choices
    )
    select = f'<select data-action="{action}" aria-label="{title}">{options}</select>'
    return f'<label><span class="dq-muted">{title}</span> {select}</label>'


def slider(action: str, title: str, stops: Mapping[str, float], value: float, text: str, hint: str) -> str:
    """`stops` are texts with their sizes. A value set in Python may lie between two, and `text` tells it."""
    sizes = list(stops.values())
    at = sizes.index(value) if value in sizes else min(range(len(sizes)), key=lambda i: abs(sizes[i] - value))
    return (
        f'<label class="dq-slider"><span>{title}</span>'
        f'<input type="range" data-action="{action}" aria-label="{title}" max="{len(sizes) - 1}" '
        f'value="{at}" data-stops="{escape(json.dumps(list(stops)))}" data-text="{escape(text)}">'
        f'<output></output><small class="dq-muted">{escape(hint)}</small></label>'
    )


def pager(action: str, page: int, size: int, total: int) -> str:
    """Nothing, if one page holds them all."""
    last = min((page + 1) * size, total)
    parts = (
        f'<span class="dq-muted">{page * size + 1:,} to {last:,} of {total:,}</span>',
        button(action, "Previous", page - 1, enabled=page > 0),
        button(action, "Next", page + 1, enabled=last < total),
    )
    return f'<div class="dq-row dq-pager">{"".join(parts)}</div>' * (total > size)


def row(*parts: str) -> str:
    return f'<div class="dq-row">{"".join(parts)}</div>'
