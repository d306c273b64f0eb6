"""The Refresh tab: the tracked metrics, their budget, and what each refresh ran."""

from dqlab.views.refresh.tab import RefreshTab

__all__ = ["RefreshTab"]
