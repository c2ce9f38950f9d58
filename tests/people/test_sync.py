"""The host's commands, Mosquitto, and doors' real logic and disks."""

import shutil
from contextlib import ExitStack

import pytest

from shadegate_host.site.service import Site
from support.bench import TurnedClock
from support.broker import Subscriber, eventually
from support.rosters import TESTER, add_people
from support.running_door import toml
from support.small_door import fill_journal
from support.synced import SyncedDoor, holder, site_with_doors


@pytest.fixture
def site(tmp_path, mosquitto):
    return site_with_doors(tmp_path / "site", mosquitto.port, ["front", "back"])


@pytest.fixture
def front(tmp_path, site):
    return SyncedDoor(tmp_path, "front", site)


@pytest.fixture
def back(tmp_path, site):
    return SyncedDoor(tmp_path, "back", site)


@pytest.fixture
def at(host, site):
    return lambda *words, folder=site.folder: host(*words, "--site", folder)


@pytest.fixture
def both(front, back, at):
    with ExitStack() as stack:
        stack.enter_context(front.running())
        stack.enter_context(back.running())
        assert at("sync").status == 0
        yield stack


def set_rules(site, text):
    (site.folder / "rules.toml").write_text(f'time_zone = "UTC"\n{text}')


def reasons(result):
    return {line["door"]: line["reason"] for line in result.lines}


def test_sync_fails_until_the_offline_door_has_caught_up(front, back, at):
    with front.running():
        assert front.card(1) == "unknown_card"
        result = at("sync")
        assert (result.status, reasons(result)) == (1, {"front": None, "back": "offline"})
        assert "1 applied, 1 pending" in result.said
        assert front.card(1) == "granted"
    with back.running():
        eventually(lambda: back.door.stored_revision)
        assert back.card(1) == "granted"
    assert "2 applied, 0 pending" in at("sync").said


def test_one_message_serves_two_hundred_doors(both, front, at, site, mosquitto):
    """The other 198 are stood in for by their retained messages."""
    others = [f"door{number}" for number in range(198)]
    inventory = {f"doors.{door}": {"host": door} for door in ["front", "back", *others]}
    (site.folder / "doors.toml").write_text(toml(inventory))
    with Subscriber(mosquitto.port, "nothing") as client:
        for door in others[1:]:
            state = front.door.outbox.state.model_copy(update={"door": door})
            client.publish(f"shadegate/{door}/state", state.model_dump_json(), retain=True)
    result = at("sync")
    assert (result.status, reasons(result)["door0"]) == (1, "offline")
    assert "199 applied, 1 pending" in result.said
    with SyncedDoor(site.folder.parent, "door0", site).running() as last:
        eventually(lambda: last.door.stored_revision)
        assert (last.card(1), at("sync").status) == ("granted", 0)


def test_a_revocation_reaches_one_door_now_and_says_that_the_other_lacks_it(both, front, back, at):
    both.close()
    with front.running():
        result = at("people", "revoke", "p1")
        assert (result.status, front.card(1), front.card(2)) == (1, "revoked", "granted")
        assert "PENDING DOORS STILL DECIDE AS BEFORE" in result.said
    with back.running():
        eventually(lambda: back.door.roster.by_id["p1"].revoked)
        assert back.card(1) == "revoked"


def test_sync_mends_a_connected_door_that_has_lost_its_roster(both, front, at):
    (front.state_folder / "roster.json").unlink()
    eventually(lambda: not front.door.stored_revision)
    front.heard.expect("state", people=0, seq=front.door.seq)
    assert at("sync").status == 0
    assert front.card(1) == "granted"


def test_a_revocation_is_kept_without_a_broker_or_valid_rules(site, at, mosquitto):
    set_rules(site, "[groups")
    mosquitto.stop()
    result = at("people", "revoke", "p1")
    assert (result.status, site.roster().by_id["p1"].revoked) == (1, True)
    assert "NO DOOR IS KNOWN TO HAVE IT" in result.said


def test_an_erased_person_is_in_no_file_and_nobody_is_readable_on_the_broker(both, front, at, site):
    person = site.roster().by_id["p1"]
    traces = [person.name.encode(), next(iter(person.templates.values()))[0].encode()]
    (leftover := front.state_folder / ".staged-cut-off").mkdir()
    shutil.copy(front.state_folder / "roster.json", leftover)
    assert front.card(1) == "granted"
    assert at("people", "erase", "p1").status == 0
    assert front.card(1) == "unknown_card"
    files = [*front.state_folder.rglob("*"), *site.folder.rglob("*")]
    assert not any(trace in file.read_bytes() for file in files for trace in traces)
    assert b"Holder" not in (front.state_folder / "roster.sealed").read_bytes()
    assert not any(file.stat().st_mode & 0o077 for file in front.state_folder.iterdir())


def test_edited_rules_reach_the_doors(both, front, back, at, site):
    set_rules(site, '[groups]\nstaff = ["front", "frnt"]\n')
    result = at("people", "set", "p1", "groups=Staff")
    assert (result.status, "apply with this: groups.staff" in result.said) == (0, True)
    assert (front.card(1), back.card(1), front.card(2)) == ("granted", "wrong_door", "wrong_door")
    said = at("sync").said
    assert "not in doors.toml: frnt" in said
    assert "admit nobody: back" in said


