from hypothesis import given
from hypothesis import strategies as st

from shadegate_host.web.server.incidents import STEADY_S, Incidents, Trouble

DOWN = {"front": Trouble("down", "up.", grace_s=30)}


def told(*spells_s):
    """The spells are of trouble and of calm, in turn."""
    incidents, news, now_s = Incidents(), [], 0
    for number, length_s in enumerate(spells_s):
        for now_s in range(now_s + 1, now_s + 1 + length_s):  # noqa: B020
            news += incidents.step({} if number % 2 else DOWN, now_s)
    return news


def test_a_restart_is_not_told_and_an_outage_is_told_once():
    assert told(20, 1000, 20, 1000) == []
    assert told(5000, 1000, 40, 1000) == ["down", "up.", "down", "up."]


def test_a_link_that_keeps_dropping_briefly_is_told_once():
    assert told(*[5, 20] * 100, 0, 400) == ["down", "up. It happened 100 times."]


@given(st.lists(st.integers(1, 400), max_size=20))
def test_no_pattern_floods_and_no_outage_is_missed(spells_s):
    news = told(*spells_s)
    assert len(news) <= 1 + 2 * sum(spells_s) / STEADY_S
    assert "down" in news or max(spells_s[::2], default=0) <= 30
