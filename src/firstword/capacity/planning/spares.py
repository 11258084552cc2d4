"""How many machines to keep in reserve."""

import math
from statistics import NormalDist

_NORMAL_FROM = 500


def spares_for(needed: int, reliability: float, availability: float) -> int:
    """The fewest with which `needed` hosts are up for that share of the time, if hosts fail independently.

    The failed hosts that one passes in finding `needed` good ones follow a negative binomial distribution.
    """
    down = 1 - reliability
    mean = needed * down / reliability
    if mean > _NORMAL_FROM:
        return math.ceil(NormalDist(mean, math.sqrt(mean / reliability)).inv_cdf(availability))
    spares = 0
    enough = term = reliability**needed
    while enough < availability:
        term *= down * (needed + spares) / (spares + 1)
        spares, enough = spares + 1, enough + term
    return spares
