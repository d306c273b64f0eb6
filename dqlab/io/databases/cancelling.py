"""Ctrl-C for drivers that run a query in C, where Python's handler has to wait until it ends."""

import contextlib
import os
import signal
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from dqlab.io.databases import postgres

T = TypeVar("T")


def run(driver: object, query: Callable[[], T], *, is_fragile: bool) -> T:
    """If a transaction `is_fragile`, a cancel would abort it, and the first Ctrl-C waits for the query.

    DuckDB then stops by itself, between two of its tasks. psycopg and ADBC cancel in the main thread.
    """
    if is_fragile and postgres.is_adbc(driver):
        with cancelling(driver.adbc_cancel, spared=1), ThreadPoolExecutor(1) as pool:
            return pool.submit(query).result()
    if isinstance(driver, sqlite3.Connection) or postgres.is_duckdb(driver):
        with cancelling(driver.interrupt, spared=int(is_fragile)):
            return query()
    return query()


@contextlib.contextmanager
def cancelling(cancel: Callable[[], object], *, spared: int = 0) -> Iterator[None]:
    """Python writes a signal's number to a socket at once, and a thread waits there."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    cancelled = threading.Event()

    def watch() -> None:
        presses = 0
        while signals := receiver.recv(64):
            if signal.SIGINT in signals:
                cancelled.set()
                if (presses := presses + signals.count(signal.SIGINT)) > spared:
                    postgres.quietly(cancel)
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
