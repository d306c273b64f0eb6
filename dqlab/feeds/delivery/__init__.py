"""What monitors find, published as feeds of their own and sent to people as notices.

The watcher's part, with the three optional settings of feeds.yaml as plain values:

    broker: redis://:${REDIS_PASSWORD}@cache:6379/0    # left out: the outbox's own file is the broker
    keep_mb: 128                                       # of each published feed
    notify:
      - mailtos://ops:${MAIL_PASSWORD}@example.org
      - {url: "${CHAT_URL}", severity: critical}

    from dqlab.feeds.delivery import settings
    settings.broker(value); settings.keep_mb(value); settings.notice(item)

These check one value and return it, tidied. They read no secret and need no extra, so that the loader can
call them and put the line before the `dqlab.Error`. A broker may also be a path, which the loader makes
absolute (`settings.is_path(value)`).

    from dqlab.feeds.delivery.outbox import Outbox
    outbox = Outbox(state / "published.sqlite", broker=None, notify=(), keep_mb=128)
    sent = outbox.send({"files": monitor, "contents": other})    # after each poll; a None is skipped
    sent.rows        # {topic: rows published by this call}
    sent.notices     # digests delivered by this call
    sent.problems    # sentences with no secret in them: a server is down, and will be tried again
    outbox.close()

`Outbox(...)` raises for a missing extra or environment variable; `send` only if its file cannot be written.
After a crash, the monitor must be rebuilt to at least the state last sent, with the same rows and ids.

    from dqlab.feeds.delivery.subscribing import subscribe
    subscribe(address, "alerts", name="pager", severity="major").read()

The address is the broker's, or else the outbox's path.
"""
