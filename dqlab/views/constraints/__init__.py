"""The Constraints tab: suggested rules to tick, edit and accept, and how the accepted ones fare."""

from dqlab.views.constraints.tab import ConstraintsTab

__all__ = ["ConstraintsTab"]
