"""Running one function over many parts: on threads here, or on the workers of a Dask client.

    results = mapped(work, parts)                            # a list, in the parts' order
    for result in in_order(work, stream, threads): ...       # the same for a stream, a few parts ahead
    for at, result in each(work, parts, client=client): ...  # as they finish
    total = in_a_tree(work, parts, merge, client=client)     # merge(list of results), in the parts' order

With a client, the functions, the parts and the results must be picklable, and a part may be a Dask `Delayed`.
`work` runs again if its worker dies. The first failure is raised, and the other parts are given up.
The number of threads is Arrow's, which `OMP_NUM_THREADS` sets, as it does for the numerical libraries.
"""

import contextlib
import itertools
import queue
import threading
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa

from dqlab.common import errors

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

T = TypeVar("T")
Part = TypeVar("Part")
_FAN_IN = 4
# With more, they mostly wait for the interpreter's lock.
_MOST_THREADS = 8


class _Worker(threading.local):
    """`stop` is None but on the threads of this module's pools."""

    stop: threading.Event | None = None


_worker = _Worker()


def thread_count(most: int = _MOST_THREADS) -> int:
    """How many threads some work may have. Work that is on a pool's thread already gets no more."""
    return int(min(pa.cpu_count(), most)) if _worker.stop is None else 1


@contextlib.contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    stop = threading.Event()
    pool = ThreadPoolExecutor(threads, "dqlab", setattr, (_worker, "stop", stop))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def attempt(work: Callable[[], T]) -> T | Exception:
    """The result, or the exception, so that one failure does not stop the other jobs."""
    try:
        with np.errstate(all="ignore"):
            return work()
    except Exception as failure:
        return failure


def mapped(work: Callable[[Part], T], parts: Iterable[Part], *, threads: bool = True) -> list[T]:
    """The results in the parts' order, with NumPy's warnings off. It holds no part whose work is done."""

    def quietly(part: Part) -> T:
        with np.errstate(all="ignore"):
            return work(part)

    if not threads or thread_count() < 2:
        return list(map(quietly, parts))
    with _pool(thread_count()) as pool:
        return list(pool.map(quietly, parts))


def in_order(work: Callable[[Part], T], parts: Iterable[Part], threads: int) -> Generator[T, None, None]:
    """The results for a stream of parts, in its order. At most `threads` parts are read ahead."""
    if threads < 2:
        yield from map(work, parts)
        return
    # The reader's thread hands out the work, so that reading goes on while the caller uses a result.
    with (
        _pool(threads) as pool,
        contextlib.closing(ahead((pool.submit(work, part) for part in parts), threads)) as handed,
    ):
        yield from (future.result() for future in handed)


def checked_client(client: object) -> "Client | None":
    if client is None:
        return None
    try:
        from distributed import Client
    except ImportError:
        raise errors.MissingExtra("client= needs the dask extra: pip install 'dqlab[dask]'") from None
    if not isinstance(client, Client):
        raise errors.BadType(f"client= takes a dask.distributed.Client, not {type(client).__name__}.")
    if client.asynchronous or client.status != "running":
        raise errors.BadValue(f"client= must be running and not asynchronous; this one is {client.status}.")
    return client


def stop_if_given_up() -> None:
    """For `work` to call between batches, so that a failure or an interrupt does not wait for it."""
    if _worker.stop is not None and _worker.stop.is_set():
        raise errors.Stopped("Another part failed, or the work was interrupted.")


def each(
    work: Callable[[Part], T],
    parts: Sequence[Part],
    *,
    client: "Client | None" = None,
    threads: int | None = None,
) -> Iterator[tuple[int, T]]:
    """Each part's position and result. With one part or one thread, the work stays on the calling thread."""
    if (cluster := checked_client(client)) is not None:
        return _on_cluster(cluster, [task(work, part) for part in parts])
    threads = min(threads or pa.cpu_count(), len(parts))
    return enumerate(map(work, parts)) if threads <= 1 else _on_threads(work, parts, threads)


def in_a_tree(
    work: Callable[[Part], T],
    parts: Sequence[Part],
    merge: Callable[[list[T]], T],
    *,
    client: "Client | None" = None,
    threads: int | None = None,
) -> T:
    """The tree has the same shape wherever it runs, so even the rounding is the same. It needs a part."""
    if checked_client(client) is not None:
        return computed([as_tree(work, parts, merge)], client)[0]
    levels: list[list[T]] = [[]]
    early: dict[int, T] = {}
    done = 0
    for at, result in each(work, parts, threads=threads):
        early[at] = result
        del result  # It must not outlive its merge.
        while done in early:
            levels[0].append(early.pop(done))
            done += 1
            _carry(levels, merge, _FAN_IN)
    _carry(levels, merge, 1)
    return levels[-1][0]


