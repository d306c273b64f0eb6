"""The Refresh tab: the tracked metrics, their budget, and what each refresh ran."""
