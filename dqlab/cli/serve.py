"""`dqlab serve`."""

import ipaddress
import os
from collections.abc import Callable
from typing import Any

import click

from dqlab import quality
from dqlab.cli.options import WINDOW_ROWS, reading_options
from dqlab.cli.report import check_not_data, is_monitor, is_state, or_project, project_of, quality_of
from dqlab.cli.shared import any_failure_is_status_2, show
from dqlab.common.files import as_path
from dqlab.io.options import ReadKeywords
from dqlab.state import container
from dqlab.views.served import addresses


@click.command()
@click.argument("file", type=click.Path(readable=False), required=False)
@click.option("--address", default="127.0.0.1", show_default=True, help="Where to listen. There is no login.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5006, show_default=True, help="0 is any free one."
)
@click.option(
    "--allow-websocket-origin",
    "origins",
    metavar="HOST[:PORT]",
    multiple=True,
    help="Another name under which visitors reach this machine. May be repeated.",
)
@click.option("--editable", is_flag=True, help="Let visitors change rules, give feedback or approve loads.")
@WINDOW_ROWS
@reading_options
def serve(
    file: str | None,
    address: str,
    port: int,
    origins: tuple[str, ...],
    editable: bool,
    window_rows: int | None,
    reading: ReadKeywords,
) -> None:
    """Serve a dashboard of FILE: data, a saved state, a saved monitor, a feeds.yaml or a project.

    With no FILE, it is the project in this folder. The exit status is 2 if it could not start.
    """
    file = or_project(file)
    with any_failure_is_status_2():
        # Before a large file is read.
        address = address or addresses.LOCAL
        port = addresses.free_port(address, port)
        subject, keep = _opened(file, reading, window_rows)
        dashboard = subject.explore()._dashboard(editable, keep)
        title = "dqlab" if "connection" in reading or "://" in file else os.path.basename(file) or "dqlab"
        server = dashboard.show(title, port, address, list(origins), open=False, verbose=False, start=False)
        server.start()
    if not _is_local(address):
        click.echo(f"Warning: there is no login, so whoever reaches {address} can see the data.", err=True)
    host = f"[{address}]" if ":" in address else address
    show(f"Serving at http://{host}:{port}/ until Ctrl+C.")
    server.io_loop.start()


def _opened(
    file: str, reading: ReadKeywords, window_rows: int | None = None
) -> tuple[Any, Callable[[Any], None] | None]:
    """What to serve, and the function that saves a visitor's change. Feeds keep their own."""
    from dqlab.feeds.landing.feeds import Feeds
    from dqlab.feeds.monitoring import saving
    from dqlab.feeds.monitoring.monitor import Monitor

    if project := project_of(file, reading):
        project.status()  # Reads the store, so that damage there is told now.
        return project, None
    if file.lower().endswith((".yaml", ".yml")):
        check_not_data(file, reading)
        feeds = Feeds.load(file)
        # Reads the state folder, so that damage there is told now.
        if not feeds.quality()["events"].any():
            click.echo(
                f"No file has been seen yet. The page shows what `dqlab watch {file}` reads.", err=True
            )
        return feeds, None
    kind = saving.FORMAT if is_monitor(file) else container.STATE
    if kind is container.STATE and not is_state(file):
        return quality.of_file(file, lambda: quality_of(file, reading, window_rows)), None
    check_not_data(file, reading)
    subject = quality_of(file, reading, window_rows) if kind is container.STATE else Monitor.load(file)

    def keep(changed: quality.DataQuality | Monitor) -> None:
        subject._files.write(as_path(file), changed.to_bytes(), kind.file_kind)

    return subject, keep


def _is_local(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