def as_tree(work: Callable[[Part], T], parts: Sequence[Part], merge: Callable[[list[T]], T]) -> "Delayed":
    """The same as a Dask `Delayed`, for whichever scheduler is in use."""
    level = [task(work, part) for part in parts]
    while len(level) > 1:
        groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
        level = [group[0] if len(group) == 1 else task(_merge, merge, *group) for group in groups]
    return level[0]


def computed(tasks: "list[Delayed]", client: "Client | None") -> list[Any]:
    """The results of Dask tasks: from the client or, with none, from the scheduler that is in use."""
    if client is None:
        from dask import compute

        return list(compute(*tasks))
    found = dict(_on_cluster(client, tasks))
    return [found[at] for at in range(len(tasks))]


def ahead(items: Iterable[T], most: int, weigh: Callable[[T], int] = lambda _: 1) -> Generator[T, None, None]:
    """The items, made on another thread while the caller works on earlier ones. Up to `most` may wait."""
    if pa.cpu_count() < 2:
        yield from items
        return
    waiting: queue.SimpleQueue[tuple[T, int] | None] = queue.SimpleQueue()
    room, stop, held = threading.Condition(), threading.Event(), [0]

    def make() -> None:
        try:
            for item in items:
                with room:
                    held[0] += (weight := weigh(item))
                    waiting.put((item, weight))
                    room.wait_for(lambda: held[0] < most or stop.is_set())
                if stop.is_set():
                    return
        finally:
            waiting.put(None)

    with ThreadPoolExecutor(1, "dqlab-reader") as pool:
        making = pool.submit(make)
        try:
            while (made := waiting.get()) is not None:
                item, weight = made
                with room:
                    held[0] -= weight
                    room.notify()
                yield item
        finally:
            with room:
                stop.set()
                room.notify()
        making.result()


def _carry(levels: list[list[T]], merge: Callable[[list[T]], T], full: int) -> None:
    for height in itertools.count():
        if height == len(levels) or (height == len(levels) - 1 and len(levels[height]) == 1):
            return
        if len(group := levels[height]) >= full:
            levels[height] = []
            if height == len(levels) - 1:
                levels.append([])
            levels[height + 1].append(group[0] if len(group) == 1 else merge(group))


def _on_threads(work: Callable[[Part], T], parts: Sequence[Part], threads: int) -> Iterator[tuple[int, T]]:
    """A part starts only when a result has been taken, so that results do not pile up."""
    waiting = enumerate(parts)
    running: dict[Future[T], int] = {}
    with _pool(threads) as pool:
        while True:
            for at, part in itertools.islice(waiting, threads - len(running)):
                running[pool.submit(work, part)] = at
            if not running:
                return
            finished = min(wait(running, return_when=FIRST_COMPLETED).done, key=running.__getitem__)
            yield running.pop(finished), finished.result()


def _merge(merge: Callable[[list[T]], T], *results: T) -> T:
    return merge(list(results))


def task(function: Callable[..., object], *arguments: object) -> "Delayed":
    """A Dask `Delayed`. Arguments that are not such are bound first, so that Dask does not look inside."""
    from dask.delayed import Delayed, delayed

    lazy = {at: given for at, given in enumerate(arguments) if isinstance(given, Delayed)}
    bound = partial(
        _call, function, [None if at in lazy else a for at, a in enumerate(arguments)], list(lazy)
    )
    # A name of its own, because a file may have changed since the last run.
    return delayed(bound, pure=False)(*lazy.values(), dask_key_name=f"dqlab-{uuid.uuid4().hex}")


def _call(function: Callable[..., T], arguments: list[object], places: list[int], *computed: object) -> T:
    filled = dict(zip(places, computed, strict=True))
    return function(*(filled.get(at, given) for at, given in enumerate(arguments)))


def _on_cluster(client: "Client", tasks: "list[Delayed]") -> Iterator[tuple[int, Any]]:
    from distributed import KilledWorker, as_completed

    futures = client.compute(tasks)
    places = {future.key: at for at, future in enumerate(futures)}
    try:
        for future in as_completed(futures, loop=client.loop):
            yield places[future.key], future.result()
            future.release()
    except KilledWorker as cause:
        advice = "Its log tells why; most often it ran out of memory."
        raise errors.Stopped(f"Every worker that tried one of the parts died. {advice}") from cause
    finally:
        if client.status == "running":
            client.cancel(futures)
