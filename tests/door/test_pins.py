"""The running daemon, seen at its pins."""

import os
import signal
import statistics
import subprocess
import sys
from contextlib import ExitStack

import pytest

from shadegate.store.records import chain_faults
from support.broker import eventually
from support.running_door import (
    BUZZER,
    CONTACT,
    EMERGENCY,
    EXIT,
    GREEN,
    PULSE_S,
    RED,
    RELAY,
    TAMPER,
    pause,
)


def press_exit(door):
    door.set_switch(EXIT, False)
    pause(0.2)
    door.set_switch(EXIT, True)


def lateness_s(door):
    """The median, since the test's own machine may pause. `make soak` holds it to 50 ms."""
    pulses_s = [door.await_pulse(lambda: press_exit(door)) for _ in range(3)]
    return statistics.median(abs(pulse_s - PULSE_S) for pulse_s in pulses_s)


@pytest.mark.parametrize("active_high", [True, False])
def test_starting_and_restarting_moves_nothing_and_a_card_gives_one_pulse(door, active_high):
    locked = not active_high
    door.configure("lock", active_high=active_high)
    door.pi.board.drive(RELAY, locked)  # the board's own resistor
    moves_before = len(door.relay)
    door.set_switch(EXIT, True)  # jammed since before the start
    for _ in range(2):
        door.start()
        pause()
        assert door.stop() == 0
    door.start()
    assert len(door.relay) == moves_before
    assert not door.records(event="exit_button")
    door.await_pulse(lambda: door.show_card("bo"))
    assert [change.level for change in door.relay[moves_before:]] == [active_high, locked]


def test_the_visitor_sees_and_hears_the_verdict(door):
    door.start()
    door.show_card("bo")
    eventually(lambda: len(door.pi.board.history(GREEN)) == 2)
    assert not door.pi.board.history(RED)
    door.show_card("stranger")
    eventually(lambda: len(door.pi.board.history(RED)) == 2)
    assert door.pi.board.history(BUZZER)[-1].level == 0
    assert len(door.relay) == 2


def test_the_door_relocks_as_it_closes_and_the_journal_tells_the_story(door):
    door.configure("lock", pulse_s=30)
    door.start()
    door.show_card("bo")
    door.await_record(event="unlocked")
    door.set_switch(CONTACT, True)
    door.await_record(event="door_opened")
    door.set_switch(CONTACT, False)
    door.await_record(event="locked")
    story = [record["event"] for record in door.records()][-5:]
    assert story == ["decision", "unlocked", "door_opened", "door_closed", "locked"]
    assert door.relay[1].time_s - door.relay[0].time_s < 29


def test_alarms_are_raised_and_cleared_by_the_switches(door):
    door.configure("lock", held_open_s=0.2)
    door.start()
    door.await_record(event="door_closed")
    for closed in (True, False):
        door.set_switch(CONTACT, closed)
        door.set_switch(TAMPER, closed)
        for alarm in ("forced", "held_open", "tamper"):
            door.await_record(alarm=alarm, active=closed)
    assert not door.relay


def test_an_alarm_outlasts_a_restart_and_clears_only_when_its_cause_has_gone(door):
    door.set_switch(TAMPER, True)
    door.start()
    door.await_record(alarm="tamper")
    door.kill()
    door.start()
    eventually(lambda: len(door.records(event="door_closed")) == 2)
    assert [record["active"] for record in door.records(alarm="tamper")] == [True]
    door.kill()
    door.set_switch(TAMPER, False)
    door.start()
    door.await_record(alarm="tamper", active=False)


def test_exit_emergency_release_and_relock_need_nothing_from_a_frozen_daemon(door):
    """A held GIL, or a disk, camera or network that hangs, can at worst freeze the daemon."""
    door.start()
    door.process.send_signal(signal.SIGSTOP)
    assert lateness_s(door) < PULSE_S / 2
    door.set_switch(EMERGENCY, True)
    eventually(lambda: door.pi.board.level(RELAY))
    pause(2 * PULSE_S)
    assert door.pi.board.level(RELAY)
    door.set_switch(EMERGENCY, False)
    eventually(lambda: not door.pi.board.level(RELAY))
    door.process.send_signal(signal.SIGCONT)
    door.await_record(alarm="emergency_release", active=False)
    assert len({record["time"][:21] for record in door.records(event="exit_button")}) == 3


def test_the_relock_is_on_time_while_every_core_is_busy_and_the_clock_jumps(door):
    door.start()
    with ExitStack() as hogs:
        for _ in range(os.cpu_count()):
            hog = hogs.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            hogs.callback(hog.kill)
        door.set_clock(-86_400)
        assert lateness_s(door) < PULSE_S / 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_daemon_that_ends_while_unlocked_leaves_the_door_locked(door, how):
    door.configure("lock", pulse_s=30)
    door.start()
    door.show_card("bo")
    door.await_record(event="unlocked")
    door.process.send_signal(how)
    eventually(lambda: not door.pi.board.level(RELAY), patience_s=20)
    assert door.wait() == (0 if how == signal.SIGTERM else -how)
    assert bool(door.records(event="stopped")) == (how == signal.SIGTERM)


