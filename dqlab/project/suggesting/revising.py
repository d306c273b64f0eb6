"""`suggest` in a project: the changes to its rule files that follow from the loads that passed."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dqlab.common import display, errors
from dqlab.common.files import FileVersions
from dqlab.project import config
from dqlab.project.plan import TablePlan, planned
from dqlab.project.store import Store
from dqlab.project.suggesting import accepted, config_text, databases, learning
from dqlab.project.suggesting.learning import Learned, Trial
from dqlab.project.suggesting.revision import (
    ADD,
    DROP,
    LOOSEN,
    TIGHTEN,
    RuleChange,
    RuleRevision,
    TableRevision,
)
from dqlab.project.suggesting.samples import TableSample
from dqlab.project.suggesting.tuning import TUNING
from dqlab.validation.contracts import reading
from dqlab.validation.executor.stored_keys import foreign_table_of, key_of
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.rule_files import rule_file, updates


def revision(file: Path, store: Store, only: str | None, on_new_config: Callable[[], None]) -> RuleRevision:
    """The files are read before the learning, so that an edit during it is not overwritten."""
    versions, notes = FileVersions(), list[str]()
    text = config.FILE.read(file, versions)
    plans = planned(config.parsed(text, file).tables, file.parent)
    targets = _targets(plans, file.parent, only, notes)
    samples = {}
    for name, plan in plans.items():
        try:
            if sample := accepted.sample_of(plan, file.parent, store):
                samples[name] = sample
        except errors.Error as error:
            notes += [f"{name} could not be read. {error}"] if targets.pop(name, None) else []
    if unseen := [name for name in targets if name not in samples]:
        notes.append(f"No load has passed yet, so nothing is learned for: {', '.join(unseen)}.")
    _declare(plans, samples, file.parent)
    learned = learning.learned(samples, [name for name in targets if name in samples], are_judged=True)
    tables = []
    for name, own in learned.items():
        path, held = targets[name]
        reviser = _Reviser(samples[name], samples, own, store, notes)
        changes = [*reviser.of_held(held.rules), *reviser.additions(held)]
        tables.append(TableRevision(name, path, held, changes, is_named=plans[name].config.rules is not None))

    def name_rule_files(paths: Mapping[str, str]) -> None:
        changed = text
        for name, path in paths.items():
            changed = config_text.with_rules(changed, name, path)
        config.parsed(changed, file)
        versions.write(file, changed.encode(), config_text.PARSED)
        on_new_config()

    return RuleRevision([table for table in tables if table.changes], notes, name_rule_files)


def _targets(
    plans: Mapping[str, TablePlan], folder: Path, only: str | None, notes: list[str]
) -> dict[str, tuple[str, updates.RuleFile]]:
    """The rule files that may be revised."""
    named = {name: os.path.normpath(plan.config.rules) for name, plan in plans.items() if plan.config.rules}
    uses, targets = Counter(named.values()), dict[str, tuple[str, updates.RuleFile]]()
    for name, plan in plans.items():
        if only not in (None, name):
            continue
        path = named.get(name) or config_text.rule_path(
            name, [*named.values(), *(p for p, _ in targets.values())]
        )
        file = folder / Path(path).expanduser()
        try:
            if _is_contract(file):
                notes.append(f"{name} has a contract, which is left as it was agreed.")
            elif uses[path] > 1:
                notes.append(f"{name} shares {path} with another table, so that is left as it is.")
            elif plan.config.rules is None and file.exists():
                notes.append(
                    f"{name} has no rules, though there is a {path}. Name it in the config, or delete it."
                )
            else:
                targets[name] = path, updates.RuleFile(file)
        except errors.Error as error:
            notes.append(str(error).replace(f"{folder}/", ""))
    return targets


def _is_contract(path: Path) -> bool:
    file, table = reading.file_and_table(path)
    return table is not None or (file.exists() and reading.is_contract(rule_file.FILE.read(file)))


def _declare(plans: Mapping[str, TablePlan], samples: Mapping[str, TableSample], folder: Path) -> None:
    by_database = defaultdict(list)
    for name in samples:
        if url := plans[name].config.connection:
            by_database[url].append(name)
    for url, names in by_database.items():
        try:
            with databases.opened(url, folder) as database:
                databases.declare(
                    samples, {name: database[plans[name].config.table or name] for name in names}
                )
        except errors.Error:  # Its catalogue cannot be read, so the keys are inferred.
            continue


@dataclass
class _Reviser:
    sample: TableSample
    samples: Mapping[str, TableSample]
    learned: Learned
    store: Store
    notes: list[str]

    def of_held(self, held: Sequence[Rule]) -> Iterator[RuleChange]:
        """A rule that has held stays as it is, unless it was only a stand-in for want of loads."""
        for rule in held:
            has_rows = self.sample.summaries is None
            gone = [str(label) for label in rule.columns if has_rows and not self.sample.context.has(label)]
            trial = Trial(rule, []) if gone or rule.reads_clock else self._trial(rule)
            if gone:
                why = f"The newest accepted load lacks {display.listing(gone)}."
            elif trial.broken:
                why = f"An accepted load breaks it: {trial.broken[-1].message}"
            else:
                yield from self._completed(rule)
                continue
            if not rule.is_as_suggested:
                self.notes.append(f"{self.sample.name}: your rule '{rule.name}' stays. {why}")
            elif not gone and (looser := self._relearned(rule) or trial.tolerant()):
                yield RuleChange(LOOSEN, looser, why, rule)
            else:
                yield RuleChange(DROP, rule, why, rule)

    def additions(self, file: updates.RuleFile) -> Iterator[RuleChange]:
        covered = set(map(_subject, file.rules))
        room = TUNING.most_rules * 2 - sum(not _is_key(rule) for rule in file.rules if rule.is_suggested)
        for rule in self.learned.short:
            is_filler = rule.kind == "schema" and bool(file.rules)
            if _subject(rule) in covered or file.has_offered(rule) or is_filler:
                continue
            if _is_key(rule) or (room := room - 1) >= 0:
                yield RuleChange(ADD, rule, rule.reason)

    def _completed(self, rule: Rule) -> Iterator[RuleChange]:
        """A warning may become an error, and a range get its upper end."""
        loads = self.sample.load_count
        for new in self.learned.short if rule.is_as_suggested and loads >= TUNING.loads_for_limits else ():
            if new.id != rule.id or new.severity == WARNING:
                continue
            is_closed = (
                new.kind == "between"
                and rule.parameters["high"] is None
                and new.parameters["high"] is not None
            )
            is_exact = new.kind == "holds" and rule.warns_of_tolerated and not new.parameters["max_share"]
            if is_closed or is_exact or rule.severity == WARNING:
                yield RuleChange(TIGHTEN, new, f"{display.count(loads, 'load')} now bear it out.", rule)

    def _relearned(self, rule: Rule) -> Rule | None:
        for new in self.learned.usual:
            if (
                new.id == rule.id
                and new != rule
                and (self.sample.summaries is not None or not self._trial(new).broken)
            ):
                return learning.suggestion(new.replace(severity=rule.severity), new.reason)
        return None

    def _trial(self, rule: Rule) -> Trial:
        """A foreign key was judged against its parent as that was then, so its stored results count."""
        if self.sample.summaries is None and not foreign_table_of(rule):
            return Trial.of(rule, self.sample, self.samples)
        loads = self.store.loads(self.sample.name, statuses=["approved"], last=TUNING.most_loads)
        results = (one for load in loads for one in self.store.load_results(load.id))
        return Trial(
            rule,
            [
                Outcome(rule, one.status, one.message, one.tested, one.failing)
                for one in results
                if one.fingerprint == rule.fingerprint
            ],
        )


def _is_key(rule: Rule) -> bool:
    return bool(key_of(rule) or foreign_table_of(rule))


def _subject(rule: Rule) -> tuple[str, frozenset[object]]:
    """The same for a rule that the user has spelled in her own way."""
    return "key" if key_of(rule) else rule.kind, frozenset(rule.columns)
