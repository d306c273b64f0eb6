"""Rules as SQL, built with SQLGlot: the translation of expressions, and the queries that check rules."""

from dqlab.common import errors

try:
    import sqlglot  # noqa: F401
except ImportError:
    raise errors.MissingExtra("Writing SQL needs the sql extra: pip install 'dqlab[sql]'") from None
