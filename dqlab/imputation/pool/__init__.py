"""The imputers. Importing this package imports its files, which fills `POOL`."""

from dqlab.common.registry import import_all
from dqlab.imputation.pool.base import POOL, Filler, Imputer

__all__ = ["POOL", "Filler", "Imputer"]

import_all(__name__)
