"""Writing a project's rules: `init` from a folder or a database, and `suggest` from the loads that passed."""
