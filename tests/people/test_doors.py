"""`status`, `doors retire` and `keys replace`, with Mosquitto and doors' real logic."""

import json
import subprocess
from unittest import mock

import pytest

from shadegate.link.sealing import SealedRoster
from shadegate_host.deploy.mosquitto import STAFF, SiteTls
from shadegate_host.site.broker import connected
from shadegate_host.site.inventory import add_door, remove_door
from shadegate_host.site.service import Site
from support.broker import PATIENCE_S, Subscriber, eventually
from support.host import HOST
from support.rosters import TESTER
from support.secured_site import SiteBroker
from support.synced import SyncedDoor, site_with_doors


@pytest.fixture
def site(tmp_path, mosquitto):
    return site_with_doors(tmp_path / "site", mosquitto.port, ["front", "back"])


@pytest.fixture
def at(host, site):
    return lambda *words: host(*words, "--site", site.folder)


@pytest.fixture
def front(tmp_path, site):
    with SyncedDoor(tmp_path, "front", site).running() as door:
        yield door


@pytest.fixture
def secured(site):
    """Its own Mosquitto, as `certificates` sets it up."""
    broker = SiteBroker(site.folder)
    broker.issue()
    broker.start()
    yield broker
    broker.stop()


def standing(result):
    return {line["door"]: (line["online"], line["up_to_date"]) for line in result.lines}


def retained(site, leaf, door):
    with connected(Site(site.folder).settings.mqtt) as broker:
        return [message.payload for message in broker.retained((leaf, door))]


def test_status_fails_while_a_door_is_away_behind_or_alarmed(front, at, site, tmp_path):
    at("sync")
    assert standing(at("status")) == {"front": (True, True), "back": (False, False)}
    with SyncedDoor(tmp_path, "back", site).running():
        assert at("sync").status == at("status").status == 0
        site.revoke(["p1"], TESTER)
        result = at("status")
        assert (result.status, standing(result)["back"]) == (1, (True, False))
        at("sync")
        front.heard.publish("shadegate/all/roster", b"forged")
        front.heard.expect("state", roster_refusal="forged")
        result = at("status")
        assert (result.status, result.lines[0]["alarms"]) == (1, ["roster_rejected"])


def test_a_dead_door_that_the_broker_remembers_as_online_is_offline(front, at, mosquitto):
    at("sync")
    state = front.heard.latest("state") | {"door": "back"}
    front.heard.publish("shadegate/back/state", json.dumps(state), retain=True)
    front.heard.publish("shadegate/back/availability", "online", retain=True)
    assert standing(at("status", "--wait=2"))["back"][0] is False


def test_a_retired_door_is_locked_down_and_no_longer_waited_for(front, at, site, tmp_path):
    site.set_rules(TESTER, groups={"staff": ["front", "back"]})
    old_key = site.door_key("back")
    assert at("doors", "retire", "bakc").status == 2
    with SyncedDoor(tmp_path, "back", site).running() as back:
        at("sync")
        assert back.card(2) == "wrong_door"
        assert at("doors", "retire", "back").status == 0
        assert back.card(1) == "lockdown"
        assert at("sync").status == at("status").status == 0
    assert at("sync").status == at("status").status == 0
    audit = at("audit", "--person", "p2")
    assert (audit.status, [line["door"] for line in audit.lines]) == (0, ["back"])
    assert site.rules().groups == {"staff": ("front",)}
    add_door(site.folder, "back", "pi@another")
    at("sync")
    (payload,) = retained(site, "roster", "all")
    sealed = SealedRoster.verified(payload, site.signing_key().public_key())
    assert sealed.key_for("back", site.door_key("back"))
    assert not sealed.key_for("back", old_key)


def test_the_generated_acl_lets_a_door_be_retired(secured, at, site):
    tls = SiteTls(site)
    context = (
        Site(site.folder)
        .settings.mqtt.tls.model_copy(
            update={"cert_file": tls.door("back").cert_file, "key_file": tls.door("back").key_file}
        )
        .context()
    )
    identity = tls.door("back").identity
    with Subscriber(secured.port, prepare=lambda client: client.tls_set_context(context)) as door:
        door.publish("shadegate/back/availability", "offline", retain=True)
    assert retained(site, "availability", "back") == [b"offline"]
    assert at("doors", "retire", "back").status == 0
    assert retained(site, "availability", "back") == []
    assert identity not in (site.folder / "broker/acl").read_text()


