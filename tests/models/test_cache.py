import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from firstword.models.cache import LoadCache


class Model:
    pass


def test_a_slow_load_is_done_once_and_holds_up_no_other_key():
    cache, loads = LoadCache(2), []
    started, finish = threading.Event(), threading.Event()

    def slow():
        loads.append(Model())
        started.set()
        finish.wait(30)
        return loads[-1]

    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(cache.get, "slow", slow) for _ in range(3)]
        started.wait(30)
        cache.get("quick", Model)
        assert not any(future.done() for future in waiting)
        finish.set()
    assert [future.result() for future in waiting] == loads * 3


def test_a_model_in_use_is_shared_even_past_the_cap():
    cache = LoadCache(1)
    in_use = cache.get("a", Model)
    cache.get("b", Model)
    assert cache.get("a", Model) is in_use


def test_a_failed_load_can_be_tried_again():
    cache = LoadCache(1)
    with pytest.raises(ZeroDivisionError):
        cache.get("a", lambda: 1 / 0)
    assert isinstance(cache.get("a", Model), Model)
