from datetime import timedelta

import pytest

from shadegate.clock import Clock
from shadegate_host.site.broker import Broker
from shadegate_host.site.service import Site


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
    result = host("command", "lockdown", "--all", "--site", site, "--wait", 3)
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
