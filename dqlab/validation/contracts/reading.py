"""One table of a contract as rules, with a note for each demand that dqlab cannot check."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import xxhash

from dqlab.common import display, errors
from dqlab.common.yaml_text import ConfigError, Items, Section, parse, text_of, value_of
from dqlab.validation.contracts import document
from dqlab.validation.contracts.document import Translation, sections, text
from dqlab.validation.contracts.properties import read_column
from dqlab.validation.contracts.quality import read_quality
from dqlab.validation.exports.result import NotCarried
from dqlab.validation.rule import Rule

# Custom properties of an exported table: the `key_of` its rules in order, and of the rules that its standard
# fields only imply, as a range implies a type.
ORDER, IMPLIED = "dqlabRules", "dqlabImplied"
_TOP_FIELDS = frozenset({
    "apiVersion", "kind", "id", "name", "version", "status", "tenant", "tags", "servers", "dataProduct",
    "description", "domain", "context", "schema", "support", "price", "team", "roles", "slaDefaultElement",
    "slaProperties", "authoritativeDefinitions", "customProperties", "contractCreatedTs",
})  # fmt: skip
_TABLE_FIELDS = document.DESCRIPTIVE | frozenset({
    "logicalType", "dataGranularityDescription", "properties", "relationships", "quality",
})  # fmt: skip
_AGES = ("freshness", "latency", "ly")
_UNITS = {
    unit: own
    for own, units in {
        "s": "s sec second",
        "min": "m min minute",
        "h": "h hr hour",
        "D": "d day",
        "W": "w week",
        "M": "mo month",
        "Y": "y yr year",
    }.items()
    for word in units.split()
    for unit in ((word, f"{word}s") if len(word) > 1 else (word,))
}


class ContractRules(NamedTuple):
    """`skipped` has a sentence for each demand that no rule makes."""

    rules: list[Rule]
    skipped: list[str]
    notes: list[str]


def key_of(rule: Rule) -> str:
    labels = rule.fingerprint, rule.parameters["name"], rule.severity
    return xxhash.xxh32_hexdigest(ascii(labels).encode())


def file_and_table(path: Path) -> tuple[Path, str | None]:
    """`shop.yaml#orders` is a table of a contract, unless a file has that very name."""
    name, _, table = path.name.rpartition("#")
    if name and table and not path.exists() and path.with_name(name).is_file():
        return path.with_name(name), table
    return path, None


def is_contract(content: str) -> bool:
    """Whether YAML or JSON has the top-level key that a rule file never has."""
    if not re.search(r"apiVersion|dataContractSpecification", content):
        return False
    try:
        top = parse(content.removeprefix("\ufeff"))
    except ConfigError:
        return not re.search(r"(?m)^rules *:", content)
    return isinstance(top, Section) and "rules" not in top


def read(content: str, source: object, table: str | None, *, must_match: bool) -> ContractRules:
    """Unless the name `must_match`, a contract's only table is taken whatever it is called."""
    try:
        top = _top(content)
        chosen = _chosen(top, table, must_match)
        found = translated(top, chosen)
        rules = _as_exported(found, chosen)
    except ConfigError as error:
        raise errors.BadValue(display.printable(f"{source}, {error}")) from None
    return ContractRules(rules, [words for _, words in sorted(found.skipped)], [*dict.fromkeys(found.notes)])


def names_of(content: str, table: str) -> set[str]:
    """All that a contract calls one of its tables, in lower case."""
    found = document.named(sections(_top(content), "schema"), table)
    own = [] if found is None else [text(found, key) for key in document.NAMING]
    return {name.casefold() for name in (table, *own) if name}


def _top(content: str) -> Section:
    top = parse(content.removeprefix("\ufeff")) if "apiVersion" in content else None
    if not isinstance(top, Section) or "apiVersion" not in top:
        raise ConfigError(1, "This is no contract in ODCS 3, which has a line such as 'apiVersion: v3.1.0'.")
    if not re.fullmatch(r"v?3(\.\d+)*", version := text(top, "apiVersion")):
        raise top.error(f"This is apiVersion {version}, and dqlab reads ODCS 3.", "apiVersion")
    return top


def _chosen(top: Section, name: str | None, must_match: bool) -> Section:
    if not (tables := sections(top, "schema")):
        raise top.error("The contract has no table under 'schema:'.", "schema")
    names = [document.name_of(table) for table in tables]
    if len(tables) == 1 and (name is None or not must_match):
        return tables[0]
    if name is None:
        advice = f"Choose one by table=, or by #{names[0]} after the file's name."
        raise top.error(f"The contract has the tables {display.listing(names, 10)}. {advice}", "schema")
    if (table := document.named(tables, name)) is None:
        raise top.error(errors.unknown("table", name, names), "schema")
    return table


