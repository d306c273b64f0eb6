"""What each kind of rule checks. Importing this package fills `KINDS`."""

from dqlab.validation.checks import (  # noqa: F401
    bands,
    clock,
    drift,
    functions,
    keys,
    leakage,
    relations,
    series,
    shape,
    values,
)
from dqlab.validation.checks.base import KINDS

__all__ = ["KINDS"]
