"""`dqlab watch`."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator

import click

from dqlab.cli.shared import FILE, any_failure_is_status_2, show
from dqlab.feeds.landing import config
from dqlab.feeds.landing.polling import Poller
from dqlab.feeds.landing.watcher import Watcher


@contextlib.contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal lets the step at hand finish. A second ends the process, which loses nothing."""
    numbers = (signal.SIGINT, signal.SIGTERM)

    def handle(*_: object) -> None:
        stop()
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@click.command()
@FILE
@click.option("--once", is_flag=True, help="Look once and stop, as for cron.")
def watch(file: str, once: bool) -> None:
    """Watch the landing folder that FILE, a feeds.yaml, describes, and tell of incidents.

    It goes on from where it last stopped. The exit status is 2 if it could not run, or if --once could not
    read a folder or reach a server; otherwise it is 0.
    """
    with any_failure_is_status_2():
        watcher = Watcher(
            Poller(config.load(file)), show, lambda text: click.echo(f"Warning: {text}", err=True)
        )
        with _on_signals(watcher.stop):
            went_well = watcher.run(once=once)
    if not once:
        show("Stopped. The next start goes on from here.")
    elif not went_well:
        sys.exit(2)
