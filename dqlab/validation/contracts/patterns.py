"""A contract's patterns are ECMA-262's and may match anywhere. dqlab's are RE2's and match a whole value."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"(?s)\\.|\[\^?(?:\\.|[^\]\\])*\]|.")
_ONLY_IN_RE2 = re.compile(r"\(\?[^:]|\\[AzQCpP]|\\x\{|\[:\^?\w+:\]|\[\^?\]")
_ESCAPE = re.compile(r"(?s)\\u([0-9A-Fa-f]{4})|\\.")
_ANYTHING = "(?s:.*)"


def _outermost(pattern: str) -> Iterator[str]:
    """The tokens that no group encloses. A group gives its two brackets."""
    depth = 0
    for token in _TOKEN.findall(pattern):
        depth -= token == ")"
        if not depth:
            yield token
        depth += token == "("


def anchored(whole: str) -> str | None:
    """None if the standard's syntax cannot say it."""
    if _ONLY_IN_RE2.search(whole):
        return None
    return f"^(?:{whole})$" if "|" in _outermost(whole) else f"^{whole}$"


def widened(searched: str) -> str:
    pattern = _ESCAPE.sub(lambda found: rf"\x{{{found[1]}}}" if found[1] else found[0], searched)
    outermost = list(_outermost(pattern))
    if "|" in outermost:
        return f"{_ANYTHING}(?:{pattern}){_ANYTHING}"
    starts, ends = outermost[:1] == ["^"], outermost[-1:] == ["$"]
    inner = pattern[1 if starts else 0 : -1 if ends else None]
    if starts and ends and inner.startswith("(?:") and outermost == ["^", "(", ")", "$"]:
        return inner[3:-1] or "(?:)"
    return ("" if starts else _ANYTHING) + inner + ("" if ends else _ANYTHING) or "(?:)"
