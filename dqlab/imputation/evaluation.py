"""Rounds in which every imputer fills the same holes, until time is up or the answer is clear."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dqlab.common import display, errors
from dqlab.imputation import scores
from dqlab.imputation.masking import MaskSampler
from dqlab.imputation.pool import Filler, Imputer
from dqlab.imputation.pool.boosting import Boosting
from dqlab.imputation.ranking import COMPARED, DROPPED, LONGEST_RUN, TOO_SLOW, UNFIT, ImputerStatus
from dqlab.imputation.rounds import FEWEST_ROUNDS, Round, planned_rounds
from dqlab.imputation.scores import Attempt
from dqlab.imputation.screening import Screening
from dqlab.imputation.task import Task
from dqlab.imputation.time_budget import Cancelled, OutOfTime, TimeBudget

# As shares of the time: what one run, and the first round, may be expected to take.
_LONGEST_PLANNED, _FIRST_ROUND = 0.25, 0.45
# An imputer that leaves more of the hidden values missing has failed, as its error would not be comparable.
_MOST_UNFILLED = 0.2
# One is dropped so many standard errors behind; or, outside the finalists, at so many times the loss.
_CLEARLY, _BY_FAR, _MOST_FINALISTS = 2.5, 4, 4
# With fewer test gaps, a standard error is too rough to drop by.
_HOLES_TO_DROP = 6
# Another fit of a learner is not worth it once so many have shown its error, or that its rivals are as good.
_HOLES_TO_STOP, _HOLES_TO_TIE = 60, 100
# A run under this share of the time is not worth saving.
_CHEAP = 0.003
_SPARED = 0.09  # seconds
_ENDINGS: dict[type, str] = {OutOfTime: "time", Cancelled: "cancelled", KeyboardInterrupt: "interrupted"}


@dataclass(eq=False)
class ImputerRecord(ImputerStatus):
    """An imputer's attempts, one for each round, and its latest fit."""

    attempts: list[Attempt] = field(default_factory=list)
    filler: Filler | None = None
    fit_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        """The lower median, as a first run also pays for imports."""
        return statistics.median_low(a.seconds for a in self.attempts) if self.attempts else np.nan

    def leave(self, status: str, reason: str) -> None:
        super().leave(status, reason)
        if status != DROPPED:
            self.attempts = []


def estimates_of(filler: Filler, task: Task) -> np.ndarray:
    """Those of the wanted rows, with NaN for any that cannot be a value."""
    found = np.asarray(filler(task), dtype=float)[task.wanted]
    return np.where(np.isfinite(found), found, np.nan)


