"""Rounds in which every imputer fills the same holes, until time is up or the answer is clear."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dqlab.common import display, errors
from dqlab.imputation import scores
from dqlab.imputation.masking import Mask, MaskSampler
from dqlab.imputation.pool import Filler, Imputer
from dqlab.imputation.pool.boosting import Boosting
from dqlab.imputation.ranking import COMPARED, DROPPED, LONGEST_RUN, TOO_SLOW, UNFIT, ImputerStatus
from dqlab.imputation.scores import Attempt
from dqlab.imputation.task import Task
from dqlab.imputation.time_budget import Cancelled, OutOfTime, TimeBudget

# Three rounds show whether an imputer is steady. More are planned until this many gaps have been tested.
_FEWEST_ROUNDS, _MOST_ROUNDS, _HOLES_TO_KNOW = 3, 25, 300
# As shares of the time: what one run, and the first round, may be expected to take.
_LONGEST_PLANNED, _FIRST_ROUND = 0.25, 0.45
# An imputer that leaves more of the hidden values missing has failed, as its error would not be comparable.
_MOST_UNFILLED = 0.2
# One is dropped so many standard errors behind; or, outside the finalists, at so many times the loss.
_CLEARLY, _BY_FAR, _MOST_FINALISTS = 2.5, 4, 4
# With fewer test gaps, a standard error is too rough to drop by.
_HOLES_TO_DROP = 6
# A run under this share of the time is not worth saving.
_CHEAP = 0.003
_ENDINGS: dict[type, str] = {OutOfTime: "time", Cancelled: "cancelled", KeyboardInterrupt: "interrupted"}


@dataclass(eq=False)
class ImputerRecord(ImputerStatus):
    """An imputer's attempts, one for each round, and its latest fit."""

    attempts: list[Attempt] = field(default_factory=list)
    filler: Filler | None = None

    @property
    def seconds(self) -> float:
        """The lower median, as a first run also pays for imports."""
        return (
            float(np.quantile([a.seconds for a in self.attempts], 0.5, method="lower"))
            if self.attempts
            else np.nan
        )

    def leave(self, status: str, reason: str) -> None:
        super().leave(status, reason)
        if status != DROPPED:
            self.attempts = []


def estimates_of(filler: Filler, task: Task) -> np.ndarray:
    """Those of the wanted rows, with NaN for any that cannot be a value."""
    found = np.asarray(filler(task), dtype=float)[task.wanted]
    return np.where(np.isfinite(found), found, np.nan)


