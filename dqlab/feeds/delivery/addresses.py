"""The addresses of brokers and notices: checked, filled in from the environment, and kept out of messages."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias
from urllib.parse import quote

from dqlab.common import display, errors
from dqlab.common.secrets import scrub, secrets_in
from dqlab.feeds.monitoring.judging import SEVERITIES, rank_of

KEEP_MB: float = 128
REDIS_SCHEMES = ("redis", "rediss")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")


@dataclass(frozen=True)
class Notice:
    """An Apprise URL, with its `${NAME}`s still in it, and the least severity that it hears of."""

    url: str = field(repr=False)
    severity: str = "warning"


# An Apprise URL, or a mapping of "url" and "severity".
NoticeLike: TypeAlias = str | Mapping[str, str] | Notice


def scheme(address: str) -> str | None:
    found = _SCHEME.match(address)
    return found[1].lower() if found else None


def is_path(address: str) -> bool:
    # A URL with a slash too few must not be taken for a file that is named after its password.
    return not re.search(r"://|^\s*(rediss?:|\$\{)", address)


def broker(given: object) -> str:
    """A server's URL, with its `${NAME}`s still in it."""
    address = given.strip() if isinstance(given, str) else ""
    if scheme(address) not in REDIS_SCHEMES and not address.startswith("${"):
        raise errors.BadValue(
            "broker must be a URL that starts redis:// or rediss://. Leave it out to use the embedded broker."
        )
    return address


def notice(given: object) -> Notice:
    if isinstance(given, Notice):
        return given
    fields = given if isinstance(given, Mapping) else {"url": given}
    if any(key not in ("url", "severity") for key in fields):
        # A URL with a stray ": " in it arrives as a key, so the key is not shown.
        raise errors.BadValue("notify takes only the keys url and severity for a destination.")
    url = fields.get("url")
    if not isinstance(url, str) or not (scheme(url.strip()) or url.strip().startswith("${")):
        raise errors.BadValue(
            "notify needs an Apprise URL for each destination, such as "
            "mailtos://ops:${MAIL_PASSWORD}@example.org, or ${NAME} for one in the environment."
        )
    return Notice(url.strip(), SEVERITIES[rank_of(fields.get("severity", Notice.severity))])


def notices(given: object) -> tuple[Notice, ...]:
    """One destination, or several."""
    several = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return tuple(map(notice, several))


_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PARTS = re.compile(r"[^:]*://(?:(?P<login>.*)@)?(?P<host>[^/?]*)(?P<rest>.*)", re.DOTALL)
# Shorter pieces of a path, such as a database's number, are not tokens.
_SHORTEST_TOKEN = 6


@dataclass(frozen=True)
class Address:
    text: str = field(repr=False)
    _values: tuple[str, ...] = field(repr=False)

    @classmethod
    def fill(cls, template: str, owner: str) -> "Address":
        values = []

        def value_of(found: re.Match[str]) -> str:
            if not (value := os.environ.get(found[1], "").strip("\r\n")):
                raise errors.BadValue(f"{owner} needs the environment variable {found[1]}, which is not set.")
            values.append(value)
            before, after = template[: found.start()], template[found.end() :]
            # A password may hold any character, but a token's slashes, or a whole URL's, are structure.
            is_login = re.fullmatch(r"[^/]*://[^/?]*", before) and re.match(r"[^/?]*@", after)
            is_option = re.search(r"[?&]\w+=$", before)
            return quote(value, safe="") if is_login or is_option else value

        return cls(_VARIABLE.sub(value_of, template), tuple(values))

    def hide(self, message: str) -> str:
        """A library's message on one line, without anything of this address that may be a secret."""
        hidden = {self.text, *self._values, *secrets_in(self.text)}
        if parts := _PARTS.fullmatch(self.text):
            hidden |= set((parts["login"] or "").split(":", 1))
            # Several chat services have a token where the host would be.
            tokens = re.split(r"[/?&=]", parts["rest"]) + ([] if "." in parts["host"] else [parts["host"]])
            hidden |= {token for token in tokens if len(token) >= _SHORTEST_TOKEN}
        return display.printable(" ".join(scrub(message, hidden).split())).rstrip(".")
