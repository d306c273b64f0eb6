"""Writing YAML that reads back as it was meant, and the error at a line of it."""

import io
import re

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from dqlab.common import errors

_TAG = "tag:yaml.org,2002:"
_NEEDS_QUOTES = re.compile(r"(?i)[^a-z_]|(y|n|yes|no|on|off|true|false|null)?$")
_LONGEST_FLOW = 90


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
