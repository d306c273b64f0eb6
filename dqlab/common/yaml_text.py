"""YAML in and out. The library does the syntax; what an unquoted word means is decided here.

YAML's own guesses turn 00501 into 501, and in version 1.1 NO into false.
"""

import contextlib
import io
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from dqlab.common import errors

_TAG = "tag:yaml.org,2002:"
_NEEDS_QUOTES = re.compile(r"(?i)[^a-z_]|(y|n|yes|no|on|off|true|false|null)?$")
_LONGEST_FLOW = 90
_NULLS = ("", "~", "null")
_QUOTE = "Put text in single quotes if it has any of [ ] { } : # , or starts with a sign, as in '>='."
NO_VALUE = "has no value. Give it one, or remove it. A # starts a comment."
_DEEPEST, _SPARE_VALUES = 33, 100_000


class ConfigError(errors.BadValue):
    """What is wrong at a line."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def written(data: object, *, open_levels: int = 1) -> str:
    """YAML that versions 1.1 and 1.2 read alike. Below `open_levels`, what is short takes one line."""
    writer, stream = YAML(typ="safe", pure=True), io.StringIO()
    writer.indent(mapping=2, sequence=4, offset=2)
    # Folded lines would make an edit of one word a diff of several lines.
    writer.width = 1 << 30
    writer.serialize(_node(data, open_levels), stream)
    return stream.getvalue()


def _node(data: object, open_levels: int) -> Node:
    data = data.item() if isinstance(data, np.generic) else data
    if isinstance(data, dict | list):
        are_numbers = isinstance(data, list) and all(isinstance(item, int | float) for item in data)
        flows = open_levels <= 0 and (are_numbers or len(repr(data)) <= _LONGEST_FLOW)
        if isinstance(data, list):
            return SequenceNode(f"{_TAG}seq", [_node(v, open_levels - 1) for v in data], flow_style=flows)
        pairs = [(_node(key, 0), _node(item, open_levels - 1)) for key, item in data.items()]
        return MappingNode(f"{_TAG}map", pairs, flow_style=flows)
    if isinstance(data, str):
        is_bare = not _NEEDS_QUOTES.match(data) and not re.search("[?:]", data)
        style = '"' if not data.isprintable() else None if is_bare else "'"
        return ScalarNode(f"{_TAG}str", data, style=style)
    return ScalarNode(_TAG + ("null" if data is None else type(data).__name__), spelled(data))


def spelled(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value)).replace("inf", ".inf").replace("nan", ".nan")


_WORDS = {"true": True, "false": False, ".nan": math.nan}
_WORDS |= {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d{0,400})(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# A part number such as 1e3, or a phone number.
_CODE_OR_NUMBER = re.compile(r"\+\d+|\d+[eE]\d+")
_TAGGED = re.compile(r"(&\S+\s+)?!")
NOT_TEXT = f"Text is expected here, not a list or a mapping. {_QUOTE}"

Tree: TypeAlias = "Word | Items | Section | None"
# By key or position, the line and the value.
_Children: TypeAlias = "dict[str | int, tuple[int, Tree]]"


class Word(str):
    """A scalar as it was written. Whether it is a number depends on the key that it stands under."""

    line: int
    is_quoted: bool


class Items(list[Tree]):
    """A list, with the line of each item."""

    def __init__(self, items: Sequence[Tree], lines: Sequence[int], line: int) -> None:
        super().__init__(items)
        self.line = line
        self.children: _Children = dict(enumerate(zip(lines, items, strict=True)))


class Section(dict[str, Tree]):
    """A mapping, by its keys as text. In `pairs`, the keys 1 and '1' are two. `blank` keys have no value."""

    def __init__(self, pairs: Sequence[tuple[Word, Tree]], blank: Sequence[Word], line: int) -> None:
        super().__init__((str(key), value) for key, value in pairs)
        self.pairs, self.blank, self.line = pairs, blank, line
        self.children: _Children = {str(key): (key.line, value) for key, value in pairs}

    @classmethod
    def of(cls, key: str, value: "Word | Items") -> "Section":
        """What a short form stands for."""
        return cls([(_word(key, True, value.line), value)], [], value.line)

    def check_keys(self, what: str = "key", known: Collection[str] | None = None) -> None:
        for name in self:
            if known is not None and name not in known:
                raise self.error(errors.unknown(what, name, known), name)
        # It would be dropped without a word, and the file would do less than it seems to.
        for key in self.blank:
            raise ConfigError(key.line, f"{key} {NO_VALUE}")

    def line_of(self, *path: str | int) -> int:
        """Of the last key or item on the path that is in the file."""
        line = self.line
        tree: Tree = self
        for step in path:
            if isinstance(tree, Section | Items):
                line, tree = tree.children.get(step, (line, tree))
        return line

    def error(self, cause: str | Exception, *path: str | int) -> ConfigError:
        return ConfigError(self.line_of(*path), str(cause))

    @contextlib.contextmanager
    def at(self, *path: str | int, also: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        """An error inside is about the line of this path, if it is dqlab's or of a type in `also`."""
        caught: tuple[type[Exception], ...] = (errors.Error, *also)
        try:
            yield
        except ConfigError:
            raise
        except caught as error:
            raise self.error(error, *path) from None

    def fields(self, texts: Collection[str] = (), cells: Collection[str] = ()) -> dict[str, object]:
        """The plain values. Those named in `texts` are never numbers; those in `cells` may be either."""
        self.check_keys()
        return {
            name: text_of(value) if name in texts else value_of(value, codes=name in cells)
            for name, value in self.items()
        }


