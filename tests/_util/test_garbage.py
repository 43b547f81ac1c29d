import gc

import pytest

from grownets._util.garbage import collector_paused


def test_the_collector_is_left_as_it_was_found():
    with pytest.raises(KeyError), collector_paused():
        with collector_paused():
            assert not gc.isenabled()
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()


def test_a_pause_that_ends_in_another_thread_leaves_the_collector_on(monkeypatch):
    def just_before_the_other_resumes():
        gc.enable()
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", just_before_the_other_resumes)
        with collector_paused():
            pass
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled
