"""Rewriting a YAML file's list so that the entries which have not changed keep their very text."""

import itertools
import re
import textwrap
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.tokens import AliasToken, AnchorToken

from dqlab.common.yaml_comments import with_comments

_VERSION = re.compile(r"""^(["']?version["']? *: *)(\d+)""", re.MULTILINE)


class _Layout(NamedTuple):
    """Each of the `entries` starts with the comments and blank lines above it. All end with a line break."""

    head: str
    entries: list[str]
    tail: str
    indent: str


def rewritten(old: str, as_written: str, new: str, list_key: str) -> str:
    """`new` in the layout of `old`, with its comments. `as_written` is how dqlab would have written `old`."""
    old = old.replace("\r\n", "\n").rstrip() + "\n"
    hers, before, after = (_layout(text, list_key) for text in (old, as_written, new))
    if not (hers and before and after and _VERSION.search(old)) or len(hers.entries) != len(before.entries):
        return with_comments(new, old, list_key)
    unused = dict(enumerate(entry.strip() for entry in before.entries))
    places = [_take(unused, entry.strip()) for entry in after.entries]
    changed = f"{list_key}:\n" + "".join(hers.entries[at] for at in unused)
    # An entry that is kept may lean on an anchor in one that is not.
    if any(isinstance(one, AliasToken | AnchorToken) for one in YAML(typ="safe", pure=True).scan(changed)):
        return with_comments(new, old, list_key)
    fresh = "".join(entry for entry, at in zip(after.entries, places, strict=True) if at is None)
    commented = with_comments(f"{list_key}:\n{fresh}", changed, list_key)
    others = _layout(commented, list_key) or _Layout("", [], commented.partition("\n")[2], "")
    gap = "\n" if any(entry.startswith("\n") for entry in hers.entries) or len(hers.entries) < 2 else ""
    written = (
        gap + textwrap.indent(textwrap.dedent(entry).lstrip("\n"), hers.indent) for entry in others.entries
    )
    entries = "".join(next(written) if at is None else hers.entries[at] for at in places).lstrip("\n")
    [(_, version)] = _VERSION.findall(new)
    return _VERSION.sub(rf"\g<1>{version}", hers.head + entries + others.tail + hers.tail, count=1)


def _take(unused: dict[int, str], entry: str) -> int | None:
    place = next((at for at, own in unused.items() if own == entry), None)
    if place is not None:
        del unused[place]
    return place


def _layout(text: str, list_key: str) -> _Layout | None:
    """None, unless the list has entries that each start a line with a dash."""
    key = re.search(
        rf"""^["']?{list_key}["']? *: *(#.*)?\n\n*(?=( *(#.*)?\n)*(?P<indent> *)-\s)""", text, re.M
    )
    if key is None:
        return None
    indent, ends, at = key["indent"], list[int](), key.end()
    for line in re.findall(r".*\n", text[at:]):
        at += len(line)
        if re.match(rf"{indent}-\s", line):
            ends.append(at)
        elif line.startswith(f"{indent} ") and line.strip():
            ends[-1:] = [at] if ends else []
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    entries = [text[start:end] for start, end in itertools.pairwise([key.end(), *ends])]
    return _Layout(text[: key.end()], entries, text[ends[-1] :], indent)