def test_a_revocation_that_a_door_has_yet_to_fetch_outlasts_the_brokers_power_cut(
    secured, at, site
):
    assert at("people", "revoke", "p1").status == 1
    secured.restart()
    (payload,) = retained(site, "roster", "all")
    sealed = SealedRoster.verified(payload, site.signing_key().public_key())
    assert sealed.open("back", site.door_key("back")).by_id["p1"].revoked


def test_replacing_all_keys_leaves_none_and_says_what_is_still_to_do(secured, at, site):
    at("people", "erase", "p1")
    keys = {path: path.read_bytes() for path in site.folder.rglob("*.key")}
    acl, old = (
        (site.folder / "broker/acl").read_text(),
        Site(site.folder).settings.mqtt.tls.context(),
    )
    result = at("keys", "replace", "all")
    assert (result.status, "THE OLD ONES MAY STILL WORK" in result.said) == (1, True)
    assert len(keys) == len(STAFF) + 7
    assert all(path.read_bytes() != key for path, key in keys.items())
    users = {line for line in acl.splitlines() if line.startswith("user ")}
    assert users.isdisjoint((site.folder / "broker/acl").read_text().splitlines())
    secured.restart()
    with pytest.raises(OSError, match="certificate"):
        Subscriber(
            secured.staff_port, prepare=lambda client: client.tls_set_context(old)
        ).__enter__()
    assert {line["reason"] for line in at("sync").lines} == {"offline"}
    assert "was erased" in at("people", "add", "p1", "name=N", "cards=9").said


def test_replacing_a_doors_key_changes_no_other(secured, at, site):
    before = site.door_keys()
    assert at("keys", "replace", "nobody").status == 2
    assert at("keys", "replace", "back").status == 1
    assert [site.door_keys()[door] == before[door] for door in before] == [True, False]


def test_a_backups_new_keys_are_not_done_while_a_later_door_has_the_old(front, at, site):
    at("sync")
    remove_door(site.folder, "front")
    with mock.patch("shadegate_host.commands.deploy.run", return_value=0):
        result = at("keys", "replace", "site")
    assert (result.status, "add front to doors.toml" in result.said) == (1, True)


def test_no_command_makes_a_key_for_a_site_that_has_lost_its_own(at, site):
    site.key_file.unlink()
    for words in ["sync"], ["command", "unlock", "--door", "front"], ["door-key", "front"]:
        assert (at(*words).status, site.key_file.exists()) == (2, False)


def test_an_import_that_takes_access_away_reaches_the_doors_or_fails(front, at, tmp_path):
    def enrol(end):
        (table := tmp_path / "staff.csv").write_text(
            f"id,name,photo,consent,cards,entry,end date\n9,Nine,,,9,card,{end}"
        )
        return at("enrol", table)

    assert (enrol("").status, front.card(9)) == (0, "unknown_card")
    result = enrol("2020-01-01")
    assert (result.status, front.card(9)) == (1, "expired")
    assert "back is pending" in result.said
    assert [line["outcome"] for line in result.lines] == ["updated"]


def test_a_card_is_enrolled_by_presenting_it(front, at, site):
    at("doors", "retire", "back")
    for who, card in (["p1"], "71"), (["9", "name=Newcomer"], "79"):
        words = [HOST, "enrol-live", *who, "--card", "--door=front", "--yes", "--site", site.folder]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as enrolling:
            eventually(lambda: front.door.outbox.state.enrolling == "card")
            assert front.card(2) == "granted"
            front.door.present(card)
            assert enrolling.wait(PATIENCE_S) == 0
        assert front.card(card) == "granted"
    assert site.person("p1").cards == ("1", "71")
    mistyped = at("enrol-live", "p2", "name=Someone else", "--card", "--door=front", "--yes")
    assert (mistyped.status, "belongs to" in mistyped.said) == (2, True)
