"""Sending a notice to one destination, by Apprise."""

import hashlib
import logging
from typing import Literal, TypeAlias

from dqlab.common import errors
from dqlab.common.addresses import Address, scheme

Tone: TypeAlias = Literal["failure", "warning", "info", "success"]
# Chat services act on @name, <!channel> and [text](link) even in plain text, and Apprise helps them to.
_DISARMED = str.maketrans({"@": "@\u200b", "<": "\u2039", ">": "\u203a", "]": "]\u200b"})


def destination_key(url: str) -> str:
    """Of the URL as written, so that a new password in the environment is the same destination."""
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]


class Notifier:
    """`url` still has its `${NAME}`s, and messages name it by its `place`. `room` is a body's length."""

    def __init__(self, url: str, place: int) -> None:
        try:
            import apprise
        except ImportError as cause:
            raise errors.MissingExtra(
                'Notices need the `notify` extra: in dqlab\'s folder, run pip install ".[notify]"'
            ) from cause
        self._address = Address.fill(url, f"Destination {place} of notify")
        own = scheme(self._address.text)
        self._label = f"destination {place} of notify" + (f" ({own}://)" if own else "")
        self._is_mail = own in ("mailto", "mailtos")
        asset = apprise.AppriseAsset(app_id="dqlab", app_desc="dqlab", async_mode=False)
        service = apprise.Apprise.instantiate(self._address.text, asset=asset)
        if service is None:
            raise errors.BadValue(f"Apprise cannot use the URL of {self._label}. Check its scheme and parts.")
        self._apprise, self._capture = apprise.Apprise(service, asset=asset), apprise.LogCapture
        # Disarming and escaping make the text longer.
        self.room = int(service.body_maxlen) * 3 // 4

    def send(self, title: str, body: str, tone: Tone) -> str | None:
        """Gives the problem, if it was not delivered. The title must hold no text of a user's."""
        with self._capture(level=logging.WARNING, fmt="%(message)s") as logged:
            text = body if self._is_mail else body.translate(_DISARMED)
            if self._apprise.notify(title=title, body=text, body_format="text", notify_type=tone):
                return None
            why = self._address.hide(logged.getvalue().strip().partition("\n")[0]) or "it gave no reason"
        return f"A notice to {self._label} failed, and will be tried again: {why}."
