"""The Impute tab: a column's gaps, the imputers compared on them, and the filled frame."""

from dqlab.views.impute.tab import ImputeTab

__all__ = ["ImputeTab"]