class Evaluation:
    """Successive rounds on hidden values, which drop the imputers that are clearly behind.

    If it is `to_choose`, only the winner's figures count, and time is left for the winner to run again.
    """

    def __init__(
        self,
        task: Task,
        sampler: MaskSampler | None,
        imputers: Sequence[Imputer],
        seed: int,
        *,
        to_choose: bool = False,
    ) -> None:
        self.task, self._sampler, self._seed = task, sampler, seed
        self.entries = [ImputerRecord(imputer) for imputer in imputers]
        self._unit = scores.unit_of(task.values[task.known])
        self.rounds, self.ending = 0, ""
        self._end, self._seconds, self.to_choose = 0.0, 0.0, to_choose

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
        reserved = max((entry.seconds for entry in self._ranked[:2]), default=0) if self.to_choose else 0
        return self._end - time.monotonic() - 1.5 * reserved

    @property
    def _rounds_so_far(self) -> str:
        return display.count(self.rounds, "round")

    def run(self, timer: TimeBudget, seconds: float) -> None:
        """`seconds` is its share of the budget."""
        self._end, self._seconds = time.monotonic() + seconds, seconds
        self._admit()
        try:
            rounds = planned_rounds(self.task, self._sampler, self._seed) if self._sampler else []
            for one in rounds:
                if not self.running or self._is_decided(one, rounds):
                    break
                if self.leader and not self._can_go_on(rounds[self.rounds :]):
                    self.ending = "time"
                    break
                self._round(one, timer, max(len(rounds), FEWEST_ROUNDS))
                self._drop_losers(one.holes_seen)
        except (KeyboardInterrupt, Cancelled, OutOfTime) as stop:
            self.ending = _ENDINGS[type(stop)]
            self._settle()

    def _is_decided(self, due: Round, rounds: Sequence[Round]) -> bool:
        if not (self.to_choose and due.starts_batch and self.rounds >= FEWEST_ROUNDS):
            return False
        serves = [entry.imputer.fit_serves(self.task) for entry in self.running]
        enough = _HOLES_TO_STOP if len(serves) == 1 else _HOLES_TO_TIE
        return "batch" in serves and rounds[self.rounds - 1].holes_seen >= enough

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

    def _can_go_on(self, to_come: Sequence[Round]) -> bool:
        """If time is short for the rounds to come, slow followers go, and then the worst."""
        ranked, short = self._ranked, f"It was behind when time ran short, after {self._rounds_so_far}."
        due = to_come[: max(FEWEST_ROUNDS - self.rounds, 1)]
        # So that a choice does not hang on the clock, it looks no further than the rounds that it must have.
        ahead, leader, left = due if self.to_choose else to_come, ranked[0], self._left
        costs = {entry: self._seconds_for(entry, ahead) for entry in ranked}
        for entry in sorted(ranked[2:], key=lambda entry: -costs[entry]):
            is_short = sum(costs[one] for one in self._ranked) > left
            if is_short and costs[entry] > left / 5 and _behind(entry, leader) > _noise(entry, leader) / 2:
                entry.leave(DROPPED, short)
        ranked, left = self._ranked, self._left
        needed = np.cumsum([self._seconds_for(entry, due) for entry in ranked]) * 1.2
        kept = max(int(np.searchsorted(needed, left)), min(len(ranked), 2))
        if 1.2 * sum(self._seconds_for(entry, due[:1]) for entry in ranked[:kept]) > left:
            return False
        for entry in ranked[kept:]:
            if entry.seconds >= _CHEAP * self._seconds:
                entry.leave(DROPPED, short)
        return True

    def _seconds_for(self, entry: ImputerRecord, rounds: Sequence[Round]) -> float:
        serves, fit = entry.imputer.fit_serves(self.task), min(entry.fit_seconds, entry.seconds)
        return fit * sum(one.takes_a_fit(serves) for one in rounds) + (entry.seconds - fit) * len(rounds)

    def _round(self, due: Round, timer: TimeBudget, planned: int) -> None:
        task, running = due.holes.hidden_in(self.task), self.running
        for at, entry in enumerate(running):
            # The first round, with everyone in it, is about half of the work.
            rounds = self.rounds + at / len(running)
            done = (rounds + (planned - 2) * min(rounds, 1)) / (2 * planned - 2)
            timer.report(max(done, 1 - self._left / self._seconds), str(entry.imputer))
            if (limit := self._left) <= 0:
                raise OutOfTime
            limit = limit if len(running) == 1 else min(limit, LONGEST_RUN * self._seconds)
            try:
                if self._is_screened_out(entry, task, timer, limit):
                    entry.leave(DROPPED, "It was behind on a part of the rows.")
                else:
                    self._attempt(entry, task, due, timer, limit)
            except OutOfTime:
                if self.rounds and self._left <= 0:
                    raise
                entry.give_up(limit)
            except Cancelled:
                raise
            except Exception as cause:  # Users' imputers can raise anything.
                entry.fail(cause)
        self.rounds += 1

    def _is_screened_out(self, entry: ImputerRecord, task: Task, timer: TimeBudget, limit: float) -> bool:
        """A learner's cost has a bound, and it gains from every row, so it is not tried on a part."""
        imputer, leader = entry.imputer, None if self.rounds else self.leader
        if leader is None or not self.to_choose or imputer.is_users or imputer.fit_serves(task) == "batch":
            return False
        if (trial := Screening.of(imputer, task, leader.attempts[0])) is None:
            return False
        return trial.is_behind(
            timer.run(lambda own: estimates_of(imputer.fit(own, self._seed), own), trial.task, limit)
        )

    def _attempt(self, entry: ImputerRecord, task: Task, due: Round, timer: TimeBudget, limit: float) -> None:
        imputer, holes, started = entry.imputer, due.holes, time.monotonic()
        serves, filler = imputer.fit_serves(self.task), entry.filler
        if filler is None or due.takes_a_fit(serves):
            taught = task.holding_out(due.held_out) if serves == "batch" else task
            filler = timer.run(lambda own: imputer.fit(own, self._seed), taught, limit)
            entry.fit_seconds = time.monotonic() - started
        fitted = time.monotonic()
        estimates = holes.ordered(timer.run(partial(estimates_of, filler), task, limit - (fitted - started)))
        seconds = entry.fit_seconds + time.monotonic() - fitted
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
            is_spared = self.rounds < 2 and not self.to_choose and entry.imputer.seconds(self.task) < _SPARED
            if (is_far or behind > _CLEARLY * noise) and behind > 0.1 * least and not is_spared:
                entry.leave(DROPPED, f"It was clearly behind after {self._rounds_so_far}.")


def _behind(entry: ImputerRecord, leader: ImputerRecord) -> float:
    return scores.mean_loss(entry.attempts) - scores.mean_loss(leader.attempts)


def _noise(entry: ImputerRecord, leader: ImputerRecord) -> float:
    return scores.standard_error(entry.attempts, leader.attempts)
