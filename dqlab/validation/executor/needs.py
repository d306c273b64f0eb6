"""What a rule needs of a caller that supplies the rows itself, as a pipeline does."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from dqlab.validation.checks.base import CheckScope
from dqlab.validation.rule import Rule


class RuleNeeds(NamedTuple):
    scope: CheckScope
    # The columns that it names: its own, and those of its filter, groups and windows.
    labels: list[Hashable]
    reads_all_columns: bool
    # The columns whose text it may take for numbers or dates, which one block cannot decide.
    parsed_labels: list[Hashable]
    is_filtered: bool
    reads_earlier_batches: bool
    # The name of a foreign key's other table.
    table: str | None
    # The user's code by name, and what is passed to it.
    functions: Mapping[str, Callable[..., object]]
    arguments: Mapping[str, object]


def needs_of(rule: Rule) -> RuleNeeds:
    check, is_filtered = rule._check, "where" in rule._options
    return RuleNeeds(
        scope=rule._scope,
        labels=rule._labels_needed,
        reads_all_columns=check.reads_all_columns,
        parsed_labels=rule._inputs if is_filtered or check.reads_text_as_values else [],
        is_filtered=is_filtered,
        reads_earlier_batches=bool(check.remembered_key),
        table=check.foreign_table.name if check.foreign_table else None,
        functions=check.user_functions(),
        arguments=check.parameters.get("arguments") or {},
    )
