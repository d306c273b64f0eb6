"""What a run has to do: each table's rules, the keys that must be stored, and the order of the tables."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import xxhash

from dqlab.common import errors
from dqlab.project.config import TableConfig
from dqlab.validation.contracts import reading
from dqlab.validation.executor.stored_keys import foreign_table_of, key_of
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files.rule_file import FILE
from dqlab.validation.suite import Suite


def key_name(labels: Sequence[Hashable]) -> str:
    return json.dumps(list(map(str, labels)))


@dataclass
class TablePlan:
    """`problem` says why its rules cannot be read. `referenced` are the keys that foreign keys point to."""

    name: str
    config: TableConfig
    rules: tuple[Rule, ...] = ()
    problem: str = ""
    # What its contract demands and no rule checks.
    unchecked: tuple[str, ...] = ()
    referenced: list[list[Hashable]] = field(default_factory=list)

    @property
    def own_keys(self) -> list[list[Hashable]]:
        return list(filter(None, map(key_of, self.rules)))

    @property
    def parents(self) -> list[str]:
        return [foreign.name for foreign in filter(None, map(foreign_table_of, self.rules))]

    @cached_property
    def digest(self) -> str:
        """It changes with whatever could change a verdict."""
        config = self.config
        settings = config.time, config.tz, config.history, config.snapshot, config.reading
        return xxhash.xxh3_64_hexdigest(ascii([[rule.code for rule in self.rules], settings]).encode())


def planned(tables: Mapping[str, TableConfig], folder: Path) -> dict[str, TablePlan]:
    """Parents come before their children. In a circle, the config's order decides."""
    plans = {name: _plan(name, tables, folder) for name in tables}
    for plan in plans.values():
        for foreign in filter(None, map(foreign_table_of, plan.rules)):
            if foreign.name in plans:
                plans[foreign.name].referenced.append([theirs for _, theirs in foreign.pairs])
    ordered: dict[str, TablePlan] = {}
    met: set[str] = set()

    def add(name: str) -> None:
        if name in plans and name not in met:
            met.add(name)
            for parent in plans[name].parents:
                add(parent)
            ordered[name] = plans[name]

    for name in plans:
        add(name)
    return ordered


def _plan(name: str, tables: Mapping[str, TableConfig], folder: Path) -> TablePlan:
    if (config := tables[name]).rules is None:
        return TablePlan(name, config)
    path = folder / Path(config.rules).expanduser()
    try:
        suite = Suite.load(path, table=name)
        rules = tuple(_with_known_parent(rule, path, tables) for rule in suite)
    except errors.Error as error:
        return TablePlan(name, config, problem=str(error).replace(f"{folder}/", ""))
    return TablePlan(name, config, rules, unchecked=suite.unchecked)


def _with_known_parent(rule: Rule, path: Path, tables: Mapping[str, TableConfig]) -> Rule:
    """A contract has several names for a table. A project may use any, as its own or after a #."""
    if (foreign := foreign_table_of(rule)) is None or foreign.name in tables:
        return rule
    if not reading.is_contract(content := FILE.read(reading.file_and_table(path)[0])):
        return rule
    names = reading.names_of(content, foreign.name)
    fitting = [
        name
        for name, config in tables.items()
        if names & {name.casefold(), (config.rules or "").partition("#")[2].casefold()}
    ]
    return rule.replace(table=fitting[0]) if len(fitting) == 1 else rule
