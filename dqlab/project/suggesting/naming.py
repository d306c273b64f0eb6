"""What the names of tables and columns say of keys."""

import re
from collections.abc import Hashable

from dqlab.meanings import names
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey

Words = tuple[str, ...]

_OF_A_KEY = frozenset(
    {"id", "key", "pk", "fk", "sk", "code", "cd", "no", "nr", "num", "number", "ref", "uuid", "guid"}
)
# Any table may have a column of these names, and they mean its own rows.
_GENERIC = _OF_A_KEY | {
    "name",
    "index",
    "idx",
    "row",
    "rownames",
    "rowid",
    "unnamed",
    "date",
    "type",
    "value",
}
_OF_ANY_TABLE = frozenset(
    {"tbl", "dim", "fact", "fct", "stg", "raw", "src", "dataset", "data", "table", "list", "master"}
)
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "series": "series"}
_SHORTEST_ABBREVIATION = 3
# A column may be named for the part that a row of another table plays.
_ROLES = {
    "employee staff": "rep representative manager supervisor agent salesperson reports boss",
    "user": "author owner creator assignee by",
    "customer": "buyer client",
}
_OF_A_HIERARCHY = frozenset({"parent", "manager", "supervisor", "boss", "reports"})


def words_in(name: Hashable) -> Words:
    """In the singular. The id of playerID, playerid and custkey is a word of its own.

    >>> words_in("OrderCategories"), words_in("o_custkey"), words_in("paid")
    (('order', 'category'), ('cust', 'key'), ('paid',))
    """
    return tuple(map(_singular, _split(name)))


def _split(name: Hashable) -> Words:
    words = names.words_of(ColumnKey(name))
    # The o of o_orderkey only repeats its table.
    words = words[1:] if len(words) > 1 and len(words[0]) == 1 and words[0] != "n" else words
    if words and (glued := re.fullmatch(r"(\w{4,})(id|key|code)", words[-1])):
        return (*words[:-1], glued[1], glued[2])
    return tuple(words)


def _singular(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    # Both movies and movie become "movy", which is only compared.
    return re.sub(r"(?<=ss|sh|ch|us)es$|(?<=x)es$|(?<![su])s$|(?<=ch|us)e$", "", re.sub(r"ies?$", "y", word))


def _noun(table: str) -> Words:
    words = words_in(table.rpartition(".")[2])
    return tuple(word for word in words if word not in _OF_ANY_TABLE) or words


def _subject(label: Hashable) -> Words:
    """What a column is the key of: billing_customer_id gives billing customer."""
    return tuple(word for word in words_in(label) if word not in _OF_A_KEY)


def is_named_as_a_key(label: Hashable) -> bool:
    words = words_in(label)
    hint = names.hint_of(ColumnKey(label))
    return bool(words) and hint != meanings.COUNT and (words[-1] in _OF_A_KEY or hint == meanings.KEY)


def is_generic(label: Hashable) -> bool:
    return set(words_in(label)) <= _GENERIC


def is_bare_id(label: Hashable) -> bool:
    return words_in(label) in (("id",), ("uuid",), ("guid",), ("pk",), ("key",))


def names_table(label: Hashable, table: str, *, exactly: bool = False) -> bool:
    """Whether a column is named as a reference to one of a table's rows. `exactly` allows no more words.

    >>> [names_table(label, "olist_customers") for label in ("customer", "CustID", "customers", "n_customer")]
    [True, True, False, False]
    """
    subject, noun, is_key = _subject(label), _noun(table), is_named_as_a_key(label)
    if not subject or not noun:
        return False
    # "items" counts them, and a "rating" is one though there is a table of ratings.
    is_plural = _split(label)[-1].endswith("s") and not words_in(label)[-1].endswith("s")
    if not is_key and (is_plural or names.hint_of(ColumnKey(label)) not in ("", meanings.CODE)):
        return False
    ours, theirs = "".join(subject), "".join(noun)
    if ours == theirs or noun[-len(subject) :] == subject:
        return True
    if is_key and len(ours) >= _SHORTEST_ABBREVIATION and len(subject) == 1 and noun[-1].startswith(ours):
        return True
    return not exactly and is_key and subject[-len(noun) :] == noun


def names_column(label: Hashable, theirs: Hashable) -> bool:
    """Whether it has the name of another table's key, as carrier has, or ship_to_zip that of zip."""
    ours, words = words_in(label), words_in(theirs)
    if not words or is_generic(theirs):
        return False
    return ours == words or (ours[-len(words) :] == words and is_named_as_a_key(theirs))


def names_role(label: Hashable, table: str, own_table: str) -> bool:
    """Whether it is named for a part that the table's rows play, as support_rep_id or parent_id are."""
    subject, noun = set(_split(label)), _noun(table)
    if table == own_table and subject & _OF_A_HIERARCHY:
        return is_named_as_a_key(label) or subject <= _OF_A_HIERARCHY | {"to"}
    roles = {
        role for nouns, own in _ROLES.items() if set(noun[-1:]) & set(nouns.split()) for role in own.split()
    }
    return bool(subject & roles) and (is_named_as_a_key(label) or _split(label)[-1] in roles)
