"""The Repair tab: proposed fixes to tick and edit, a preview of them, and the cleaned frame."""
