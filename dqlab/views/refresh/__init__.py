"""The Refresh tab: the tracked metrics, their budget, and what each refresh ran."""

from dqlab.views.refresh.tab import Refresh

__all__ = ["Refresh"]
