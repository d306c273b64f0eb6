"""Keeps passwords and tokens out of what is shown or stored: URLs, connection strings, options, messages."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
# A shorter secret is replaced only where it stands as a word, and a shorter part of a URL is no token.
_SHORTEST_TOKEN = 6

_PASSWORD_NAME = re.compile(r"(password|passwd|passphrase|secret)s?(_|$)|(^|_)(pwd|pw)$")
_TOKEN_NAME = re.compile(
    r"(token|(api|access|account|private)_?key)$"
    r"|(^|_)(pass|auth|authorization|bearer|cookies?|credentials?|creds|jwt|sas|sig|signature|webhook)$"
)
_KEY_NAME = re.compile(r"(^|_)key$")
_NOT_SECRET_NAME = re.compile(
    r"_(col|columns?|env|field|file|length|name|path)$"
    r"|(^|_)(cache|foreign|group|join|lookup|merge|partition|primary|row|sort|unique)_key$"
)

# A password may hold any sign, but a port before "?to=ann@example.org" only looks like one.
_LOGIN = r"[^/?{0}]*@|[^/:?\[{0}]*:(?!\d+[/?])[^{0}]*?@(?:[^/?{0}]*@)?"
_WHOLE_URL = re.compile(rf"(?s)(\w[\w+.-]+://)({_LOGIN.format(chr(0))})?(.*)")
_LOGIN_IN_TEXT = re.compile(r"(?<![\w+.-])([\w+.-]+)://({})".format(_LOGIN.format(r"\s")))
# With these, a login that has no password is only a name.
_NAMED_LOGIN = re.compile(r"abfs|wasb|postgres|mysql|mariadb|mssql|oracle|s?ftp|ssh|git\+ssh|hdfs")
_OPTION = re.compile(
    r"""(?x)(?<![\w.-])(?P<name>[\w.-]++)
    (?: \ *=(?!=)\ * | (?P<quote>["'])\s*:\s*(?=["']) )"""
)
_OPTION_VALUE = re.compile(
    r"""(?x) \{((?:[^}]|\}\})*)\} | '((?:[^'\\]|\\.)*)' | "((?:[^"\\]|\\.)*)"
    | ([^;=\n]+)(?=;) | ([^\s;]+)"""
)
_QUERY_VALUE = re.compile(r"""([^&\s'"]+)""")
_TOKENS = re.compile(
    r"""(?x) \b(?:Bearer|(?i:authorization):\ *\w+)\ +([\w.~+/=-]{6,})
    | (?:hooks\.slack\.com/\w+|/api/webhooks|/webhookb2)/([\w/@-]+)
    | /bot(\d+:[\w-]+)
    | (?:jdbc:oracle:\w+:\w+/)([^@\s]+)@
    | (?<![\w/:.-])[\w.-]+:([^\s@/]+)@(?:tcp\(|unix\(|[\w.-]+(?::\d+|/\w))
    | --(?:password|token|secret|api-key)\ +(\S+)
    | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----([^-]+)"""
)
_VARIABLE = re.compile(r"\$\{\w+\}")
_PASSWORD_IN_QUERY = re.compile(r"(?i)[?&](pass|password|token|secret)=(?!\$\{)")


def redact(value: object, *, public: Collection[str] = ()) -> Any:
    """A copy of text or nested plain data with `MASK` in place of each secret.

    An option called `key` is a secret unless its value is in `public`, such as a table's column names.

    >>> redact({"url": "postgresql://etl:hunter2@db/shop", "api_key": "abc", "rows": 5})
    {'url': 'postgresql://etl:***@db/shop', 'api_key': '***', 'rows': 5}
    """
    return _redacted(value, "", public, [])


def secrets_in(value: object, *, public: Collection[str] = ()) -> tuple[str, ...]:
    """What `redact` takes out."""
    found: list[str] = []
    _redacted(value, "", public, found)
    return tuple(found)


def has_password(url: str) -> bool:
    """Whether a URL spells out a password, in its login or its query. `${NAME}` is only a placeholder."""
    login = found[2] or "" if (found := _WHOLE_URL.fullmatch(url)) else ""
    password = login[:-1].partition(":")[2]
    # With a slash it is a path, as in tgram://bot:id/@channel, and with "?" a port and a query.
    is_in_login = password and "/" not in password and not _VARIABLE.fullmatch(password.partition("?")[0])
    return bool(is_in_login or _PASSWORD_IN_QUERY.search(url))


def names_a_secret(label: str) -> bool:
    """Whether a column of this name holds passwords or tokens. One called `order_key` does not."""
    return _is_secret_name(_words(label), with_keys=False)


def plain_keys(options: Mapping[str, object]) -> list[str]:
    """For `public` where the columns are unknown: words under names such as `key`, but not `api_key`."""
    return [
        value
        for name, value in options.items()
        if isinstance(value, str)
        and not _is_secret_name(_words(name), with_keys=False)
        and re.fullmatch(r"[A-Za-z_ ]{1,30}\d?", value)
    ]


def scrub(message: str, secrets: Iterable[str] = ()) -> str:
    """A library's message without the known `secrets`, plain or escaped, and without any that it shows."""
    forms = {form for secret in secrets for form in _forms(secret) if form}
    for form in sorted(forms, key=len, reverse=True):
        edge = "[A-Za-z0-9]" if len(form) < _SHORTEST_TOKEN else "(?!)"
        message = re.sub(rf"(?<!{edge}){re.escape(form)}(?!{edge})", MASK, message)
    return _redacted_text(message, [])


def split_url(source: str) -> tuple[str, tuple[str, ...]]:
    """A name for a file or a database with no login and no query, and what that leaves out, for `scrub`.

    >>> split_url("https://ann:pw@example.org/a.csv?token=7")[0]
    'https://example.org/a.csv'
    """
    if not (url := _WHOLE_URL.fullmatch(source)):
        return source, ()
    scheme, login, rest = url[1], url[2] or "", url[3]
    if scheme.startswith("abfs") and ":" not in login:  # container@account
        login, rest = "", login + rest
    query = re.search(r"(?s)\?.*" if scheme.startswith("http") else r"(?s)\?\w+=.*", rest)
    options = query[0] if query else ""
    values = [pair.partition("=")[2] for pair in options.split("&")]
    hidden = [login, options, *secrets_in(source), *(v for v in values if len(v) >= _SHORTEST_TOKEN)]
    return scheme + rest.removesuffix(options), tuple(dict.fromkeys(filter(None, hidden)))


def _forms(secret: str) -> set[str]:
    plain = unquote(secret)
    escaped = quote(plain, safe="", errors="replace"), quote_plus(plain, errors="replace")
    return {secret, plain, *escaped, repr(secret)[1:-1]}


def _words(name: str) -> str:
    """apiKey, API-KEY and api_key2 all become api_key."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_0123456789")


def _is_secret_name(words: str, *, with_keys: bool) -> bool:
    is_key = with_keys and _KEY_NAME.search(words)
    is_named_so = _PASSWORD_NAME.search(words) or _TOKEN_NAME.search(words) or is_key
    return bool(is_named_so) and not _NOT_SECRET_NAME.search(words)


def _redacted(value: object, name: str, public: Collection[str], found: list[str]) -> object:
    """`name` is that of the secret option which `value` is, or is inside of."""

    def inner(key: object, item: object) -> object:
        words = _words(key) if isinstance(key, str) else ""
        return _redacted(item, words if _is_secret_name(words, with_keys=True) else name, public, found)

    if isinstance(value, Mapping):
        return {key: inner(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        # As in ["--password", "x"] and ("Authorization", "x").
        keys = [key if len(value) == 2 or str(key).startswith("--") else None for key in value]
        items = [inner(key, item) for key, item in zip([None, *keys], value, strict=False)]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, str | bytes):
        text = value if isinstance(value, str) else value.decode("latin-1")
        is_public = text in public and not _PASSWORD_NAME.search(name)
        if not name or is_public or not text or _VARIABLE.fullmatch(text):
            return value if (shown := _redacted_text(text, found)) == text else shown
        found += [text, *secrets_in(text)]
        return MASK
    if isinstance(value, int) and not isinstance(value, bool) and _PASSWORD_NAME.search(name):
        found.append(str(value))
        return MASK
    return value


def _redacted_text(text: str, found: list[str]) -> str:
    pieces, done = [], 0
    for start, end in sorted(_spans(text), key=lambda span: (span[0], -span[1])):
        if end > max(start, done) and not _VARIABLE.fullmatch(text[start:end]):
            found.append(text[start:end])
            pieces += [text[done:start], MASK] if start >= done else []
            done = end
    return "".join([*pieces, text[done:]])


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the secrets are. They may overlap."""
    logins = [(url[1], url.start(2), url[2]) for url in _LOGIN_IN_TEXT.finditer(text)]
    # Only a URL that stands alone can be seen to have a space in its password.
    if not logins and (url := _WHOLE_URL.fullmatch(text)) and re.fullmatch(r"[^\s:]*:\D.*", url[2] or ""):
        logins = [(url[1], url.start(2), url[2])]
    for scheme, start, login in logins:
        user, _, password = login[:-1].partition(":")
        if password not in ("", "x-oauth-basic"):
            yield start + len(user) + 1, start + len(login) - 1
        elif not _NAMED_LOGIN.match(scheme):
            yield start, start + len(user)
    for option in _OPTION.finditer(text):
        is_in_query = text[: option.start()].endswith(("?", "&"))
        with_keys = is_in_query or ";" in text
        values = _QUERY_VALUE if is_in_query else _OPTION_VALUE
        if _is_secret_name(_words(option["name"]), with_keys=with_keys):
            if value := values.match(text, option.end()):
                yield value.span(value.lastindex or 0)
        elif is_in_query and (value := values.match(text, option.end())) and _escapes_a_secret(value[0]):
            yield value.span()
    for token in _TOKENS.finditer(text):
        yield token.span(token.lastindex or 0)


def _escapes_a_secret(value: str) -> bool:
    """A whole connection string may be one option of a URL, as in ?odbc_connect=."""
    return (plain := unquote(value)) != value and bool(secrets_in(plain))
