"""Rule files: YAML with a version and a list of rules, for people to edit."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dqlab import display, errors
from dqlab.constraints import plain
from dqlab.constraints.rule import Rule
from dqlab.constraints.yaml_text import Document, Fault, written
from dqlab.state.envelope import write_file

VERSION = 1
_KEYS = ("version", "rules")
_LAYOUT = f"A rule file has the line 'version: {VERSION}', and then 'rules:' with a list of rules."
_FIRST = ("rule", "column", "columns", "left", "operator", "right")
_TEXTS = ("pattern", "table", "function", "name", "reason", "evidence")
_CELLS = ("values", "groups", "where")


def to_yaml(rules: Iterable[Rule]) -> str:
    entries = [plain.to_plain(rule) for rule in rules]
    ordered = [{name: entry[name] for name in _FIRST if name in entry} | entry for entry in entries]
    listed = "\n".join(written([entry], open_levels=2) for entry in ordered)
    return f"version: {VERSION}\nrules:" + (f"\n{listed}" if listed else " []\n")


def from_yaml(text: str, source: str = "The rules") -> list[Rule]:
    if not isinstance(text, str):
        raise errors.BadType(f"from_yaml takes text, not a {type(text).__name__}. For a file, use load.")
    try:
        # A table given by mistake would take minutes to parse.
        if "rules" not in text:
            raise Fault(1, f"There are no rules. {_LAYOUT}")
        document = Document(text.removeprefix("\ufeff"))
        return [_rule(document, node) for node in _listed(document)]
    except Fault as fault:
        raise errors.BadValue(display.printable(f"{source}, {fault}")) from None


def save(rules: Iterable[Rule], path: Any) -> None:
    write_file(_path(path), to_yaml(rules).encode())


def load(path: Any) -> list[Rule]:
    file = _path(path)
    try:
        text = file.read_bytes().decode()
    except OSError as cause:
        raise errors.file_problem("read", file, cause) from cause
    except UnicodeDecodeError as cause:
        line = cause.object.count(b"\n", 0, cause.start) + 1
        raise errors.BadValue(f"{file}, line {line}: This is not UTF-8 text. Save it as UTF-8.") from None
    return from_yaml(text, str(file))


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise errors.BadType(f"Expected the path of a rule file, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def _listed(document: Document) -> list[Node]:
    if not isinstance(root := document.root, MappingNode):
        raise Fault(root or 1, _LAYOUT)
    entries = document.entries(root)
    # The version comes first, since a newer file may have keys that are unknown here.
    if "version" in entries:
        _check_version(document.value(entries["version"][1]), entries["version"][0])
    for name, (key, _) in entries.items():
        if name not in _KEYS:
            raise Fault(key, str(errors.unknown("top-level key", name, _KEYS)))
    for name in _KEYS:
        if name not in entries:
            raise Fault(root, f"'{name}:' is missing. {_LAYOUT}")
    key, listed = entries["rules"]
    if not isinstance(listed, SequenceNode):
        raise Fault(key, "rules must be a list, in which each starts like '- rule: not_null'.")
    return list(listed.value)


def _check_version(version: Any, node: Node) -> None:
    if type(version) in (int, float) and version > VERSION:
        raise Fault(node, f"This is version {version}, and this dqlab reads {VERSION}. Upgrade dqlab.")
    if str(version) not in (str(VERSION), f"{VERSION}.0"):
        raise Fault(node, f"version must be {VERSION}, not {version!r}.")


def _rule(document: Document, node: Node) -> Rule:
    if not isinstance(node, MappingNode):
        raise Fault(node, "A rule starts with its kind, as in '- rule: not_null'.")
    entries, held = document.entries(node), {}
    for name, (key, value) in entries.items():
        held[name] = document.value(value, as_text=name in _TEXTS, codes=name in _CELLS)
        # Either would be dropped without a word, and the rule would check less than it seems to.
        if held[name] is None and not value.value:
            raise Fault(key, f"{name} has no value. Give it one, or remove it. A # starts a comment.")
        if name == "values" and isinstance(held[name], list) and None in held[name]:
            raise Fault(key, f"{name} lists a missing value. Remove it, or write 'null' for the text.")
    try:
        return plain.from_plain(held)
    except (errors.Error, *plain.MISFITS) as cause:
        name = plain.key_at_fault(held, cause)
        words = str(cause) if isinstance(cause, errors.Error) else f"{name or 'It'} cannot be used: {cause}."
        raise Fault(entries[name][0] if name in entries else node, words) from None
