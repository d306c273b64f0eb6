"""URLs with `${NAME}`s: filled in from the environment, and kept out of messages."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote

from dqlab.common import display, errors
from dqlab.common.secrets import scrub, secrets_in

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PARTS = re.compile(r"[^:]*://(?:(?P<login>.*)@)?(?P<host>[^/?]*)(?P<rest>.*)", re.DOTALL)
# Shorter pieces of a path, such as a database's number, are not tokens.
_SHORTEST_TOKEN = 6


def scheme(address: str) -> str | None:
    found = _SCHEME.match(address)
    return found[1].lower() if found else None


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
