"""Carrying the comments of a YAML file over to the text that replaces it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.tokens import ScalarToken

from dqlab.common.yaml_text import compose

# The keys and list positions that lead to a node.
Path = tuple[str | int, ...]
# These tell which entry is which, whatever its bounds.
_SUBJECT = ("column", "columns", "left", "right", "metric", "function", "table", "dependent", "target")
_GONE = -1


@dataclass
class _Comments:
    above: list[str] = field(default_factory=list)
    beside: str = ""


def with_comments(new: str, old: str, list_key: str) -> str:
    """`new`, with each comment of `old` at the key or item that it stood by. Raises if `old` is not YAML.

    A comment whose place is gone moves to the enclosing entry, or else to the end of the file.
    """
    if "#" not in old:
        return new
    old_lines, new_lines = old.split("\n"), new.rstrip("\n").split("\n")
    before, after = compose(old), compose(new)
    moves = _matched(_entries(before, list_key), _entries(after, list_key))
    old_paths: dict[int, Path] = {}
    for path, line in _places(before, ()):
        if path[0] == list_key and len(path) > 1:
            path = (list_key, moves.get(path[1], _GONE), *path[2:])
        old_paths.setdefault(line, path)
    new_places = dict(_places(after, ()))
    placed: dict[int, _Comments] = {}
    for line, column in _comments(old):
        text, is_beside = old_lines[line][column:].rstrip(), bool(old_lines[line][:column].strip())
        lines = (at for at in old_paths if (at <= line if is_beside else at > line))
        path = old_paths.get((max if is_beside else min)(lines, default=_GONE), ())
        while path and path not in new_places:
            path, is_beside = (() if path == (list_key, _GONE) else path[:-1]), False
        comments = placed.setdefault(new_places.get(path, len(new_lines)), _Comments())
        if is_beside and not comments.beside:
            comments.beside = f"  {text}"
        else:
            comments.above.append(text)
    merged = []
    for at, own in enumerate([*new_lines, ""]):
        comments, indent = placed.get(at, _Comments()), own[: len(own) - len(own.lstrip())]
        merged += [*(indent + text for text in comments.above), own + comments.beside]
    return "\n".join(merged)


def _comments(text: str) -> Iterator[tuple[int, int]]:
    """The line and column of each # that starts a comment, which is any that is outside a scalar."""
    pieces, done = [], 0
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            pieces += [text[done:start], text[start:end].replace("#", "_")]
            done = end
    for line, own in enumerate("".join([*pieces, text[done:]]).split("\n")):
        if "#" in own:
            yield line, own.index("#")


def _places(node: Node | None, path: Path) -> Iterator[tuple[Path, int]]:
    """Each key and item with its line, outer ones first. An item that is a word goes by that word."""
    children: list[tuple[str | int, Node, Node]] = []
    if isinstance(node, MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, SequenceNode):
        children = [(v.value if isinstance(v, ScalarNode) else at, v, v) for at, v in enumerate(node.value)]
    for name, head, child in children:
        yield (*path, name), head.start_mark.line
        # An alias leads back to what was written earlier.
        if node is not None and child.start_mark.index > node.start_mark.index:
            yield from _places(child, (*path, name))


def _entries(root: Node | None, list_key: str) -> list[dict[str, str]]:
    """Each entry's keys, with the words of their values."""
    pairs = root.value if isinstance(root, MappingNode) else ()
    lists = (value.value for key, value in pairs if key.value == list_key and isinstance(value, SequenceNode))
    return [
        {str(key.value): _words(value) for key, value in entry.value}
        if isinstance(entry, MappingNode)
        else {}
        for entry in next(lists, ())
    ]


def _words(node: Node) -> str:
    held = node.value if isinstance(node, SequenceNode) else [node]
    return " ".join(item.value for item in held if isinstance(item, ScalarNode))


def _matched(old: list[dict[str, str]], new: list[dict[str, str]]) -> dict[str | int, int]:
    """Each old entry's new place: the entry with its content, or else with its kind and subject."""

    def content(entry: dict[str, str]) -> frozenset[tuple[str, str]]:
        return frozenset(entry.items())

    def subject(entry: dict[str, str]) -> frozenset[tuple[str, str]]:
        kind = itertools.islice(entry.items(), 1)
        return frozenset([*kind, *((name.rstrip("s"), entry[name]) for name in _SUBJECT if name in entry)])

    moves: dict[str | int, int] = {}
    for trait in (content, subject):
        taken = set(moves.values())
        free: dict[frozenset[tuple[str, str]], list[int]] = {}
        for at, entry in enumerate(new):
            if at not in taken:
                free.setdefault(trait(entry), []).append(at)
        for at, entry in enumerate(old):
            if at not in moves and (alike := free.get(trait(entry))):
                moves[at] = alike.pop(0)
    return moves
