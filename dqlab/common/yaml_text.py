"""YAML in and out. The library does the syntax; what an unquoted word means is decided here.

YAML's own guesses turn 00501 into 501, and in version 1.1 NO into false.
"""

import io
import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from dqlab.common import errors

_TAG = "tag:yaml.org,2002:"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS_OF_NUMBERS = {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d{0,400})(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# A part number such as 1e3, or a phone number.
_CODE_OR_NUMBER = re.compile(r"\+\d+|\d+[eE]\d+")
_NEEDS_QUOTES = re.compile(r"(?i)[^a-z_]|(y|n|yes|no|on|off|true|false|null)?$")
_QUOTE = "Put text in single quotes if it has any of [ ] { } : # , or starts with a sign, as in '>='."
_LONGEST_FLOW, _DEEPEST, _SPARE_VALUES = 90, 30, 100_000


class ConfigError(errors.BadValue):
    """What is wrong at a line."""

    def __init__(self, place: Node | int, cause: str) -> None:
        line = place if isinstance(place, int) else place.start_mark.line + 1
        super().__init__(f"line {line}: {cause}")


class Document:
    """A text as nodes, which know their lines. No object is ever constructed from a tag."""

    def __init__(self, text: str) -> None:
        self._text = text
        # Without aliases, a text has fewer values than characters.
        self._allowance = len(text) + _SPARE_VALUES
        parser = YAML(typ="safe", pure=True)
        try:
            self.root: Node | None = parser.compose(text)
        except MarkedYAMLError as cause:
            raise _syntax_fault(cause, text) from None
        except ReaderError as cause:
            line = text.count("\n", 0, cause.position) + 1
            raise ConfigError(line, "It has a control character. Save the file as UTF-8 text.") from None
        except RecursionError:
            raise ConfigError(parser.reader.line + 1, "Lists or mappings are nested too deeply.") from None
        except (ValueError, OverflowError, AssertionError) as cause:  # A bad escape, or a bad directive.
            raise ConfigError(parser.reader.line + 1, f"This is not valid YAML: {cause}.") from None

    def entries(self, node: MappingNode) -> dict[Hashable, tuple[Node, Node]]:
        """The nodes of each key and its value."""
        found: dict[Hashable, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise ConfigError(key, f"A key must be a single word or number. {_QUOTE}")
            if (name := self.value(key)) in found:
                first = found[name][0].start_mark.line + 1
                raise ConfigError(
                    key, f"{name!r} is given twice, here and in line {first}. Is a '- ' missing?"
                )
            found[name] = key, value
        return found

    def value(self, node: Node, *, as_text: bool = False, codes: bool = False, depth: int = 0) -> Any:
        """`as_text`: a word is never a number. `codes`: it may be either, so it must be clear which."""
        self._allowance -= 1
        if self._allowance < 0 or depth > _DEEPEST:
            raise ConfigError(node, "Aliases or nesting make this too large. Write the values out.")
        if re.match(r"(&\S+\s+)?!", self._text[node.start_mark.index : node.start_mark.index + 100]):
            raise ConfigError(
                node, f"A word that starts with ! is a YAML tag, which is not allowed. {_QUOTE}"
            )
        if isinstance(node, ScalarNode):
            return node.value if node.style else _word(node, as_text, codes)
        if as_text:
            raise ConfigError(node, f"Text is expected here, not a list or a mapping. {_QUOTE}")
        if isinstance(node, MappingNode):
            entries = self.entries(node).items()
            return {key: self.value(item, codes=codes, depth=depth + 1) for key, (_, item) in entries}
        return [self.value(item, codes=codes, depth=depth + 1) for item in node.value]


def _syntax_fault(cause: MarkedYAMLError, text: str) -> ConfigError:
    mark = cause.problem_mark or cause.context_mark
    line, is_at_tab = mark.line + 1, text.startswith("\t", mark.index)
    began = cause.context_mark.line + 1 if cause.context_mark else line
    context = f" ({cause.context} from line {began})" if began != line else ""
    advice = "Indent with spaces, not tabs." if is_at_tab else f"Check the indent. {_QUOTE}"
    return ConfigError(line, f"This is not valid YAML: {cause.problem}{context}. {advice}")


def _word(node: ScalarNode, as_text: bool, codes: bool) -> bool | float | str | None:
    word, folded = node.value, node.value.lower()
    if word[:1] in ("\u2018", "“", "„") and word[-1] in "’”“":
        raise ConfigError(node, f"{word} has curly quotes, which YAML does not know. Type straight ones.")
    if folded in _WORDS and not (as_text and _WORDS[folded] is not None):
        return _WORDS[folded]
    if as_text or not _NUMBER.fullmatch(word):
        return word if as_text else _WORDS_OF_NUMBERS.get(folded, word)
    number = int(word) if word.lstrip("+-").isdigit() else float(word)
    if codes and _CODE_OR_NUMBER.fullmatch(word):
        raise ConfigError(node, f"{word} may be text or a number. Write '{word}' or {spelled(number)}.")
    return number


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
