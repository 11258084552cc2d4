"""Which count to try next, in looking for the most that a server can serve."""

from collections.abc import Mapping


def highest_pass(passed: Mapping[int, bool]) -> int:
    return max((count for count in passed if passed[count]), default=0)


def next_count(passed: Mapping[int, bool], guess: int, most: int) -> int | None:
    """Double from the guess until a trial fails, then bisect. `passed` has the verdicts so far; None ends it."""
    if not passed:
        return min(guess, most)
    low = highest_pass(passed)
    high = min((count for count in passed if not passed[count]), default=None)
    count = min(2 * low, most) if high is None else (low + high) // 2
    return count if count > low else None
