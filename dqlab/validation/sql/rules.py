"""A rule of rows as SQL, from what its check declares: which rows it tests, and which of those fail."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call
from dqlab.engines.sql.table import DatabaseTable
from dqlab.table import kinds
from dqlab.table.expressions import tree
from dqlab.validation.checks.base import Check, CheckScope
from dqlab.validation.data.where import Condition
from dqlab.validation.rule import Rule
from dqlab.validation.sql import functions, terms
from dqlab.validation.sql.terms import Inexact, Sort
from dqlab.validation.sql.translation import Translator, name_of, settle

_ALL, _NONE = syntax.boolean(True), syntax.boolean(False)


@dataclass(frozen=True, eq=False)
class Parent:
    """The distinct `keys` of a foreign key's other table, and the two sides of the join with them."""

    keys: exp.Subquery
    ours: Sequence[Sql]
    theirs: Sequence[Sql]

    def join(self, ours: Sequence[Sql] = ()) -> exp.Join:
        pairs = zip(ours or self.ours, self.theirs, strict=True)
        return exp.Join(this=self.keys, side="LEFT", on=syntax.all_of(binary(a, "==", b) for a, b in pairs))

    @property
    def is_absent(self) -> Sql:
        return syntax.is_null(self.theirs[0])


@dataclass(frozen=True, eq=False)
class RuleSql:
    """Conditions on a row. Each holds only for rows that the one before it holds for.

    Of a key, `failing` has the rows that lack a part of it. The others are found among the `complete` rows
    that agree in the `key`: all but the first or, with a `dependent`, those outside its commonest value.
    `groups` are the columns of `by`. A foreign key's conditions read the join with its `parent`.
    """

    rule: Rule
    chosen: Sql
    tested: Sql = _ALL
    failing: Sql = _NONE
    doubts: tuple[Sql, ...] = ()
    groups: tuple[str, ...] = ()
    key: tuple[Sql, ...] = ()
    dependent: Sql | None = None
    complete: Sql = _ALL
    parent: Parent | None = None


def compiled(
    rule: Rule, table: DatabaseTable, parent: DatabaseTable | None = None, alias: str = "p"
) -> RuleSql:
    """Raises `Inexact`. A foreign key needs its `parent`, which the SQL calls `alias`."""
    check, translator = rule._check, Translator(table)
    if check.scope not in (CheckScope.ROW, CheckScope.KEY) or check.remembered_key:
        raise Inexact("It needs all rows at once.")
    if rule._per.window:
        raise Inexact("Its windows follow from all of the times.")
    by = rule._options.get("by", ())
    for label in by:
        translator.key(label)
    chosen = translator.condition(rule._filter) if rule._filter else _ALL
    found = RuleSql(rule, chosen, groups=tuple(str(name_of(label)) for label in by))
    if check.foreign_table:
        found = _of_foreign_key(found, translator, parent, alias)
    elif check.scope is CheckScope.KEY:
        found = _of_key(found, translator)
    else:
        tested, failing = _of_row(check, translator)
        found = replace(found, tested=tested, failing=failing)
    tested, failing, complete = (
        syntax.all_of([chosen, one]) for one in (found.tested, found.failing, found.complete)
    )
    return replace(found, tested=tested, failing=failing, complete=complete, doubts=translator.doubts)


def failing_condition(rule: Rule, table: DatabaseTable) -> Sql:
    """True for the rows that break a rule of single rows. Raises `Inexact` for any other."""
    found = compiled(rule, table)
    if found.key:
        raise Inexact("It compares rows with each other.")
    settle(found.doubts, table)
    return found.failing


def _have_all(labels: Sequence[Hashable], translator: Translator) -> Sql:
    return syntax.all_of(syntax.not_(translator.missing(tree.Name(label))) for label in labels)


