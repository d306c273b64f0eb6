"""One destination of notices, reached through Apprise, with what it was told and when to try it again."""

import hashlib
import logging
from collections.abc import Callable, Sequence

from dqlab.common import errors
from dqlab.feeds.delivery import digest, news, settings
from dqlab.feeds.delivery.addresses import Address
from dqlab.feeds.delivery.embedded import Embedded

FIRST_WAIT, LONGEST_WAIT = 30, 1800
# While history is replayed, a destination gets this many digests at once, and then one in each pause.
REPLAY_BURST, REPLAY_PAUSE = 5, 600
_HOUR, _DAY = 3600 * 10**9, 86_400 * 10**9
# Chat services act on @name, <!channel> and [text](link) even in plain text, and Apprise helps them to.
_DISARMED = str.maketrans({"@": "@\u200b", "<": "\u2039", ">": "\u203a", "]": "]\u200b"})


class Destination:
    def __init__(self, notice: settings.Notice, place: int) -> None:
        try:
            import apprise
        except ImportError as cause:
            raise errors.MissingExtra(
                'Notices need the `notify` extra: in dqlab\'s folder, run pip install ".[notify]"'
            ) from cause
        self._address = Address.fill(notice.url, f"Destination {place} of notify")
        scheme = settings.scheme(self._address.text)
        self._label = f"destination {place} of notify" + (f" ({scheme}://)" if scheme else "")
        self._severity, self._is_mail = notice.severity, scheme in ("mailto", "mailtos")
        # Of the URL as written, so that a new password in the environment is the same destination.
        self._key = "notices " + hashlib.sha256(notice.url.encode(errors="replace")).hexdigest()[:16]
        asset = apprise.AppriseAsset(app_id="dqlab", app_desc="dqlab", async_mode=False)
        service = apprise.Apprise.instantiate(self._address.text, asset=asset)
        if service is None:
            raise errors.BadValue(f"Apprise cannot use the URL of {self._label}. Check its scheme and parts.")
        self._apprise = apprise.Apprise(service, asset=asset)
        self._room, self._capture = int(service.body_maxlen), apprise.LogCapture

    def tell(
        self, sources: Sequence[news.PublishedMonitor], log: Embedded, clock: Callable[[], float]
    ) -> bool | str:
        """Whether a digest went out, or else the problem.

        Nothing is queued. A digest is worded when it is sent, so a retry tells how things stand by then.
        """
        now = clock()
        stored = log.note(self._key) or {"told": {}, "horizons": {}, "failures": 0, "tried": 0, "rested": 0}
        told = {key: digest.Told(*said) for key, said in stored["told"].items()}
        # In whole hours, so that the note is seldom written.
        horizons = {source.name: (source.now.value - _DAY) // _HOUR * _HOUR for source in sources}
        # A horizon waits until everything after it has been told.
        note = stored | {"horizons": horizons | stored["horizons"]}
        items = [
            item
            for source in sources
            for item in digest.untold(source, told, note["horizons"][source.name], self._severity)
        ]
        is_replay = all(source.now.value < now * 1e9 - _DAY for source in sources)
        outcome: bool | str = False
        if not items:
            note |= {"horizons": note["horizons"] | horizons, "failures": 0}
        elif note["failures"] and 0 <= now - note["tried"] < _wait(note["failures"]):
            outcome = note["problem"]
        elif is_replay and note["rested"] - now > (REPLAY_BURST - 1) * REPLAY_PAUSE:
            pass
        elif problem := self._send(items):
            note |= {"failures": note["failures"] + 1, "tried": clock(), "problem": problem}
            outcome = problem
        else:
            told |= {key: item.told for item in items for key in item.members}
            note |= {"told": news.latest(told), "horizons": note["horizons"] | horizons, "failures": 0}
            note["rested"] = max(note["rested"], now) + REPLAY_PAUSE if is_replay else 0
            outcome = True
        if note != stored:
            log.record({self._key: note})
        return outcome

    def _send(self, items: list[digest.Item]) -> str | None:
        # Disarming and escaping make the text longer.
        body = digest.body(items, self._room * 3 // 4)
        standing = [item.told.rank for item in items if not item.told.is_resolved]
        kind = ("failure", "failure", "warning", "info")[min(standing)] if standing else "success"
        with self._capture(level=logging.WARNING, fmt="%(message)s") as logged:
            if self._apprise.notify(
                title=digest.subject(items),
                body=body if self._is_mail else body.translate(_DISARMED),
                body_format="text",
                notify_type=kind,
            ):
                return None
            why = self._address.hide(logged.getvalue().strip().partition("\n")[0]) or "it gave no reason"
        return f"A notice to {self._label} failed, and will be tried again: {why}."


def _wait(failures: int) -> float:
    return float(min(FIRST_WAIT * 2 ** min(failures - 1, 20), LONGEST_WAIT))
