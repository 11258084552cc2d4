"""Dealing the cores to the steps that are under way."""

from collections.abc import Sequence
from itertools import product

_EFFICIENT_CORES = 4
"""A step gains less from each further core, so it takes no more while another step could use them."""
_MOST_CORES = 16


def deal(cores: int, steps: Sequence[tuple[float, float]]) -> list[int]:
    """Each step is its cost and the time that it has, the most urgent first.

    Steps run side by side, which wastes least, as far as all of them can afford to. The rest pause.
    """
    abreast = min(cores, len(steps))
    while abreast > 1 and any(cost_s * abreast > time_s for cost_s, time_s in steps[:abreast]):
        abreast -= 1
    shares, left = [0] * len(steps), cores
    for count, most in ((abreast, _EFFICIENT_CORES), (len(steps), _MOST_CORES)):
        for level, step in product(range(most), range(count)):
            if left and shares[step] <= level:
                shares[step] += 1
                left -= 1
    return shares
