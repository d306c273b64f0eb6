"""Rule files: YAML with a version and a list of rules, for people to edit."""

from collections.abc import Iterable, Mapping
from typing import Any

from dqlab.common import errors
from dqlab.common.config import ListFile
from dqlab.common.yaml_tree import Section
from dqlab.validation import plain
from dqlab.validation.rule import ONCE_ACCEPTED, Rule

_FIRST = ("rule", "column", "columns", "left", "operator", "right")
_TEXTS = ("pattern", "table", "function", "name", *plain.GROUNDS)
_CELLS = ("values", "groups", "where")
_SINCE_VERSION_2 = {"suggested", "tz", "sample", "missing"}


def to_yaml(rules: Iterable[Rule]) -> str:
    entries = [plain.to_plain(rule) for rule in rules]
    ordered = [{name: one[name] for name in _FIRST if name in one} | one for one in entries]
    return FILE.to_yaml(ordered, version_of(entries))


def version_of(entries: Iterable[Mapping[str, Any]]) -> int:
    """The lowest version that can hold these rules."""
    return 2 if any(map(_needs_version_2, entries)) else 1


def _needs_version_2(entry: Mapping[str, Any]) -> bool:
    names = {*entry, *entry.get("reference", ())}
    return bool(names & _SINCE_VERSION_2) or entry.get("across_batches") == ONCE_ACCEPTED


def _rule(entry: Section) -> Rule:
    held = entry.fields(_TEXTS, _CELLS)
    try:
        return plain.from_plain(held)
    except (errors.Error, *plain.MISFITS) as failure:
        name, cause = plain.faulty_entry(held) or (None, failure)
        words = str(cause) if isinstance(cause, errors.Error) else f"{name or 'It'} cannot be used: {cause}."
        raise entry.error(words, name or "") from None


FILE = ListFile("rule", "rules", 2, "- rule: not_null", _rule)