def test_a_door_stops_trusting_an_old_roster_until_the_next_sync(tmp_path, site, at):
    set_rules(site, "max_age_hours = 24\n")
    clock = TurnedClock()
    with SyncedDoor(tmp_path, "front", site, clock).running() as front:
        at("sync")
        first = front.door.roster
        clock.wall = first.issued
        clock.advance(23 * 3600)
        assert front.card(1) == "granted"
        clock.advance(2 * 3600)
        assert front.card(1) == "roster_expired"
        front.heard.expect("alarm", alarm="roster_expired", active=True)
        assert reasons(at("sync"))["front"] is None
        assert front.door.roster.issued > first.issued
        assert front.door.roster.revision == first.revision
        clock.trusted = False
        assert front.card(1) == "time_untrusted"


def test_a_door_that_is_left_out_of_the_inventory_is_named_and_cannot_read(both, back, at, site):
    (site.folder / "doors.toml").write_text('[doors.front]\nhost = "front.invalid"\n')
    result = at("people", "revoke", "p1")
    assert (result.status, reasons(result)) == (1, {"front": None, "back": "unlisted"})
    back.heard.expect("state", roster_refusal="not_addressed")


def test_a_roster_that_the_acl_drops_is_not_called_published(mosquitto, at, tmp_path):
    (acl := tmp_path / "acl").write_text("topic read shadegate/#\n")
    mosquitto.restart("allow_anonymous true", f"acl_file {acl}")
    assert reasons(at("sync", "--wait", 1))["front"] == "not_published"


@pytest.fixture
def restored(both, at, site, tmp_path):
    """A backup, after which the doors learnt of a revocation, an erasure, a newcomer and a rule."""
    folder = shutil.copytree(site.folder, tmp_path / "restored")
    set_rules(site, "holidays = [2030-12-25]\n")
    add_people(site, [holder(4)])
    site.apply_rules_file(TESTER)
    site.revoke(["p1"], TESTER)
    assert at("people", "erase", "p2").status == 0
    return Site(folder)


def overtake(site):
    """Changes of its own, until its version is past the doors'."""
    for number in range(10, 20):
        add_people(site, [holder(number)])


@pytest.mark.parametrize("broker_forgets", [False, True])
@pytest.mark.parametrize("changed_since", [False, True])
def test_a_restored_site_takes_in_what_it_missed(
    restored, both, front, back, at, mosquitto, broker_forgets, changed_since
):
    if broker_forgets:
        with Subscriber(mosquitto.port, "nothing") as client:
            client.publish("shadegate/all/roster", b"", retain=True)
    if changed_since:
        overtake(restored)
    result = at("sync", folder=restored.folder)
    assert result.status == 0
    assert "1 people are added, 1 are revoked and 1 are erased" in result.said
    seen = [front.card(number) for number in (1, 2, 3, 4)]
    assert seen == ["revoked", "unknown_card", "granted", "granted"]
    assert (back.card(10) == "granted") == changed_since
    assert "p2" not in restored.roster().by_id
    assert at("sync", folder=restored.folder).status == 0
    assert len(front.door.roster.holidays) == 1


def test_a_door_that_was_away_refuses_the_restored_roster_and_is_heard_later(
    restored, both, front, at, mosquitto
):
    both.close()
    mosquitto.restart()
    overtake(restored)
    assert at("sync", folder=restored.folder).status == 1
    with front.running():
        front.heard.expect("state", roster_refusal="diverged")
        assert front.card(1) == "revoked"
        assert reasons(at("sync", folder=restored.folder))["front"] is None
        assert (front.card(1), front.card(10)) == ("revoked", "granted")


def test_changes_that_cannot_be_fetched_are_given_up_only_on_request(
    restored, both, front, at, mosquitto, monkeypatch
):
    monkeypatch.setattr("shadegate_host.site.sync.COPY_PATIENCE_S", 0.1)  # no copy will come
    both.close()
    mosquitto.restart()
    (front.state_folder / "roster.sealed").unlink()
    with front.running():
        assert reasons(at("sync", "--wait", 1, folder=restored.folder))["front"] == "diverged"
        assert front.card(1) == "revoked"
        assert reasons(at("sync", "--overrule", "front", folder=restored.folder))["front"] is None
        assert front.card(1) == "granted"


def test_a_damaged_page_of_the_journal_keeps_no_revocation_from_the_door(front, at):
    fill_journal(path := front.state_folder / "journal.sqlite3", "front", 200)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2 // 4096 * 4096)
        file.write(bytes(4096))
    with front.running():
        at("people", "revoke", "p1")
        assert front.door.stored_revision
        assert (front.card(1), front.card(2)) == ("revoked", "granted")
        assert front.heard.on("availability") == ["online"]
        front.heard.expect("audit", reason="revoked")


def test_a_roster_that_fills_the_socket_hides_no_door(site, front, at):
    add_people(site, map(holder, range(4, 10_001)))
    with front.running():
        for _ in range(2):  # the second finds the roster on the broker, ahead of the doors' states
            assert at("sync", "--wait=60").lines[0]["applied"]
