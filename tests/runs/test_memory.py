import gc

import pytest

from pcct_ray.runs.memory import gc_paused


def test_the_collector_is_left_as_it_was_found():
    with pytest.raises(KeyError), gc_paused():
        with gc_paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
