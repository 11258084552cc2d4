import statistics

import pytest

from firstword.capacity.planning import published
from firstword.capacity.planning.cards import find_card
from firstword.capacity.planning.hardware import card_hardware


def test_each_card_is_predicted_from_the_other_five():
    """This checks the scaling between cards, and says nothing of our own speed on them."""
    errors = [error for model in published.MODELS for error in published.left_out_errors(model)]
    assert len(errors) == 18
    assert 0.02 < statistics.fmean(errors) <= 0.12


@pytest.mark.parametrize("model", published.MODELS)
def test_throughput_follows_single_precision_flops(model):
    assert 0.7 < published.fitted(published.table(model)).exponent < 0.95


def test_a_range_spans_both_readings_of_a_requests_length():
    speed = published.speed("xtts-v2", find_card("3090"))
    assert (speed.low, speed.high, speed.basis) == (pytest.approx(2.8 * 3), pytest.approx(2.8 * 10), "published")
    assert published.speed("xtts-v2", find_card("4090")).basis == "extrapolated"


def test_bandwidth_binds_only_a_model_that_reads_its_weights_for_each_token():
    narrow = find_card("4060 Ti")
    xtts = card_hardware("xtts-v2", narrow)
    assert (xtts.limit, card_hardware("kokoro", narrow).limit) == ("bandwidth", "compute")
    # 377 million weights of four bytes, 21.5 times for each second of speech.
    assert xtts.speed.value == pytest.approx(0.8 * 288 / 32.5, rel=0.1)
    assert card_hardware("xtts-v2", find_card("A100")).limit == "compute"
    assert card_hardware("piper", find_card("5090")).limit == "cpu"