def text_of(tree: Tree) -> str | None:
    if isinstance(tree, Items | Section):
        raise ConfigError(tree.line, NOT_TEXT)
    return None if tree is None else str(tree)


def value_of(tree: object, *, codes: bool = False) -> object:
    """Plain values, typed by their spelling. With `codes`, it must be clear whether a word is a number."""
    if isinstance(tree, Section):
        return {value_of(key): value_of(value, codes=codes) for key, value in tree.pairs}
    if isinstance(tree, list):
        return [value_of(item, codes=codes) for item in tree]
    if not isinstance(tree, Word):
        return tree
    if tree.is_quoted:
        return str(tree)
    if not _NUMBER.fullmatch(tree):
        return None if tree.lower() in _NULLS else _WORDS.get(tree.lower(), str(tree))
    number = int(tree) if tree.lstrip("+-").isdigit() else float(tree)
    if codes and _CODE_OR_NUMBER.fullmatch(tree):
        raise ConfigError(tree.line, f"{tree} may be text or a number. Write '{tree}' or {spelled(number)}.")
    return number


def parse(text: str) -> Tree:
    """No object is ever constructed from a tag."""
    # Without aliases, a text has fewer values than characters.
    allowance = len(text) + _SPARE_VALUES

    def converted(node: Node, depth: int) -> Word | Items | Section:
        nonlocal allowance
        allowance, line, start = allowance - 1, node.start_mark.line + 1, node.start_mark.index
        if allowance < 0 or depth > _DEEPEST:
            raise ConfigError(line, "Aliases or nesting make this too large. Write the values out.")
        if _TAGGED.match(text, start, start + 100):
            raise ConfigError(
                line, f"A word that starts with ! is a YAML tag, which is not allowed. {_QUOTE}"
            )
        if isinstance(node, ScalarNode):
            return _word(node.value, bool(node.style), line)
        if isinstance(node, MappingNode):
            return _section([(converted(k, depth), converted(v, depth + 1)) for k, v in node.value], line)
        items = [converted(item, depth + 1) for item in node.value]
        return Items([*map(_nullable, items)], [item.line for item in items], line)

    root = compose(text)
    return None if root is None else _nullable(converted(root, 0))


def _word(text: str, is_quoted: bool, line: int) -> Word:
    if not is_quoted and text[:1] in ("\u2018", "“", "„") and text[-1] in "’”“":
        raise ConfigError(line, f"{text} has curly quotes, which YAML does not know. Type straight ones.")
    word = Word(text)
    word.line, word.is_quoted = line, is_quoted
    return word


def _nullable(tree: Word | Items | Section) -> Tree:
    return None if isinstance(tree, Word) and not tree.is_quoted and tree.lower() in _NULLS else tree


def _section(entries: Sequence[tuple[Word | Items | Section, Word | Items | Section]], line: int) -> Section:
    pairs, blank, seen = [], [], dict[object, int]()
    for key, value in entries:
        if not isinstance(key, Word):
            raise ConfigError(key.line, f"A key must be a single word or number. {_QUOTE}")
        if (name := value_of(key)) in seen:
            raise ConfigError(
                key.line, f"{name!r} is given twice, here and in line {seen[name]}. Is a '- ' missing?"
            )
        seen[name] = key.line
        pairs.append((key, _nullable(value)))
        if value == "" and _nullable(value) is None:
            blank.append(key)
    return Section(pairs, blank, line)


def compose(text: str) -> Node | None:
    """The library's nodes."""
    parser = YAML(typ="safe", pure=True)
    try:
        root: Node | None = parser.compose(text)
    except MarkedYAMLError as cause:
        raise _syntax_error(cause, text) from None
    except ReaderError as cause:
        line = text.count("\n", 0, cause.position) + 1
        raise ConfigError(line, "It has a control character. Save the file as UTF-8 text.") from None
    except RecursionError:
        raise ConfigError(parser.reader.line + 1, "Lists or mappings are nested too deeply.") from None
    except (ValueError, OverflowError, AssertionError) as cause:  # A bad escape, or a bad directive.
        raise ConfigError(parser.reader.line + 1, f"This is not valid YAML: {cause}.") from None
    return root


def _syntax_error(cause: MarkedYAMLError, text: str) -> ConfigError:
    mark = cause.problem_mark or cause.context_mark
    line, is_at_tab = mark.line + 1, text.startswith("\t", mark.index)
    began = cause.context_mark.line + 1 if cause.context_mark else line
    context = f" ({cause.context} from line {began})" if began != line else ""
    advice = "Indent with spaces, not tabs." if is_at_tab else f"Check the indent. {_QUOTE}"
    return ConfigError(line, f"This is not valid YAML: {cause.problem}{context}. {advice}")
