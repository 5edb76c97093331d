import gc

import pytest

from toolrelay.core.process import collector_paused


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_pause_leaves_the_collector_as_the_program_had_it(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        with pytest.raises(ValueError, match="broken"), collector_paused():
            assert not gc.isenabled()
            raise ValueError("broken")
        assert gc.isenabled() is is_enabled
    finally:
        gc.enable()
