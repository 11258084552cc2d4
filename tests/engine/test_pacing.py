import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstword.engine import pacing
from firstword.engine.pacing import Costs, Outlook, can_start, deadline_s, most_urgent, window_s

LAST_PHRASE = Outlook(remaining_s=4, pause_s=0, next_phonemes=0)


def test_windows_start_short_and_grow_to_a_second():
    buffered_s, windows_s = 0.0, []
    for _ in range(6):
        windows_s.append(window_s(buffered_s, Costs(real_time_factor=0.1), 1))
        buffered_s += 0.9 * windows_s[-1]
    assert windows_s == sorted(windows_s)
    assert (windows_s[0], windows_s[-1]) == (0.1, 1.0)


def test_a_fast_model_starts_on_its_first_window():
    outlook = Outlook(remaining_s=0.4, pause_s=0.12, next_phonemes=200)
    assert can_start(0.1, outlook, Costs(real_time_factor=0.15, opening_s=0.015), 1)


def test_a_model_slower_than_real_time_buffers_first():
    slow = Costs(real_time_factor=1.5)
    assert not can_start(1.9, LAST_PHRASE, slow, 1)
    assert can_start(2.2, LAST_PHRASE, slow, 1)


def test_sharing_the_worker_counts_as_slowness():
    costs = Costs(real_time_factor=0.4)
    assert can_start(0.1, LAST_PHRASE, costs, 2)
    assert not can_start(0.1, LAST_PHRASE, costs, 4)


@pytest.mark.parametrize(
    ("costs", "phonemes"), [(Costs(), 500), (Costs(utter_scale=5), 100), (Costs(opening_per_phoneme_s=0.03), 20)]
)
def test_the_next_phrases_start_is_allowed_for(costs, phonemes):
    assert not can_start(0.3, Outlook(remaining_s=0, pause_s=0.1, next_phonemes=phonemes), costs, 1)
    assert can_start(0.3, Outlook(remaining_s=0, pause_s=0.4, next_phonemes=phonemes), costs, 1)


def test_holding_has_a_limit():
    assert can_start(pacing.MAX_AHEAD_S, LAST_PHRASE, Costs(real_time_factor=100), 1)


def test_a_new_stream_comes_after_a_listener_about_to_run_dry_and_before_the_rest():
    new = deadline_s(dry_at_s=0, asked_at_s=100, held_s=0)
    short, full = (deadline_s(dry_at_s=100 + left_s, asked_at_s=90, held_s=0) for left_s in (0.1, 1))
    assert most_urgent([full, new, short]) == 2
    assert most_urgent([full, new]) == 1


@settings(derandomize=True, deadline=None)
@given(factor=st.floats(0.01, 3), overhead_s=st.floats(0, 0.3), windows=st.integers(1, 40))
def test_a_player_that_starts_when_told_never_runs_dry(factor, overhead_s, windows):
    """The overhead is each step's fixed cost, which makes short windows dear."""
    length_s, now_s, made_s, started_at_s, costs = windows / 10, 0.0, 0.0, None, Costs()
    while made_s < length_s:
        playing = started_at_s is not None
        step_s = window_s(made_s - (now_s - started_at_s if playing else 0), costs, 1, playing=playing)
        cost_s = (overhead_s + step_s * factor) * min(1, (length_s - made_s) / step_s)
        now_s += cost_s
        assert not playing or now_s <= started_at_s + 0.05 + made_s
        made_s = min(length_s, made_s + step_s)
        costs = Costs(real_time_factor=overhead_s / step_s + factor, window_s=step_s)
        outlook = Outlook(remaining_s=length_s - made_s, pause_s=0, next_phonemes=0)
        if not playing and can_start(made_s, outlook, costs, 1):
            started_at_s = now_s
    assert started_at_s is not None


def test_a_slow_model_is_not_kept_on_short_windows():
    assert window_s(0.6, Costs(real_time_factor=3), 1, playing=False) == 0.6
    assert window_s(0.1, Costs(real_time_factor=0.9, window_s=0.8), 1) == 0.8