def _of_row(check: Check, translator: Translator) -> tuple[Sql, Sql]:
    """The rows that are tested, and those that fail."""
    if check.required_labels:
        return _ALL, syntax.any_of(translator.missing(tree.Name(label)) for label in check.required_labels)
    if condition := check.condition:
        required = check.labels if condition.tolerance is None else tree.required_labels(condition.root)
        tested, met = _have_all(required, translator), translator.condition(condition)
        if _is_null_if_untested(condition):
            return tested, syntax.not_(met)
        return tested, syntax.all_of([tested, syntax.unmet(met)])
    if len(check.stated_kinds) == 1:
        tested = _have_all(check.labels, translator)
        return tested, syntax.all_of([tested, _is_of_other_type(check, translator)])
    raise Inexact(check.why_not_in_sql)


def _is_null_if_untested(condition: Condition) -> bool:
    """Whether its SQL is NULL for a missing value and for no other, so that a quicker negation will do."""
    plain = tree.Name | tree.Constant | tree.ComparisonChain | tree.Logic
    return (
        len(set(condition.labels())) == 1
        and all(
            isinstance(node, plain)
            or (isinstance(node, tree.In) and node.values and not (node.lists_missing or node.is_negated))
            or (isinstance(node, tree.FunctionCall) and node.function in ("len", "matches"))
            for node in tree.walk(condition.root)
        )
        and condition.tolerance is None
    )


def _is_of_other_type(check: Check, translator: Translator) -> Sql:
    [(label, kind)] = check.stated_kinds.items()
    if (family := translator.table.column(name_of(label)).family) is None:
        raise Inexact(f"SQL does not tell the types of the values of {label}.")
    if kinds.kind_of_family(family) != kind:
        return _ALL
    if not check.integer_labels or (term := translator.value(tree.Name(label))).sort is Sort.INTEGER:
        return _NONE
    value = translator.used(term)
    is_infinite = binary(call("ABS", value), "==", terms.double(float("inf"), translator.dialect))
    return syntax.any_of([binary(call("ROUND", value), "!=", value), is_infinite])


def _of_key(found: RuleSql, translator: Translator) -> RuleSql:
    check = found.rule._check
    labels, dependent = check.dependency or (check.unique_key, None)
    if not labels:
        raise Inexact(check.why_not_in_sql)
    complete = _have_all(check.labels, translator)
    return replace(
        found,
        tested=_ALL if check.required_labels else complete,
        failing=syntax.not_(complete) if check.required_labels else _NONE,
        key=tuple(map(translator.key, labels)),
        dependent=None if dependent is None else translator.key(dependent),
        complete=complete,
    )


def _of_foreign_key(
    found: RuleSql, translator: Translator, parent: DatabaseTable | None, alias: str
) -> RuleSql:
    foreign = found.rule._check.foreign_table
    assert foreign is not None
    if parent is None or parent.database is not translator.table.database:
        raise Inexact("Its other table is not in this database.")
    keys, sides = [], []
    for at, (ours, theirs) in enumerate(foreign.pairs):
        if name_of(theirs) not in parent.columns:
            raise Inexact(f"{foreign.name} has no column {theirs}.")
        own, other = translator.value(tree.Name(ours)), Translator(parent).value(tree.Name(theirs))
        if functions.common_sort([own, other]) is Sort.NUMBER or own.sort is not other.sort:
            # Our own doubts are enough: a small number differs from a large one, however that is rounded.
            own = own._replace(doubts=(terms.is_rounded(own.sql),))
        keys.append(syntax.named(other.sql, f"k{at}"))
        sides.append((translator.used(own), syntax.column(f"k{at}", alias)))
    known = parent.select(*keys).distinct().subquery(exp.to_identifier(alias, quoted=True))
    joined, tested = Parent(known, *zip(*sides, strict=True)), _have_all(found.rule.columns, translator)
    return replace(found, tested=tested, failing=syntax.all_of([tested, joined.is_absent]), parent=joined)
