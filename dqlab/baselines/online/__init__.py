"""Baselines from the past alone, for windows that are judged as they close.

Time goes in cycles, which are days unless the history is shorter. A model is fitted when a cycle begins.
Arrays are shaped [measure, group, window], after an axis of histories where they have one. No figure of one
series depends on another series, nor on how a cycle was cut into pieces.
"""
