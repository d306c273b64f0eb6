"""Rule files: YAML with a version and a list of rules, for people to edit."""

from collections.abc import Iterable, Mapping
from typing import Any

from dqlab.common import arguments, errors
from dqlab.common.config import ListFile
from dqlab.common.yaml_text import Section
from dqlab.validation.checks import KINDS
from dqlab.validation.rule import ONCE_ACCEPTED, Rule, parsers_for
from dqlab.validation.rule_files import serialization

_FIRST = ("rule", "column", "columns", "left", "operator", "right")
_TEXTS = ("pattern", "table", "function", "name", *serialization.GROUNDS)
_CELLS = ("values", "groups", "where")
_SINCE_VERSION_2 = {"suggested", "tz", "sample", "missing"}
_SINCE_VERSION_3 = {"seasons", "trend", "last", "warn_tolerated"}


def to_yaml(rules: Iterable[Rule]) -> str:
    entries = [serialization.to_plain(rule) for rule in rules]
    ordered = [{name: one[name] for name in _FIRST if name in one} | one for one in entries]
    return FILE.to_yaml(ordered, version_of(entries))


def version_of(entries: Iterable[Mapping[str, Any]]) -> int:
    """The lowest version that can hold these rules."""
    return max(map(_version_needed, entries), default=1)


def _version_needed(entry: Mapping[str, Any]) -> int:
    names = {*entry, *entry.get("reference", ())}
    if names & _SINCE_VERSION_3:
        return 3
    return 2 if names & _SINCE_VERSION_2 or entry.get("across_batches") == ONCE_ACCEPTED else 1


def _rule(entry: Section) -> Rule:
    held = entry.fields(_TEXTS, _CELLS)
    try:
        return serialization.from_plain(held)
    except (errors.Error, *serialization.MISFITS) as failure:
        # An entry that is wrong by itself gives the line. Else one is lacking, or two do not go together.
        for name in sorted(held, key=lambda name: name != "rule") if "rule" in held else ():
            try:
                _check_alone(held["rule"], name, held[name])
            except (errors.Error, *serialization.MISFITS) as cause:
                raise entry.error(_words(name, cause), name) from None
        raise entry.error(_words("It", failure)) from None


def _check_alone(kind: object, name: str, value: object) -> None:
    if name == "rule":
        KINDS.find(kind)
    elif name in serialization.GROUNDS:
        arguments.text(value or "", name)
    else:
        parse = parsers_for(kind, [name])[name]
        if value is not None and (name, value) != ("across_batches", ONCE_ACCEPTED):
            parse(serialization.read(value, name), name)


def _words(name: str, cause: Exception) -> str:
    return str(cause) if isinstance(cause, errors.Error) else f"{name} cannot be used: {cause}."


FILE = ListFile("rule", "rules", 3, "- rule: not_null", _rule)
