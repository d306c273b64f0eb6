"""Bounds that are round numbers."""

import math


def outwards(value: float, side: int, size: float) -> float:
    """A bound rounded away from the data, to about two digits of `size`."""
    if not size > 0 or not math.isfinite(size):
        return value
    digits = 1 - math.floor(math.log10(size))
    rounded = round(side * math.ceil(side * value * 10.0**digits - 1e-9) / 10.0**digits, digits)
    return int(rounded) if rounded % 1 == 0 and abs(rounded) < 1e15 else rounded
