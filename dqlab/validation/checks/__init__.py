"""The kinds of rule: in each file, the public functions of a family and the checks that they make."""

from dqlab.validation.checks.base import KINDS

__all__ = ["KINDS"]
