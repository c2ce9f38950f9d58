"""Reports and door states that the week does not meet. The events are put in the archive."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from support.broker import eventually
from support.server import Api

ZONE = "Pacific/Auckland"


@pytest.fixture(scope="module")
def api(doorless):
    admin = doorless.admin
    admin.call("PATCH", "rules", {"time_zone": ZONE})
    admin.call("POST", "people", {"id": "1", "name": "Ada", "cards": ["1"]})
    (doorless.site.folder / "doors.toml").write_text('[doors.front]\nhost = "front.invalid"\n')
    return admin


def decide(doorless, time=None, **details):
    with open_archive(doorless.site.folder / ARCHIVE_NAME) as archive:
        archive.note("front", "decision", time, **{"granted": False, "method": "face"} | details)


def test_a_day_is_the_sites_own(api, doorless):
    pseudonym = api.read("people/1")["pseudonym"]
    decide(doorless, datetime(2026, 6, 30, 12, 30, tzinfo=UTC), granted=True, pseudonym=pseudonym)
    assert api.read("reports/came-in", day="2026-06-30")["total"] == 0
    (ada,) = api.read("reports/came-in", day="1 July 2026")["people"]
    assert (ada["name"], ada["first"]) == ("Ada", "2026-07-01T00:30:00+12:00")
    assert len(api.told(since="2026-07-01", until="2026-07-01")) == 1


def test_a_near_miss_and_a_card_left_to_a_panel_are_not_entries(api, doorless):
    pseudonym, now = api.read("people/1")["pseudonym"], datetime.now(UTC)
    for days in (0, 1, 40):
        decide(doorless, now - timedelta(days), reason="unknown_person", near_miss_of=pseudonym)
    decide(doorless, reason="left_to_panel", pseudonym=pseudonym)
    (ada,) = api.read("reports/new-photos")["near_misses"]
    assert (ada["name"], ada["times"]) == ("Ada", 2)
    assert api.read("reports/came-in")["total"] == 0
    sent, near = api.read("events", person="1", limit=2)["events"]
    assert "cannot tell whether the door opens" in sent["why"]
    assert (near["name"], near["near_miss_name"]) == (None, "Ada")
    assert len(api.told(kind="refused")) == 3


def test_a_door_that_was_never_heard_is_not_shown_as_well(api):
    door = api.read("doors/front")
    assert (door["summary"], door["roster"], door["needs_attention"]) == (
        "Not heard",
        "behind",
        True,
    )
    assert api.delete("doors/front").status_code == 409


def test_the_first_group_can_take_everyone_and_the_last_goes_only_if_asked(api):
    api.call("PUT", "groups/all", {"doors": ["front"]})
    assert api.read("people/1/explanation", door="front")["reason"] == "wrong_door"
    assert api.call("POST", "groups/all/everyone")["changes"][0]["gains"]
    assert api.read("people/1/explanation", door="front")["granted"]
    api.call("PATCH", "people/1", {"groups": []})
    assert "every door" in api.delete("groups/all").text
    api.call("DELETE", "groups/all?open_every_door=true")


def test_an_edited_archive_is_reported_until_it_is_acknowledged(api, doorless):
    def verified():
        api.call("POST", "audit/verify")
        eventually(lambda: not api.read("audit")["verifying"], every_s=0.1)
        return api.read("audit")["faults"]

    assert verified() == []
    with closing(sqlite3.connect(doorless.site.folder / ARCHIVE_NAME, 30)) as archive, archive:
        archive.execute("DELETE FROM records WHERE kind = 'admitted'")
    faults = verified()
    assert faults
    for fault in faults:
        api.call("POST", f"audit/faults/{fault['id']}/acknowledge")
    assert (verified(), api.read("status")["audit_faults"]) == ([], 0)


@pytest.mark.parametrize(
    "odd", ["", "\0", "9" * 30, "0001-01-01", "9999-12-31", "é" * 300, "' OR 1"]
)
def test_an_odd_value_is_refused_and_breaks_nothing(api, doorless, odd):
    for path, methods in Api(doorless.url).read("openapi.json")["paths"].items():
        for parameter in methods.get("get", {}).get("parameters", ()):
            asked = {"door": "front"} | {parameter["name"]: odd}
            if parameter["name"] != "after":
                assert (
                    api.get(path[5:].format(person=1, door="front"), params=asked).status_code < 500
                )
    for key in ("name", "consent", "schedule", "valid_from", "valid_until"):
        assert api.patch("people/1", json={key: odd}).status_code < 500
        assert api.get("people/1/explanation?door=front").is_success
    assert api.patch("rules", json={"time_zone": odd}).is_client_error
