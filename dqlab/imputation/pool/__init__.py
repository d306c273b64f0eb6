"""The imputers. Importing this package fills `POOL`."""

from dqlab.imputation.pool import boosting, neighbours, recurrent, seasonal, state_space, statistical, tabular  # noqa: F401
from dqlab.imputation.pool.base import POOL, Filler, Imputer

__all__ = ["POOL", "Filler", "Imputer"]
