"""The addresses of brokers and notices, as a config or a call gives them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from dqlab.common import errors
from dqlab.common.addresses import scheme
from dqlab.feeds.monitoring.judging import SEVERITIES, rank_of

KEEP_MB: float = 128
REDIS_SCHEMES = ("redis", "rediss")


@dataclass(frozen=True)
class Notice:
    """An Apprise URL, with its `${NAME}`s still in it, and the least severity that it hears of."""

    url: str = field(repr=False)
    severity: str = "warning"


# An Apprise URL, or a mapping of "url" and "severity".
NoticeLike: TypeAlias = str | Mapping[str, str] | Notice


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
