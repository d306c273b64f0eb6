"""A real Dask cluster on this machine, shared by the tests: `from cluster import client  # noqa: F401`."""

import atexit
import functools
import os
import signal
from pathlib import Path

import pytest

WORKERS = 2


@functools.cache
def _started():
    """Each module that imports the fixture has its own copy of it, so the cluster is kept here."""
    import distributed

    cluster = distributed.LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
    )
    atexit.register(cluster.close)
    client = distributed.Client(cluster, set_as_default=False)
    atexit.register(client.close)
    return client


@pytest.fixture
def client():
    """Two worker processes with a thread each. One that dies is started again."""
    pytest.importorskip("distributed")
    _started().wait_for_workers(WORKERS, timeout=120)
    return _started()


def die_once(marker):
    """Kills the worker that calls this first, as the kernel would when memory runs out."""
    from distributed import get_worker

    get_worker()  # It raises anywhere else.
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)
