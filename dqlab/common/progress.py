"""The progress of long work, shown as a bar or told to a function."""

import time
from collections.abc import Callable
from typing import Self, TypeAlias

from dqlab.common import errors

ProgressOption: TypeAlias = bool | Callable[[float, str], object]
_QUIET_SECONDS = 1  # Work that ends sooner shows no bar.


class ProgressBar:
    """`progress` is True for a bar, False for none, or a function of the share done and the work in hand."""

    def __init__(self, progress: ProgressOption = False) -> None:
        if not isinstance(progress, bool) and not callable(progress):
            raise errors.BadType(f"progress must be True, False or a function, not {progress!r}.")
        self._progress = progress
        self._start, self._done, self._bar = time.monotonic(), 0.0, None
        self.stage = (0.0, 1.0)  # The shares of the whole at which the current stage starts and ends.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def report(self, share: float, words: str) -> None:
        """`share` is that of the current stage."""
        self._done = max(self._done, self.stage[0] + min(share, 1) * (self.stage[1] - self.stage[0]))
        if callable(self._progress):
            self._progress(self._done, words)
        elif self._progress and (self._bar is not None or self.elapsed > _QUIET_SECONDS):
            self._show(words)

    def _show(self, words: str) -> None:
        from tqdm.auto import tqdm

        # With disable=None there is no bar in a log file.
        bar = self._bar or tqdm(
            total=1, leave=False, disable=None, bar_format="{percentage:3.0f}%|{bar}| {desc}"
        )
        bar.set_description_str(words, refresh=False)
        bar.update(self._done - bar.n)
        self._bar = bar
