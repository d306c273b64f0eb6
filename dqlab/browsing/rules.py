"""A filter as a rule that exactly its rows break, or exactly the other rows."""

from dqlab.browsing.filters import AmongValues, ValueFilter
from dqlab.browsing.source import Query
from dqlab.common import errors
from dqlab.table.expressions import tree
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.relations import holds
from dqlab.validation.rule import Rule


def can_be_rule(query: Query) -> bool:
    """Whether conditions on values, and nothing else, pick its rows."""
    if any(isinstance(one, AmongValues) and one.stored_as for one in query.filters):
        return False
    return query.is_filtered and not query.search and all(isinstance(f, ValueFilter) for f in query.filters)


def rule_of(query: Query, columns: tuple[ColumnKey, ...], *, forbids: bool) -> Rule:
    """`holds` spares a row that lacks a value, and a filter does not, so the statement provides for those.

    >>> rule_of(Query("age > 0"), (ColumnKey("age"),), forbids=False).name
    'age > 0 and age is not None must hold'
    >>> rule_of(Query("age > 120"), (ColumnKey("age"),), forbids=True).name
    'not (age > 120) must hold'
    """
    conditions = [one.condition(_name(one.column)) for one in query.filters if isinstance(one, ValueFilter)]
    conditions += [query.where] if query.where else []
    text = conditions[0] if len(conditions) == 1 else " and ".join(map(_bracketed, conditions))
    root = tree.parse(text)
    for key in columns:
        if str(key) in tree.labels(root) and ColumnKey(str(key)) not in columns:
            _name(key)
    required = [tree.as_name(str(label)) for label in tree.required_labels(root)]
    if required and not _is_plain(root):
        return holds(f"{'not ' if forbids else ''}coalesce({text}, False)")
    if forbids:
        return holds(f"not ({text})")
    return holds(" and ".join([text, *(f"{name} is not None" for name in required)]))


def _name(column: ColumnKey) -> str:
    if not isinstance(column.label, str) or column.occurrence or not column.label or "`" in column.label:
        raise errors.BadValue(
            f"A rule's condition cannot name the column {column}. "
            "Give it a label of text that no other column has, with no backtick in it."
        )
    return tree.as_name(column.label)


def _bracketed(condition: str) -> str:
    root = tree.parse(condition)
    is_loose = isinstance(root, tree.IfElse) or (isinstance(root, tree.Logic) and root.sign == "or")
    return f"({condition})" if is_loose else condition


def _is_plain(node: tree.Node) -> bool:
    """Whether it is surely false for a row that lacks any value which it does not provide for."""
    if isinstance(node, tree.Logic):
        return node.sign == "and" and all(map(_is_plain, node.operands))
    return bool(tree.column_tests(node)) or not tree.required_labels(node)
