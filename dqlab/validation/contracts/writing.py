"""Rules as a contract: standard fields wherever they say the same, and a custom entry for the rest.

The fields are read back. A rule that does not come back exactly gets a custom entry, so none is lost.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from dqlab.common import arguments, display, errors, secrets
from dqlab.common.yaml_text import Section, parse, written
from dqlab.validation.contracts import document, patterns, reading
from dqlab.validation.executor.needs import needs_of
from dqlab.validation.exports.result import NotCarried, TextExport, carry_each, stated_types
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files import serialization

_TYPES = {"text": "string", **{own: own for own in ("integer", "number", "boolean", "timestamp")}}
_REFERENCE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_UNITS = {"D": "d", "h": "h", "min": "min"}
# The JSON Schema of 3.2 takes a column with no logicalType for a map, and asks for this. Readers ignore it.
_NO_TYPE = {"key": {"logicalType": "string"}, "value": {"logicalType": "string"}}
_UNTYPED = "No rule gives the type of {}. ODCS's JSON Schema then asks for a map:, which says nothing."


@dataclass
class _Column:
    fields: dict[str, object] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)
    quality: list[dict[str, object]] = field(default_factory=list)
    relationships: list[dict[str, object]] = field(default_factory=list)

    def takes(self, types: Sequence[str], options: Mapping[str, object]) -> bool:
        """Adds options that are free and suit its type. With no type so far, it gets the first."""
        if (
            self.options.keys() & options.keys()
            or self.fields.setdefault("logicalType", types[0]) not in types
        ):
            return False
        self.options |= options
        return True

    def to_plain(self, name: str) -> dict[str, object]:
        parts = {
            "logicalTypeOptions": self.options,
            "relationships": self.relationships,
            "quality": self.quality,
        }
        untyped = {} if "logicalType" in self.fields else {"map": _NO_TYPE}
        return {"name": name, **self.fields, **{key: own for key, own in parts.items() if own}, **untyped}


class _Contract:
    def __init__(self, table: str, rules: Sequence[Rule]) -> None:
        self._table, self._own = table, _Column()
        self._agreements: list[dict[str, object]] = []
        self.columns: dict[str, _Column] = {}
        rules = [rule for rule in rules if not document.VARIABLE.search(rule.code)]
        for rule in rules:
            for label, stated in stated_types(rule).items():
                if isinstance(label, str) and label:
                    column = self.columns.setdefault(label, _Column())
                    if (
                        stated in _TYPES
                        and _is_strict(rule)
                        and column.fields.get("logicalType") != "integer"
                    ):
                        column.fields["logicalType"] = _TYPES[stated]
        for rule in rules:
            given = rule.parameters
            if not any(map(given.get, ("where", "by", "per"))) and self.columns.keys() >= set(rule.columns):
                self._add(rule, given, [str(label) for label in rule.columns])

    def _add(self, rule: Rule, given: Mapping[str, object], names: list[str]) -> None:
        column = self.columns[names[0]] if len(names) == 1 else self._own
        is_strict = _is_strict(rule)
        is_plain = is_strict and not given["name"]
        match rule.kind:
            case "not_null" if is_plain:
                column.fields["required"] = True
            case "not_null":
                column.quality += _metric(rule, "nullValues", {}, has_share=True)
            case "unique" if is_plain and len(names) == 1:
                column.fields["unique"] = True
            case "unique":
                column.quality += _metric(rule, "duplicateValues", {"properties": names} if names[1:] else {})
            case "primary_key" if is_strict and not any(
                "primaryKey" in c.fields for c in self.columns.values()
            ):
                for place, name in enumerate(names, 1):
                    self.columns[name].fields |= {"primaryKey": True, "primaryKeyPosition": place}
            case "one_of" if (values := given["values"]) and isinstance(values, list):
                if all(isinstance(one, str | bool) or _is_finite(one) for one in values):
                    column.quality += _metric(rule, "invalidValues", {"validValues": values})
            case "matches" if pattern := patterns.anchored(str(given["pattern"])):
                if not (is_plain and column.takes(["string"], {"pattern": pattern})):
                    column.quality += _metric(rule, "invalidValues", {"pattern": pattern})
            case "length" if is_strict:
                ends = {"minLength": given["low"], "maxLength": given["high"]}
                column.takes(["string"], {key: end for key, end in ends.items() if end is not None})
            case "between" if is_strict:
                _add_range(column, given)
            case "row_count" if not given["seasons"] and not given["trend"]:
                # datacontract-cli cannot test a table that has two of these.
                if not any(entry["metric"] == "rowCount" for entry in column.quality):
                    column.quality.append({"metric": "rowCount", **_row_limits(given), **_labels(rule)})
            case "foreign_key" if is_strict:
                theirs = given["references"] if isinstance(given["references"], list) else names
                self._add_relationship(names, given["table"], theirs)
            case "freshness" if is_strict and _can_be_named(self._table, names[0]):
                if age := re.fullmatch(r"(\d+)(D|h|min)", str(given["max_age"])):
                    level = {"property": "freshness", "value": int(age[1]), "unit": _UNITS[age[2]]}
                    self._agreements.append({**level, "element": f"{self._table}.{names[0]}"})

    def _add_relationship(self, ours: list[str], table: object, theirs: Sequence[object]) -> None:
        targets = [f"{table}.{label}" for label in theirs]
        if len(ours) == 1 and _can_be_named(table, *theirs):
            self.columns[ours[0]].relationships.append({"to": targets[0]})
        elif _can_be_named(table, *theirs, self._table, *ours):
            self._own.relationships.append(
                {"from": [f"{self._table}.{name}" for name in ours], "to": targets}
            )

    def to_yaml(self, custom: Sequence[dict[str, object]], keys: Mapping[str, Sequence[str]]) -> str:
        parts = {
            "properties": [column.to_plain(name) for name, column in self.columns.items()],
            "relationships": self._own.relationships,
            "quality": [*self._own.quality, *custom],
            "customProperties": [
                {"property": key, "value": " ".join(own)} for key, own in keys.items() if own
            ],
        }
        contract = {
            # The lowest version that can hold it, which more tools can read.
            "apiVersion": "v3.2.0" if self.untyped else "v3.1.0",
            "kind": "DataContract",
            "id": self._table,
            "name": self._table,
            "version": "1.0.0",
            "status": "active",
            "schema": [{"name": self._table, **{key: own for key, own in parts.items() if own}}],
            **({"slaProperties": self._agreements} if self._agreements else {}),
        }
        return written(contract, open_levels=5)

    @property
    def untyped(self) -> list[str]:
        return [name for name, column in self.columns.items() if "logicalType" not in column.fields]


def _is_strict(rule: Rule) -> bool:
    """A column's own fields have no tolerance, severity or filter."""
    return rule.severity == "error" and not rule.has_tolerance and not rule.parameters["where"]