class Evaluation:
    """Successive rounds on hidden values, which drop the imputers that are clearly behind."""

    def __init__(
        self, task: Task, sampler: MaskSampler | None, imputers: Sequence[Imputer], seed: int
    ) -> None:
        self.task, self._sampler, self._seed = task, sampler, seed
        self.entries = [ImputerRecord(imputer) for imputer in imputers]
        self._unit = scores.unit_of(task.values[task.known])
        self.rounds, self.ending = 0, ""
        self._end, self._seconds, self._reserves = 0.0, 0.0, False

    @property
    def running(self) -> list[ImputerRecord]:
        return [entry for entry in self.entries if entry.status == COMPARED]

    @property
    def _ranked(self) -> list[ImputerRecord]:
        tried = [entry for entry in self.running if entry.attempts]
        return sorted(tried, key=lambda entry: scores.mean_loss(entry.attempts))

    @property
    def leader(self) -> ImputerRecord | None:
        return next(iter(self._ranked), None)

    @property
    def _left(self) -> float:
        reserved = max((entry.seconds for entry in self._ranked[:2]), default=0) if self._reserves else 0
        return self._end - time.monotonic() - 1.5 * reserved

    @property
    def _rounds_so_far(self) -> str:
        return display.count(self.rounds, "round")

    def run(self, timer: TimeBudget, seconds: float, *, reserve: bool) -> None:
        """`seconds` is its share of the budget. With `reserve`, time is left for the leader to run again."""
        self._end, self._seconds, self._reserves = time.monotonic() + seconds, seconds, reserve
        self._admit()
        planned, holes_seen, random = _FEWEST_ROUNDS, 0.0, np.random.default_rng(self._seed)
        try:
            for _ in range(_MOST_ROUNDS):
                if self._sampler is None or not self.running or self.rounds >= planned:
                    break
                if not len((holes := self._sampler.sample(random)).rows):
                    continue
                if self.leader and not self._can_go_on(planned):
                    self.ending = "time"
                    break
                holes_seen += holes.effective
                due = math.ceil(_HOLES_TO_KNOW / holes_seen * (self.rounds + 1))
                planned = min(max(due, _FEWEST_ROUNDS), _MOST_ROUNDS)
                self._round(holes, timer, planned)
                self._drop_losers(holes_seen)
        except (KeyboardInterrupt, Cancelled, OutOfTime) as stop:
            self.ending = _ENDINGS[type(stop)]
            self._settle()

    def _admit(self) -> None:
        """One that was asked for on its own is tried however slow it is."""
        for entry in self.entries:
            if obstacle := entry.imputer.obstacle(self.task):
                entry.leave(UNFIT, obstacle)
        guesses = {entry: entry.imputer.seconds(self.task) for entry in self.running}
        # Of the slow ones, boosting wins most often, so it is the first to get time.
        self.entries.sort(
            key=lambda e: min(guesses.get(e, np.inf), 0.1 if type(e.imputer) is Boosting else np.inf)
        )
        free = _FIRST_ROUND * self._seconds
        for entry in self.running[1:]:
            if (guess := guesses[entry]) > min(_LONGEST_PLANNED * self._seconds, free):
                entry.skip(guess)
            else:
                free -= guess

    def _can_go_on(self, planned: int) -> bool:
        """If time is short for the rounds to come, slow followers go, and then the worst."""
        ranked, short = self._ranked, f"It was behind when time ran short, after {self._rounds_so_far}."
        leader, each = ranked[0], self._left / (planned - self.rounds)
        for entry in sorted(ranked[2:], key=lambda entry: -entry.seconds):
            is_short = sum(one.seconds for one in self.running) > each
            if is_short and entry.seconds > each / 5 and _behind(entry, leader) > _noise(entry, leader) / 2:
                entry.leave(DROPPED, short)
        ranked, left = self._ranked, self._left
        needed = np.cumsum([entry.seconds for entry in ranked]) * 1.2
        due = max(_FEWEST_ROUNDS - self.rounds, 1)
        kept = max(int(np.searchsorted(needed * due, left)), min(len(ranked), 2))
        if needed[kept - 1] > left:
            return False
        for entry in ranked[kept:]:
            if entry.seconds >= _CHEAP * self._seconds:
                entry.leave(DROPPED, short)
        return True

    def _round(self, holes: Mask, timer: TimeBudget, planned: int) -> None:
        task, running = holes.hidden_in(self.task), self.running
        for at, entry in enumerate(running):
            # The first round, with everyone in it, is about half of the work.
            rounds = self.rounds + at / len(running)
            done = (rounds + (planned - 2) * min(rounds, 1)) / (2 * planned - 2)
            timer.report(max(done, 1 - self._left / self._seconds), str(entry.imputer))
            if (limit := self._left) <= 0:
                raise OutOfTime
            limit = limit if len(running) == 1 else min(limit, LONGEST_RUN * self._seconds)
            try:
                self._attempt(entry, task, holes, timer, limit)
            except OutOfTime:
                if self.rounds and self._left <= 0:
                    raise
                entry.give_up(limit)
            except Cancelled:
                raise
            except Exception as cause:  # Users' imputers can raise anything.
                entry.fail(cause)
        self.rounds += 1

    def _attempt(
        self, entry: ImputerRecord, task: Task, holes: Mask, timer: TimeBudget, limit: float
    ) -> None:
        started = time.monotonic()
        filler, estimates = timer.run(lambda own: self._fill(entry.imputer, own), task, limit)
        seconds, estimates = time.monotonic() - started, estimates[np.argsort(np.argsort(holes.rows))]
        if len(self.entries) == 1 and (is_beyond := np.isnan(estimates) & holes.is_outer).any():
            # With no rival to keep pace with, it is judged only on the kind of gap that it fills.
            holes, estimates = holes.without(is_beyond), estimates[~is_beyond]
            if not len(estimates):
                return
        if (unfilled := np.isnan(estimates)).any():
            if (share := holes.weights @ unfilled) > _MOST_UNFILLED and not entry.attempts:
                raise errors.BadValue(f"It left {display.percent(share)} of the hidden values missing.")
            estimates[unfilled] = -1 if task.classes else np.median(task.values[task.known])
        entry.filler, truth = filler, self.task.values[holes.rows]
        entry.attempts.append(Attempt(holes, truth, estimates, seconds, bool(task.classes), self._unit))

    def _fill(self, imputer: Imputer, task: Task) -> tuple[Filler, np.ndarray]:
        filler = imputer.fit(task, self._seed)
        return filler, estimates_of(filler, task)

    def _settle(self) -> None:
        """A round that was cut short does not count, unless it is the only one."""
        for entry in self.running:
            del entry.attempts[max(self.rounds, 1) :]
            if not entry.attempts:
                entry.leave(TOO_SLOW, "The comparison ended before its turn.")
        self.rounds = max(self.rounds, int(bool(self.running)))

    def _drop_losers(self, holes_seen: float) -> None:
        if (leader := self.leader) is None or holes_seen < _HOLES_TO_DROP:
            return
        least = scores.mean_loss(leader.attempts)
        for place, entry in enumerate(self._ranked[1:], 1):
            behind, noise = _behind(entry, leader), _noise(entry, leader)
            is_far = behind > noise and place >= _MOST_FINALISTS and behind > (_BY_FAR - 1) * least
            # A second round gives it a persistence, and is granted if it costs next to nothing.
            is_spared = self.rounds < 2 and entry.seconds < _CHEAP * self._seconds
            if (is_far or behind > _CLEARLY * noise) and behind > 0.1 * least and not is_spared:
                entry.leave(DROPPED, f"It was clearly behind after {self._rounds_so_far}.")


def _behind(entry: ImputerRecord, leader: ImputerRecord) -> float:
    return scores.mean_loss(entry.attempts) - scores.mean_loss(leader.attempts)


def _noise(entry: ImputerRecord, leader: ImputerRecord) -> float:
    return scores.standard_error(entry.attempts, leader.attempts)
