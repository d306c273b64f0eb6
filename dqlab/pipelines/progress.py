"""How far a job is, over passes whose number is not sure until the last."""

import threading
from collections.abc import Callable, Collection, Sequence

from dqlab.common import display
from dqlab.common.progress import ProgressBar
from dqlab.pipelines.passes import PartTask

# The verb of the last pass over the source.
WROTE = "Wrote"


class JobProgress:
    """Shares a bar out among the passes."""

    def __init__(self, bar: ProgressBar, expected_passes: int) -> None:
        self._bar, self._passes, self._expected = bar, 0, expected_passes

    def next_pass(
        self, tasks: Sequence[PartTask], verb: str, finished: Collection[int]
    ) -> Callable[[int, int], None]:
        """A function of a task's position and the bytes that it has read. The caller fills `finished`."""
        self._expected = self._passes + 1 if verb == WROTE else max(self._expected, self._passes + 2)
        start = self._bar.stage[1] if self._passes else 0.0
        self._bar.stage = start, start + (1 - start) / (self._expected - self._passes)
        self._passes += 1
        sizes, read, lock = [task.part.size or 1 for task in tasks], [0] * len(tasks), threading.Lock()

        def tell(at: int, done: int) -> None:
            with lock:
                read[at] = sizes[at] if at in finished else min(done, sizes[at] * 99 // 100)
                words = f"{verb} {len(finished):,} of {display.count(len(tasks), 'partition')}"
                self._bar.report(sum(read) / sum(sizes), words)

        return tell
