"""Quality over time: weights, anomalous regions, explanations, drift and timestamp checks."""
