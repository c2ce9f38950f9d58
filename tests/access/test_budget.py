import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from shadegate.access.budget import Allowance, BudgetSettings, Rate, SpoofWatch


@given(st.lists(st.floats(0, 200), max_size=60), st.integers(1, 20), st.floats(1, 60))
def test_an_allowance_is_never_overdrawn_and_one_refill_is_always_enough(gaps_s, size, refill_s):
    allowance, now_s = Allowance(Rate(size, refill_s)), 1e6
    for gap_s in gaps_s:
        now_s += gap_s
        allowance.spend(now_s)
        assert 0 <= allowance.left(now_s) < size
        assert allowance.left(now_s + refill_s) >= 1


def test_no_setting_makes_the_wait_longer_than_a_minute():
    with pytest.raises(ValidationError, match="refill_s"):
        BudgetSettings(refill_s=61)


def test_spoofs_alarm_only_when_close_together_and_until_they_stop():
    watch, alarming = SpoofWatch(BudgetSettings()), []
    for now_s in (0, 200, 400, 450, 740):
        watch.saw_spoof(now_s)
        alarming.append(watch.alarming(now_s))
    assert alarming == [False, False, False, True, True]
    assert watch.alarming(1039)
    assert not watch.alarming(1040)
