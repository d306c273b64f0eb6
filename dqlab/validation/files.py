"""Data files, read as a set of rules expects them. A CSV file does not say what its columns are."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from dqlab.engines import sources
from dqlab.io import as_written
from dqlab.io.reading import read_keeping_text
from dqlab.table import kinds
from dqlab.validation.context import Tables, ValidationContext
from dqlab.validation.rule import Rule


def stated_text(rules: Sequence[Rule]) -> set[str]:
    """The columns that a rule calls text. All rules get them as text, even if they are all digits."""
    return {str(label) for rule in rules for label, kind in rule._stated_kinds.items() if kind == kinds.TEXT}


def spelled_names(rule: Rule) -> set[str]:
    """The columns that a rule, or its filter, holds against text."""
    filtered = rule._filter.spelled_labels() if rule._filter else ()
    return set(map(str, [*rule._check.spelled_labels, *filtered]))


def about_spelling(rules: Sequence[Rule], source: sources.Files) -> tuple[list[Rule], sources.Files]:
    """The rules that need the text of a column that is read as numbers or dates, and a source that has it.

    The other rules go on seeing the values, so a price can both match a pattern and lie in a range.
    """
    parsed = as_written.parsed_names(source.input)
    if not (chosen := [rule for rule in rules if spelled_names(rule) & parsed]):
        return [], source
    written = copy.copy(source)
    written.input = as_written.as_written(source.input, parsed & set().union(*map(spelled_names, chosen)))
    return chosen, written


def with_files_read(tables: Tables, rules: Sequence[Rule], options: Mapping[str, object]) -> Tables:
    """The tables of foreign keys, where some are paths. A key that is text here is text there too."""
    if not isinstance(tables, Mapping):
        return tables
    text, found = stated_text(rules), dict(tables)
    shared = for_other_tables({"encoding": "utf-8", **options})
    for name, path in tables.items():
        if sources.is_source(path) and not sources.is_dask_frame(path):
            foreign = (rule._check.foreign_table for rule in rules)
            pairs = (pair for one in foreign if one and one.name == name for pair in one.pairs)
            as_text = {str(theirs) for ours, theirs in pairs if str(ours) in text}
            found[name] = ValidationContext.of(
                read_keeping_text(path, as_text=as_text, **shared), has_header=True
            )
    return found


def for_other_tables(options: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options that tell how a source writes, and not where one table stands."""
    return {name: options[name] for name in ("encoding", "decimal", "day_first") if name in options}
