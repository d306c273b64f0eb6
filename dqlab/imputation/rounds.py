"""The rounds of a comparison: how many there are, their holes, and which of them share a learner's fit."""

from dataclasses import dataclass

import numpy as np

from dqlab.imputation.masking import Mask, MaskSampler
from dqlab.imputation.pool.base import FitServes
from dqlab.imputation.task import Task

# Three rounds show whether an imputer is steady. More are planned until this many gaps have been tested.
FEWEST_ROUNDS, _MOST_ROUNDS, _HOLES_TO_KNOW = 3, 25, 300
# The share of the known values that a learner does without, so that one fit serves several rounds.
_MOST_HELD_OUT = 0.22


@dataclass(frozen=True, eq=False)
class Round:
    """`holes_seen` counts the earlier rounds' too. `held_out` marks all that the rounds of its batch hide."""

    holes: Mask
    holes_seen: float
    held_out: np.ndarray
    starts_batch: bool

    def takes_a_fit(self, serves: FitServes) -> bool:
        """Of an imputer that has one from an earlier round."""
        return serves == "round" or (serves == "batch" and self.starts_batch)


def planned_rounds(task: Task, sampler: MaskSampler, seed: int) -> list[Round]:
    rounds: list[Round] = []
    random, holes_seen, most = np.random.default_rng(seed), 0.0, _MOST_HELD_OUT * task.known.sum()
    held_out = np.zeros(len(task), dtype=bool)
    for _ in range(_MOST_ROUNDS):
        if len(rounds) >= FEWEST_ROUNDS and holes_seen >= _HOLES_TO_KNOW:
            break
        if not len((holes := sampler.sample(random)).rows):
            continue
        holes_seen += holes.effective
        starts_batch = not rounds or held_out.sum() + len(holes.rows) > most
        if starts_batch:
            held_out = np.zeros(len(task), dtype=bool)
        held_out[holes.rows] = True  # In place, so that the batch's earlier rounds see it too.
        rounds.append(Round(holes, holes_seen, held_out, bool(starts_batch)))
    return rounds
