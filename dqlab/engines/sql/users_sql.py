"""SQL that a user wrote. It is sent as written, in brackets, once it is known to stay there and to read."""

import contextlib
import itertools

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token

from dqlab.common import errors

_READS = {"SELECT", "WITH", "VALUES", "FROM", "TABLE", "PIVOT", "UNPIVOT", "("}
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Lock)
# A read-only transaction refuses them too, but inside the user's own DuckDB has none.
_WRITING_FUNCTIONS = {"NEXTVAL", "SETVAL"}
_DEPTHS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


def query(text: str, dialect: str) -> exp.Expression:
    tokens = _tokens(text, dialect)
    if tokens[0].text.upper() not in _READS:
        raise _refusal(tokens[0].text.upper())
    return _checked(text, tokens, dialect)


def condition(text: str, dialect: str) -> exp.Expression:
    return exp.Paren(this=_checked(text, _tokens(text, dialect), dialect))


def _tokens(text: str, dialect: str) -> list[Token]:
    if not isinstance(text, str):
        raise errors.BadType(f"SQL is text, not a {type(text).__name__}.")
    try:
        tokens = sqlglot.tokenize(text, dialect)
    except TokenError:
        raise errors.BadValue("The SQL has a quote or a comment that does not end.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise errors.BadValue("The SQL is empty.")
    return tokens


def _checked(text: str, tokens: list[Token], dialect: str) -> exp.Expression:
    if any(token.token_type == TokenType.SEMICOLON for token in tokens):
        raise errors.BadValue("The SQL has several statements. dqlab only reads: give it one SELECT.")
    depths = list(itertools.accumulate(_DEPTHS.get(token.token_type, 0) for token in tokens))
    if min(depths) < 0 or depths[-1]:
        raise errors.BadValue("The brackets in the SQL do not match.")
    for name, following in itertools.pairwise(tokens):
        if name.text.upper() in _WRITING_FUNCTIONS and following.token_type == TokenType.L_PAREN:
            raise _refusal(name.text.upper())
    text = text[: tokens[-1].end + 1]
    # What SQLGlot cannot parse is for the database to judge, where a subquery cannot write.
    with contextlib.suppress(ParseError):
        if writing := sqlglot.parse_one(text, dialect).find(*_WRITES):
            raise _refusal(writing.key.upper())
    return exp.Var(this=text)


def _refusal(word: str) -> errors.BadValue:
    return errors.BadValue(
        f"dqlab only reads, and the SQL has {word}. Give it a SELECT that changes nothing."
    )
