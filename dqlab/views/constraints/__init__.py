"""The Constraints tab: suggested rules to tick, edit and accept, and how the accepted ones fare."""