@pytest.mark.parametrize("key", [signal.SIGTSTP, signal.SIGQUIT])
def test_a_terminals_key_that_reaches_both_processes_locks_the_door(door, key):
    door.configure("lock", pulse_s=30)
    door.start()
    door.show_card("bo")
    door.await_record(event="unlocked")
    os.killpg(door.process.pid, key)
    assert door.wait() == 0
    assert not door.pi.board.level(RELAY) and "Traceback" not in door.log


def test_the_daemon_locks_the_door_and_ends_if_the_locks_loop_is_killed(door):
    door.configure("lock", pulse_s=30)
    door.start()
    door.show_card("bo")
    door.await_record(event="unlocked")
    child = subprocess.check_output(["pgrep", "-P", str(door.process.pid)])
    os.kill(int(child), signal.SIGKILL)
    assert door.wait() != 0
    assert not door.pi.board.level(RELAY)
    assert "the lock's loop has ended" in door.log


@pytest.mark.parametrize("active_high", [True, False])
def test_the_stop_hook_makes_the_pins_safe_after_kill_9(door, active_high):
    door.pi.change(strict_gpiod=False)
    door.configure("lock", pulse_s=30, active_high=active_high)
    door.start()
    door.show_card("bo")
    door.await_record(event="unlocked")
    door.kill()
    lit = [*door.pi.conditions.ring_pins, BUZZER, GREEN, RED]
    for pin in lit:
        door.pi.board.write(pin, 1)
    assert door.pi.board.level(RELAY) == active_high
    # The restart may be for an edit that went wrong.
    door.config_file.write_text(door.config_file.read_text() + "[mqtt]\nhots = 1\n")
    assert door.run_stop_hook().returncode == 0
    assert door.pi.board.level(RELAY) == (not active_high)
    assert door.pi.board.is_output(RELAY)
    assert not any(map(door.pi.board.level, lit))


@pytest.mark.parametrize(
    ("tables", "level_before"),
    [
        ("[locks]\nactive_high = false", 1),
        ("# [lock]\nactive_high = false", 1),
        ("[lock]\nactive_high = false\n[feedback]\nbuzzer_pin = 17", 0),
        ("[lock]\nactive_high = false\n[ring]\ntop_left_pin = 17", 0),
        ("[lock]\nactive_high = false\n[ring]\nglow = 9", 0),
    ],
)
def test_no_bad_edit_makes_the_stop_hook_release_an_active_low_lock(door, tables, level_before):
    """The daemon refuses such a file, and systemd then runs the hook with it."""
    door.config_file.write_text(f'[door]\nname = "front"\n{tables}\n')
    door.pi.board.write(RELAY, level_before)
    assert door.run_stop_hook().returncode == 2
    assert door.pi.board.level(RELAY) == 1


def test_the_stop_hook_goes_on_past_a_pin_that_is_busy(door):
    door.config_file.write_text("")
    door.pi.board.write(22, 1)
    with door.pi.board.claim(RELAY):
        result = door.run_stop_hook()
    assert result.returncode == 2
    assert "GPIO17" in result.stderr
    assert not door.pi.board.level(22)


def test_a_full_disk_denies_and_alarms_while_the_exit_works_and_nothing_is_lost(door):
    door.start()
    door.await_record(event="door_closed")
    door.set_disk_full(True)
    door.show_card("bo")
    eventually(lambda: "card: journal_failed" in door.log)
    assert not door.relay
    door.await_pulse(lambda: press_exit(door))
    door.set_disk_full(False)
    door.await_record(alarm="journal_failed", active=False)
    assert door.records(reason="journal_failed")
    assert door.records(event="exit_button")
    assert not door.records(granted=True)
    door.await_pulse(lambda: door.show_card("bo"))
    assert not list(chain_faults(door.records()))


def test_a_reader_that_is_unplugged_is_taken_up_again(door):
    door.start()
    door.pi.card_reader.unplug()
    eventually(lambda: "check its cable" in door.log)
    door.pi.card_reader.plug_in()
    eventually(lambda: door.pi.card_reader.is_open)
    door.await_pulse(lambda: door.show_card("bo"))


def test_a_busy_pin_is_one_message(door):
    with door.pi.board.claim(EXIT):
        door.launch()
        assert door.wait() == 2
    assert door.log.startswith("shadegate: GPIO18 cannot be claimed")
    assert door.log.count("\n") == 1
    assert not door.relay
