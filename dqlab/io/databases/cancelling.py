"""Ctrl-C for drivers that run a query in C, where Python's handler has to wait until it ends."""

import contextlib
import os
import signal
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator

from dqlab.io.databases import postgres


def interruptible(driver: object) -> contextlib.AbstractContextManager[None]:
    """psycopg and ADBC cancel their own queries."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and (isinstance(driver, sqlite3.Connection) or postgres.is_duckdb(driver)):
        return _cancelling(driver.interrupt)
    return contextlib.nullcontext()


@contextlib.contextmanager
def _cancelling(cancel: Callable[[], object]) -> Iterator[None]:
    """Python writes a signal's number to a socket at once, and a thread waits there."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    cancelled = threading.Event()

    def watch() -> None:
        while signals := receiver.recv(64):
            if signal.SIGINT in signals:
                cancelled.set()
                cancel()
            with contextlib.suppress(OSError):  # An event loop may be waiting for them too.
                os.write(before, signals)

    with receiver, sender:
        before, watcher = signal.set_wakeup_fd(sender.fileno()), threading.Thread(target=watch, daemon=True)
        try:
            watcher.start()
            try:
                yield
            finally:
                # A late cancel must not meet the statement that ends the transaction.
                sender.shutdown(socket.SHUT_WR)
                watcher.join()
        except Exception:
            if cancelled.is_set():
                raise KeyboardInterrupt from None
            raise
        finally:
            signal.set_wakeup_fd(before)
