import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.lock import LockMachine, LockRules, LockStatus, Switches
from shadegate.outputs.lock import BUSY_PERIOD_S, IDLE_PERIOD_S

TICK_S = 1 / 128
AT_REST = Switches(False, False, False, False)


def replay(script, until_s, start=AT_REST, **rules):
    """`script` maps a time to "grant", "cancel" or switches. Returns each change, to 0.1 s."""
    machine, switches, before, changes = LockMachine(LockRules(**rules)), start, LockStatus(), []
    waiting = sorted(script.items())
    for now_s in (tick * TICK_S for tick in range(round(until_s / TICK_S))):
        while waiting and waiting[0][0] <= now_s:
            _, step = waiting.pop(0)
            if step == "grant":
                machine.grant(now_s + 1, now_s)
            elif step == "cancel":
                machine.cancel_grant()
            else:
                switches = switches._replace(**step)
        status = machine.step(switches, now_s)
        words = [status.release or "locked"] * (status.release != before.release)
        words += [f"+{alarm}" for alarm in sorted(status.alarms - before.alarms)]
        words += [f"-{alarm}" for alarm in sorted(before.alarms - status.alarms)]
        changes += [(round(now_s, 1), word) for word in words]
        before = status
    return changes


OPEN, SHUT = {"door_open": True}, {"door_open": False}
PRESS, LET_GO = {"exit_pressed": True}, {"exit_pressed": False}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param({1: "grant"}, [(1, "grant"), (4, "locked")], id="a pulse"),
        pytest.param({1: "grant", 2: OPEN, 3: SHUT}, [(1, "grant"), (3, "locked")], id="closing"),
        pytest.param({1: "grant", 2: "cancel"}, [(1, "grant"), (2, "locked")], id="cancelled"),
        pytest.param(
            {1: "grant", 2: OPEN, 3: "grant", 4: SHUT},
            [(1, "grant"), (6, "locked")],
            id="the next person's pulse outlasts the closing",
        ),
        pytest.param(
            {1: "grant", 2: OPEN, 3: SHUT, 3.3: OPEN, 3.6: SHUT},
            [(1, "grant"), (3, "locked")],
            id="a rebound is not forcing",
        ),
        pytest.param({1: OPEN, 2: SHUT}, [(1, "+forced"), (2, "-forced")], id="forced"),
        pytest.param(
            {1: "grant", 2: OPEN, 40: SHUT},
            [(1, "grant"), (4, "locked"), (32, "+held_open"), (40, "-held_open")],
            id="held open",
        ),
        pytest.param({1: PRESS}, [(1, "exit_button"), (4, "locked")], id="a button that jams"),
        pytest.param(
            {1: PRESS, 2: "cancel"},
            [(1, "exit_button"), (4, "locked")],
            id="no command cuts an exit short",
        ),
        pytest.param({1: PRESS, 1.02: LET_GO, 2: OPEN, 2.02: SHUT}, [], id="noise"),
        pytest.param(
            {1: {"tampered": True}, 2: {"tampered": False}},
            [(1, "+tamper"), (2, "-tamper")],
            id="tamper",
        ),
        pytest.param(
            {1: {"emergency": True}, 2: OPEN, 3: "cancel", 40: SHUT, 41: {"emergency": False}},
            [
                (1, "emergency_release"),
                (1, "+emergency_release"),
                (41, "locked"),
                (41, "-emergency_release"),
            ],
            id="an emergency",
        ),
    ],
)
def test_a_story_gives_its_whole_history(script, expected):
    assert replay(script, 45) == expected


def test_what_is_found_at_start_is_neither_a_press_nor_forcing():
    start = AT_REST._replace(exit_pressed=True, door_open=True)
    assert replay({}, 31, start) == [(30, "+held_open")]
    assert replay({0.02: LET_GO | SHUT}, 5, start) == []


def test_a_door_with_an_inside_handle_can_do_without_the_forced_alarm():
    assert replay({1: OPEN, 2: SHUT}, 3, forced_alarm=False) == []


@pytest.mark.parametrize("expires_s", [9.99, math.nan])
def test_a_grant_that_arrives_late_is_dropped(expires_s):
    machine = LockMachine(LockRules())
    machine.grant(expires_s, 10)
    assert machine.step(AT_REST, 10).release is None


STEPS = st.tuples(st.floats(0.001, 2), st.booleans(), st.builds(Switches, *[st.booleans()] * 4))


@given(st.lists(STEPS, max_size=80))
def test_the_lock_is_released_only_for_a_cause_and_always_in_an_emergency(steps):
    machine, now_s, cause_s = LockMachine(LockRules()), 0.0, -math.inf
    for held_s, granted, switches in steps:
        if granted:
            machine.grant(now_s, now_s)
            cause_s = now_s
        machine.step(switches, now_s)
        now_s += held_s
        status = machine.step(switches, now_s)
        cause_s = now_s if switches.exit_pressed else cause_s
        if held_s > 0.031:
            assert (status.release == "emergency_release") == switches.emergency
        if status.release in {"grant", "exit_button"}:
            assert now_s - cause_s <= 3


@given(st.sampled_from([50, 60]), st.floats(0, 1))
def test_the_mains_hum_on_a_switchs_wire_releases_nothing(mains_hz, phase):
    machine, now_s = LockMachine(LockRules()), 0.0
    while now_s < 3:
        is_high = now_s > 1 and (now_s * mains_hz + phase) % 1 < 0.5
        readings = AT_REST._replace(exit_pressed=is_high, emergency=is_high)
        assert not machine.step(readings, now_s).release
        now_s += BUSY_PERIOD_S if machine.is_settling else IDLE_PERIOD_S
