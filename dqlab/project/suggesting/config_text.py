"""Additions to the text of a dqlab.yaml that leave the rest of it as it is."""

import json
import re
from collections.abc import Collection, Mapping

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dqlab.common import errors
from dqlab.common.files import FileKind
from dqlab.common.yaml_text import compose, written
from dqlab.project import config

# It is saved only over the very text that was parsed, which may be all on one line.
PARSED = FileKind("a project file", b"")
_HINTS = """
# To hear of a night with no load, give its table: max_age: 26h
# To be told of failures, add an Apprise URL: notify: ["${TEAM_CHAT_URL}"]
"""


def rule_path(table: str, taken: Collection[str]) -> str:
    """A path that any file system can have, and that differs from those `taken` in more than case."""
    stem, used = re.sub(r"[^\w.-]+", "_", table).strip("._")[:100] or "table", set(map(str.lower, taken))
    paths = (f"rules/{stem}{f'_{number}' if number > 1 else ''}.yaml" for number in range(1, len(used) + 2))
    return next(path for path in paths if path.lower() not in used)


def new(tables: Mapping[str, dict[str, object]]) -> str:
    return written({"version": config.VERSION, "tables": dict(tables)}, open_levels=3) + _HINTS


def with_tables(text: str, tables: Mapping[str, dict[str, object]]) -> str:
    """They follow its last table."""
    held = _tables(text)
    if held.flow_style:
        entries = "".join(f"{_in_one_line(name)}: {_in_one_line(own)}, " for name, own in tables.items())
        return _inserted(text, held.start_mark.index + 1, entries)
    indent, text = " " * held.start_mark.column, text if text.endswith("\n") else f"{text}\n"
    lines = written(dict(tables), open_levels=2).splitlines(keepends=True)
    return _inserted(text, text.index("\n", _end(held) - 1) + 1, "".join(indent + line for line in lines))


def with_rules(text: str, table: str, path: str) -> str:
    """For a table that names no rule file."""
    key, entry = next(pair for pair in _tables(text).value if pair[0].value == table)
    start, end, setting = entry.start_mark.index, entry.end_mark.index, f"rules: {_in_one_line(path)}"
    if start < key.end_mark.index or text[start] == "&":
        raise errors.BadValue(
            f"The settings of {table} are shared by an anchor. Give it '{setting}' yourself."
        )
    if not isinstance(entry, MappingNode):
        return f"{text[:start]}{{source: {_in_one_line(entry.value)}, {setting}}}{text[end:]}"
    if entry.flow_style:
        return _inserted(text, start + 1, f"{setting}, " if entry.value else setting)
    return _inserted(text, start, f"{setting}\n{' ' * entry.start_mark.column}")


def _tables(text: str) -> MappingNode:
    top = compose(text)
    assert isinstance(top, MappingNode)
    found: MappingNode = next(value for key, value in top.value if key.value == "tables")
    return found


def _end(node: Node) -> int:
    """The parser ends a block only where the next one starts, after any comments."""
    if not isinstance(node, MappingNode | SequenceNode) or node.flow_style:
        return int(node.end_mark.index)
    return max(map(_end, node.value[-1] if isinstance(node, MappingNode) else node.value[-1:]))


def _in_one_line(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_in_one_line(own)}" for name, own in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _inserted(text: str, at: int, addition: str) -> str:
    return text[:at] + addition + text[at:]