def _is_finite(value: object) -> bool:
    return arguments.is_number(value) and math.isfinite(value)


def _can_be_named(*names: object) -> bool:
    return all(isinstance(name, str) and _REFERENCE.fullmatch(name) for name in names)


def _labels(rule: Rule) -> dict[str, object]:
    return {"severity": rule.severity, **({"name": rule.name} if rule.parameters["name"] else {})}


def _metric(
    rule: Rule, metric: str, given: Mapping[str, object], *, has_share: bool = False
) -> list[dict[str, object]]:
    """The standard's percent is of all rows. A rule's share is that only if it tests them all."""
    share, count = rule.parameters["max_share"], rule.parameters["max_count"]
    if share and not has_share:
        return []
    limit: dict[str, object] = {"mustBeLessOrEqualTo": count} if count else {"mustBe": 0}
    if share:
        limit = {"mustBeLessOrEqualTo": float(f"{100 * share:.15g}"), "unit": "percent"}
    return [{"metric": metric, **({"arguments": dict(given)} if given else {}), **limit, **_labels(rule)}]


def _row_limits(given: Mapping[str, object]) -> dict[str, object]:
    """Tools differ on whether the ends of a range belong to it, so they are put between two counts."""
    low, high = given["low"], given["high"]
    if arguments.is_number(low) and arguments.is_number(high) and math.isfinite(high - low):
        return {"mustBeBetween": [math.ceil(low) - 0.5, math.floor(high) + 0.5]}
    return {"mustBeLessOrEqualTo": high} if low is None else {"mustBeGreaterOrEqualTo": low}


def _add_range(column: _Column, given: Mapping[str, object]) -> None:
    low = "minimum" if given["inclusive"] in ("both", "left") else "exclusiveMinimum"
    high = "maximum" if given["inclusive"] in ("both", "right") else "exclusiveMaximum"
    ends = {key: end for key, end in ((low, given["low"]), (high, given["high"])) if end is not None}
    if all(map(_is_finite, ends.values())):
        column.takes(["number", "integer"], ends)
    elif times := {key: end.isoformat() for key, end in ends.items() if isinstance(end, pd.Timestamp)}:
        column.takes(["timestamp"], times)


def _custom_entry(rule: Rule) -> dict[str, object]:
    """A contract is shared, so it holds no evidence from the data and no password."""
    if (given := needs_of(rule).arguments) and secrets.secrets_in(given, public=secrets.plain_keys(given)):
        raise NotCarried("A contract would show the password or token in its arguments.")
    try:
        plain = serialization.to_plain(rule, grounds=False)
    except errors.Error as cause:
        raise NotCarried(str(cause)) from None
    plain.pop("suggested", None)
    head = {"type": "custom", "engine": document.ENGINE, "description": display.printable(str(rule))}
    return {**head, "implementation": plain}


def to_odcs(rules: Sequence[Rule], table: str) -> TextExport:
    entries: dict[Rule, dict[str, object]] = {}
    skipped = carry_each(rules, lambda rule: entries.update({rule: _custom_entry(rule)}))
    contract = _Contract(arguments.text(table, "table"), list(entries))
    top = parse(contract.to_yaml([], {}))
    assert isinstance(top, Section)
    read_back = reading.translated(top, document.sections(top, "schema")[0]).standard
    keys = {rule: reading.key_of(rule) for rule in entries}
    implied = {key for rule in read_back if keys.get(rule) != (key := reading.key_of(rule))}
    exact = {rule for rule in read_back if reading.key_of(rule) not in implied}
    custom = [entry for rule, entry in entries.items() if rule not in exact]
    text = contract.to_yaml(custom, {reading.ORDER: list(keys.values()), reading.IMPLIED: sorted(implied)})
    notes = (
        [f"Only dqlab can run the custom entries, which hold {display.count(len(custom), 'rule')}."]
        if custom
        else []
    )
    notes += [_UNTYPED.format(display.listing(contract.untyped))] if contract.untyped else []
    return TextExport("ODCS", rules, skipped, notes, "#", text)
