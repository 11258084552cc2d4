from firstword.engine.meter import History, Meter


def run(history, *factors):
    """A stream whose first window came with `utter`, and whose later ones have these real-time factors."""
    meter = Meter(history)
    meter.uttered("kokoro", 35, 0.1)
    for factor in (0, *factors):
        meter.stepped(window_s=0.2, made_s=0.2, cost_s=0.2 * factor, finished=False)
    return meter.costs


def test_a_first_window_that_seems_free_is_not_believed():
    history = History()
    assert run(history).real_time_factor > 1
    assert run(history, 0.5).real_time_factor == 0.5
    assert run(history).real_time_factor == 0.5


def test_neither_a_stall_nor_a_phrase_rendered_whole_misleads_later_streams():
    history = History()
    for factor in (0.25, 8, 0, 0, 0):
        run(history, factor)
    assert run(history).real_time_factor == 0.25


def test_a_model_that_renders_whole_phrases_costs_by_their_length():
    meter = Meter(History())
    meter.uttered("stock", 10, 0.0)
    meter.stepped(window_s=0.1, made_s=1, cost_s=0.5, finished=True)
    assert meter.costs.start_s(100) == 5