def translated(top: Section, table: Section) -> Translation:
    found, tables, columns = Translation(), sections(top, "schema"), sections(table, "properties")
    found.skip_unknown(top, _TOP_FIELDS, "the contract")
    found.skip_unknown(table, _TABLE_FIELDS, document.name_of(table))
    for column in columns:
        read_column(column, found)
        read_quality(column, table, document.label_of(column), found)
        for relationship in sections(column, "relationships"):
            _read_relationship(relationship, table, column, tables, found)
    if key := sorted((one for one in columns if document.flag(one, "primaryKey")), key=_place_in_key):
        with found.carrying(key[0].line_of("primaryKey"), "the primary key"):
            found.add("primary_key", {"columns": [document.label_of(one) for one in key]})
    for relationship in sections(table, "relationships"):
        _read_relationship(relationship, table, None, tables, found)
    read_quality(table, table, None, found)
    for agreement in sections(top, "slaProperties"):
        _read_agreement(agreement, text(top, "slaDefaultElement"), table, tables, found)
    # A rule fails if its column is absent. The other columns need a rule to say that they must be there.
    covered = {label for rule in found.standard if rule.severity == "error" for label in rule.columns}
    if labels := [label for label in map(document.label_of, columns) if label not in covered]:
        with found.carrying(table.line_of("properties"), "the list of columns"):
            found.add("schema", {"columns": labels})
    return found


def _place_in_key(column: Section) -> float:
    place = value_of(column.get("primaryKeyPosition"))
    return place if isinstance(place, int) and place >= 0 else float("inf")


def _references(relationship: Section, key: str) -> list[str]:
    held = relationship.get(key)
    return [text_of(one) or "" for one in (held if isinstance(held, Items) else [held] if held else [])]


def _read_relationship(
    relationship: Section, table: Section, column: Section | None, tables: list[Section], found: Translation
) -> None:
    owner = document.name_of(table) if column is None else document.label_of(column)
    with found.carrying(relationship.line, f"a relationship of {owner}"):
        if (sort := text(relationship, "type")) not in ("", "foreignKey"):
            raise NotCarried(f"It is of the type {sort}, and no foreign key.")
        theirs = [document.resolved(one, tables) for one in _references(relationship, "to")]
        if column is not None:  # Each target is a key of its own.
            keys = [([owner], [target]) for target in theirs]
        else:
            ours = [document.resolved(one, tables) for one in _references(relationship, "from")]
            if any(name != owner for name, _ in ours):
                raise NotCarried("It starts from another table.")
            keys = [([label for _, label in ours], theirs)]
        if not theirs or any(len({name for name, _ in targets}) > 1 for _, targets in keys):
            raise NotCarried("It must lead to one table.")
        for columns, targets in keys:
            references = [label for _, label in targets]
            given = {"columns": columns, "table": targets[0][0]}
            found.add("foreign_key", {**given, "references": None if references == columns else references})


def _read_agreement(
    agreement: Section, default: str, table: Section, tables: list[Section], found: Translation
) -> None:
    name = text(agreement, "property")
    for element in (text(agreement, "element") or default).split(","):
        with found.carrying(agreement.line, f"the service level {name}"):
            element = element.strip()
            is_bare = element and not {".", "/"} & set(element)
            if is_bare and document.named(sections(table, "properties"), element) is not None:
                owner, label = document.name_of(table), document.label_in(table, element)
            else:
                owner, label = (
                    document.resolved(element, tables) if element and not is_bare else (element, "")
                )
            own = document.named(tables, owner) if owner else None
            if own is not None and own is not table:
                continue
            if name.lower() not in _AGES:
                raise NotCarried("dqlab has no rule for it.")
            if own is None or not label:
                raise NotCarried("Its element names no column of this table.")
            found.add("freshness", {"column": label, "max_age": _duration(agreement)})


def _duration(agreement: Section) -> object:
    value, unit = text(agreement, "value"), text(agreement, "unit")
    if unit and unit.lower() not in _UNITS:
        raise NotCarried(f"{unit} is no unit of time.")
    if not unit and re.fullmatch(r"P(\d+[WD])*(T(\d+[HMS])+)?", value) and value != "P":
        return pd.Timedelta(value)
    return value + _UNITS.get(unit.lower(), "")


def _keys(table: Section, name: str) -> list[str]:
    own = (one for one in sections(table, "customProperties") if text(one, "property") == name)
    return [key for one in own for key in text(one, "value").split()]


def _as_exported(found: Translation, table: Section) -> list[Rule]:
    """Once an exported rule has been edited or removed, every field counts for all that it says."""
    order, implied = _keys(table, ORDER), set(_keys(table, IMPLIED))
    stated = [*(rule for rule in found.standard if key_of(rule) not in implied), *found.custom]
    is_intact = set(order) <= set(map(key_of, stated))
    return _in_order(stated if is_intact else [*found.standard, *found.custom], order)


def _in_order(rules: Sequence[Rule], order: Sequence[str]) -> list[Rule]:
    places = {key: place for place, key in enumerate(dict.fromkeys(order))}
    return sorted(rules, key=lambda rule: places.get(key_of(rule), len(places)))
