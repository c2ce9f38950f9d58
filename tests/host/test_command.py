import shutil
from datetime import UTC, datetime, timedelta

import pytest

from shadegate.clock import Clock
from shadegate_host.site.broker import Broker
from shadegate_host.site.service import Site
from support.broker import eventually
from support.synced import SyncedDoor, site_with_doors


class FastClock(Clock):
    def now(self):
        now = super().now()
        return now._replace(wall=now.wall + timedelta(hours=1))


def outcomes(result):
    return {line["door"]: line["reason"] for line in result.lines}


def test_a_site_is_locked_down_and_opened_again(host, site, open_door):
    front, back = open_door("front"), open_door("back")
    result = host("command", "lockdown", "--all", "--site", site)
    assert (result.status, outcomes(result)) == (0, {"front": None, "back": None})
    refused = host("command", "unlock", "--door", "front", "--site", site)
    assert (refused.status, outcomes(refused)) == (1, {"front": "lockdown"})
    assert host("command", "end-lockdown", "--door", "front", "--site", site).status == 0
    assert (front.lockdown, back.lockdown) == (False, True)
    assert host("command", "unlock", "--door", "front", "--site", site).status == 0
    assert (front.lock.grant.call_count, back.lock.grant.call_count) == (1, 0)


def test_a_door_that_the_broker_has_forgotten_is_not_counted_as_done(host, site, open_door):
    open_door()
    (site / "doors.toml").write_text('[doors.attic]\nhost = "pi@attic"\n')
    result = host("command", "lockdown", "--all", "--site", site, "--wait", 2)
    assert (result.status, outcomes(result)) == (1, {"front": None, "attic": "no_answer"})


def test_a_broken_inventory_does_not_hold_up_a_lockdown(host, site, open_door):
    front = open_door()
    (site / "doors.toml").write_text("[doors")
    assert "doors.toml" in host("command", "lockdown", "--all", "--site", site).said
    assert front.lockdown


def test_only_the_sites_key_opens_a_door(host, site, broker, open_door, tmp_path):
    front, unlock = open_door(), ("command", "unlock", "--door", "front")
    assert "give --site" in host(*unlock, "--broker", f"127.0.0.1:{broker.port}").said
    (other := Site.open_or_create(tmp_path / "other")).signing_key()
    other.key_file.replace(site / "site.key")
    assert outcomes(host(*unlock, "--site", site)) == {"front": "unauthorised"}
    front.lock.grant.assert_not_called()


def test_a_lost_key_is_not_replaced_and_holds_up_no_lockdown(host, site, open_door):
    front = open_door()
    (site / "doors.toml").write_text('[doors.front]\nhost = "front.invalid"\n')
    (site / "site.key").unlink()
    for words in ["sync"], ["command", "unlock", "--all"]:
        result = host(*words, "--site", site)
        assert (result.status, "site.key is missing" in result.said) == (2, True)
    assert host("command", "lockdown", "--all", "--site", site).status == 0
    assert front.lockdown
    assert not (site / "site.key").exists()


def test_a_wrong_clock_stops_an_unlock_but_not_a_lockdown(host, site, open_door):
    front = open_door(clock=FastClock("system"))
    assert outcomes(host("command", "unlock", "--all", "--site", site)) == {"front": "stale"}
    assert host("command", "lockdown", "--all", "--site", site).status == 0
    assert front.lockdown


def test_a_command_needs_doors(host, site):
    assert host("command", "lockdown", "--site", site).status == 2
    assert host("command", "lockdown", "--all", "--site", site).status == 1


def test_a_command_makes_no_key(host, site, open_door, tmp_path):
    open_door()
    (bare := tmp_path / "bare").mkdir()
    (bare / "site.toml").write_bytes((site / "site.toml").read_bytes())
    assert "site.key is missing" in host("command", "unlock", "--all", "--site", bare).said
    assert host("command", "lock", "--all", "--site", bare).status == 0
    assert not (bare / "site.key").exists()


def test_a_door_of_the_first_release_is_told_again_without_the_sender(
    host, site, open_door, building, monkeypatch
):
    def first_release(self, door, topic, payload, publish=Broker.publish):
        publish(self, door, topic, payload.replace('"by":', '"unknown_key":'))

    open_door()
    monkeypatch.setattr(Broker, "publish", first_release)
    assert host("command", "unlock", "--door", "front", "--site", site).status == 0
    building.expect("reply", reason="malformed")


@pytest.mark.parametrize(
    "words",
    [["hold-open"], ["lock", "--for=5m"], *(["hold-open", f"--for={x}"] for x in ("5", "25h"))],
)
def test_holding_open_needs_a_clear_time(host, site, words):
    result = host("command", *words, "--door", "front", "--site", site)
    assert result.status == 2 and "--for" in result.said


def test_a_door_is_held_open_and_the_audit_says_by_whom(host, site, open_door, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "zoë")
    front, where = open_door(), ("--door", "front", "--site", site)
    assert host("command", "hold-open", "--for", "1h 30min", *where).status == 0
    left = front.outbox.state.held_open_until - datetime.now(UTC)
    assert timedelta(minutes=89) < left <= timedelta(minutes=90)
    assert host("command", "lock", *where).status == 0
    assert front.outbox.state.held_open_until is None
    assert "(hold open) for 90 minutes by zoë\n" in host("audit", *where, "--format=text").out


def test_a_lockdown_and_its_end_reach_a_door_that_was_offline(host, broker, tmp_path):
    site = site_with_doors(tmp_path / "site", broker.port, ["front", "back"])
    front, back = (SyncedDoor(tmp_path, name, site) for name in ("front", "back"))
    everywhere = "--all", "--site", site.folder, "--wait", 2
    with front.running():
        result = host("command", "lockdown", *everywhere)
        assert (result.status, outcomes(result)) == (1, {"front": None, "back": "no_answer"})
        with back.running():
            eventually(lambda: back.door.lockdown)
            assert front.card(1) == back.card(1) == "lockdown"
        result = host("command", "end-lockdown", *everywhere)
        assert (result.status, front.card(1), site.lockdown()) == (1, "granted", None)
    with back.running():
        eventually(lambda: not back.door.lockdown)
        assert back.card(1) == "granted"


def test_a_lockdown_from_another_copy_of_the_site_is_ended_too(host, broker, tmp_path):
    site = site_with_doors(tmp_path / "site", broker.port, ["front"])
    other = shutil.copytree(site.folder, tmp_path / "other")
    with SyncedDoor(tmp_path, "front", site).running() as front:
        assert host("command", "lockdown", "--all", "--site", other).status == 0
        assert host("command", "end-lockdown", "--all", "--site", site.folder).status == 0
        assert (site.lockdown(), front.door.roster.lockdown) == (None, None)
        assert host("status", "--site", site.folder).status == 0
