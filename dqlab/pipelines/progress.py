"""How far a job is, over passes whose number is not sure until the last."""

import threading
from collections.abc import Callable, Collection, Sequence

from dqlab.common import display
from dqlab.imputation.time_budget import TimeBudget
from dqlab.pipelines.passes import PartTask

# The verb of the last pass over the source.
WROTE = "Wrote"


class Progress:
    def __init__(self, pace: TimeBudget, expected_passes: int) -> None:
        self._pace, self._passes, self._expected = pace, 0, expected_passes

    def next_pass(
        self, tasks: Sequence[PartTask], verb: str, finished: Collection[int]
    ) -> Callable[[int, int], None]:
        """A function of a task's position and the bytes that it has read. The caller fills `finished`."""
        self._expected = self._passes + 1 if verb == WROTE else max(self._expected, self._passes + 2)
        start = self._pace.stage[1] if self._passes else 0.0
        self._pace.stage = start, start + (1 - start) / (self._expected - self._passes)
        self._passes += 1
        sizes, read, lock = [task.part.size or 1 for task in tasks], [0] * len(tasks), threading.Lock()

        def tell(at: int, done: int) -> None:
            with lock:
                read[at] = sizes[at] if at in finished else min(done, sizes[at] * 99 // 100)
                words = f"{verb} {len(finished):,} of {display.count(len(tasks), 'partition')}"
                self._pace.report(sum(read) / sum(sizes), words)

        return tell
