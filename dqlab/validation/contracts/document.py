"""A contract as its YAML has it: its tables and references, and what has been made of it so far."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from dqlab.common import arguments, display, errors
from dqlab.common.yaml_text import Items, Section, Tree, text_of, value_of
from dqlab.validation.exports.result import NotCarried
from dqlab.validation.rule import Rule, make

ENGINE = "dqlab"
NAMING = ("name", "physicalName", "id")
VARIABLE = re.compile(r"\$\{\w+(:-[^}]*)?\}")
# What any part of a contract may have that demands nothing of the data.
DESCRIPTIVE = frozenset({
    "id", "name", "description", "businessName", "physicalName", "physicalType", "deprecated", "synonyms",
    "tags", "context", "authoritativeDefinitions", "customProperties",
})  # fmt: skip


@dataclass
class Translation:
    """The rules of the `standard` fields and of dqlab's `custom` entries, and what was `skipped`."""

    standard: list[Rule] = field(default_factory=list)
    custom: list[Rule] = field(default_factory=list)
    skipped: list[tuple[int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, kind: str, given: Mapping[str, object]) -> None:
        """Call it inside `carrying`."""
        if variable := VARIABLE.search(repr(given)):
            # A rule's values are shown and stored, so nothing from the environment may get into one.
            raise NotCarried(f"The variable {variable[0]} is not filled in.")
        try:
            self.standard.append(make(kind, given))
        except errors.Error as cause:
            raise NotCarried(str(cause)) from None

    def skip(self, line: int, what: str, reason: str) -> None:
        self.skipped.append((line, display.printable(f"{what} (line {line}). {reason}")))

    @contextlib.contextmanager
    def carrying(self, line: int, what: str) -> Iterator[None]:
        try:
            yield
        except NotCarried as reason:
            self.skip(line, what, str(reason))

    def skip_unknown(self, section: Section, known: Collection[str], owner: str) -> None:
        """A misspelt `required` must not go unnoticed."""
        for key in section:
            if key not in known:
                self.skip(section.line_of(key), f"{key} of {owner}", "ODCS 3 has no such field here.")


def text(section: Section, key: str) -> str:
    return text_of(section.get(key)) or ""


def flag(section: Section, key: str) -> bool:
    with section.at(key):
        return section.get(key) is not None and arguments.flag(value_of(section[key]), key)


def mapping(section: Section, key: str) -> Section:
    if not isinstance(held := section.get(key), Section | None):
        raise section.error(f"{key} must be a mapping.", key)
    return Section([], [], section.line) if held is None else held


def items(section: Section, key: str) -> list[Tree]:
    if not isinstance(held := section.get(key), Items | None):
        raise section.error(f"{key} must be a list.", key)
    return held or []


def sections(section: Section, key: str) -> list[Section]:
    found = []
    for place, item in enumerate(items(section, key)):
        if not isinstance(item, Section):
            raise section.error(f"Each item of {key} must be a mapping.", key, place)
        found.append(item)
    return found


def name_of(element: Section) -> str:
    if not text(element, "name"):
        raise element.error("'name:' is missing.")
    return text(element, "name")


def label_of(column: Section) -> str:
    """What the data calls a column."""
    name = name_of(column)
    return text(column, "physicalName") or name


def named(elements: list[Section], name: str) -> Section | None:
    for spelled in (str, str.casefold):
        for key in NAMING:
            for element in elements:
                if spelled(text(element, key)) == spelled(name):
                    return element
    return None


def label_in(table: Section | None, name: str) -> str:
    column = None if table is None else named(sections(table, "properties"), name)
    return name if column is None else label_of(column)


def resolved(reference: str, tables: list[Section]) -> tuple[str, str]:
    """The table's name and the column's label, of `orders.id` or `schema/orders/properties/id`."""
    if "#" in reference:
        raise NotCarried(f"{reference} is in another contract.")
    steps = reference.strip("/").split("/")
    steps = steps[1::2] if steps[0] == "schema" and steps[1:] else reference.split(".")
    if len(steps) != 2:
        raise NotCarried(f"{reference} does not name a column of a table.")
    table = named(tables, steps[0])
    return steps[0] if table is None else name_of(table), label_in(table, steps[1])
