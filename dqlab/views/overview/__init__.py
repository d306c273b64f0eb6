"""The Overview tab: findings, columns, the open column, missing values and correlations."""
