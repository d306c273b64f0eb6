"""Variance-stabilizing transforms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Counts scatter as Poisson's do up to about 1 / COUNT_SCATTER², and in proportion beyond.
COUNT_SCATTER = 0.1


class Scale(NamedTuple):
    """`recipe` is plain data from which it can be made again, if it is to be saved."""

    forward: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]
    recipe: tuple[object, ...] = ()


PLAIN = Scale(lambda values: values, lambda values: values)
LOG = Scale(np.arcsinh, np.sinh)
ROOT = Scale(lambda values: np.sign(values) * np.sqrt(np.abs(values)), lambda roots: roots * np.abs(roots))
COUNT = Scale(
    lambda count: np.arcsinh(COUNT_SCATTER * np.sqrt(count)) / COUNT_SCATTER,
    lambda value: (np.sinh(np.maximum(value, 0) * COUNT_SCATTER) / COUNT_SCATTER) ** 2,
)
