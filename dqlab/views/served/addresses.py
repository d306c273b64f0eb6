"""Where a dashboard listens, and the pages that may connect to it."""

import errno
import socket

from dqlab.common import display, errors

LOCAL = "127.0.0.1"


def free_port(address: str, port: int) -> int:
    """The port, if it can be had, or any free one for 0. A threaded server would fail out of sight."""
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise errors.BadValue(f"A port is a number from 0 to 65535, not {port!r}.")
    where = display.printable(address)
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with socket.create_server((address, port), family=family) as trial:
            return int(trial.getsockname()[1])
    except (OSError, TypeError) as cause:
        if getattr(cause, "errno", None) == errno.EADDRINUSE:
            words = f"Port {port} on {where} is in use. Choose another, or port 0 for any free one."
        else:
            words = f"Cannot listen on {where}: {getattr(cause, 'strerror', None) or cause}."
        raise errors.BadValue(words) from cause


def origins(address: str, port: int, given: str | list[str] | None) -> list[str]:
    """Bokeh alone allows only "localhost", and leaves a page opened by the address blank."""
    own = [f"{host}:{port}" for host in (address, LOCAL, "localhost") if ":" not in host]
    named = [given] if isinstance(given, str) else list(given or ())
    for origin in named:
        host, colon, number = origin.partition(":")
        if not host or (colon and not number.isdigit()):
            raise errors.BadValue(
                f"An origin is a host and perhaps a port, as in dq.example.com:5006, not {origin!r}."
            )
    return list(dict.fromkeys([*own, *named]))
