"""Dealing the cores to the steps that are under way."""

import math
from collections.abc import Sequence
from itertools import product

USEFUL_CORES = 8
"""Plans count on no step going faster than it does on this many."""
_MOST_CORES = 16


def deal(cores: int, steps: Sequence[tuple[float, float]]) -> list[int]:
    """Each step is its cost and the time that it has, the most urgent first.

    Each in turn gets the cores that it needs to be on time, and those that then find none pause. What is left is spread
    evenly, since steps waste least side by side.
    """
    shares, left = [], cores
    for cost_s, time_s in steps:
        needed = max(1, math.ceil(cost_s * cores / time_s)) if time_s > cost_s else cores
        shares.append(min(needed, left, _MOST_CORES))
        left -= shares[-1]
    for level, step in product(range(_MOST_CORES), range(len(steps))):
        if left and shares[step] <= level:
            shares[step] += 1
            left -= 1
    return shares
