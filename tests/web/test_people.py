"""People, rules and imports through the API. The site has no doors."""

import io
from datetime import date, timedelta

import pytest

from shadegate_host.photos.files import MAX_PHOTO_BYTES
from shadegate_host.site.tables.sheets import MAX_TABLE_BYTES
from shadegate_host.web.console.pictures import jpeg
from shadegate_host.web.server.uploaded_photos import UploadedPhotos
from support.portraits import admiral, astronaut
from support.server import PASSWORD, Api

CONSENT = "2026-01-05"
HEADER = "id,name,photo,consent,cards,entry"


@pytest.fixture(scope="module")
def api(doorless, model_folder):
    for group, for_visitors in {"staff": False, "guests, a/b": True}.items():
        body = {"doors": [], "for_visitors": for_visitors}
        doorless.admin.call("PUT", f"groups/{group}", body)
    return doorless.admin


@pytest.fixture(scope="module")
def reception(doorless, api):
    token = api.call("POST", "tokens", {"name": "desk", "role": "reception"})["token"]
    return Api(doorless.url, token)


def add(api, person_id, **fields):
    body = {"id": person_id, "name": f"Person {person_id}", "cards": [person_id]} | fields
    return api.call("POST", "people", body)["person"]


def refusal(answer):
    return answer.status_code, answer.json()["reason"]


def preview(api, *rows, photos=(), **options):
    table = "table", ("staff.csv", "\n".join([HEADER, *rows]).encode())
    files = [table, *(("photos", photo) for photo in photos)]
    return api.call("POST", "imports", files=files, data=options)


def test_a_face_needs_a_usable_photo_and_consent_and_goes_with_it(api):
    wall = jpeg(astronaut()[300:])
    assert refusal(api.post("captures/photo", content=wall)) == (400, "no_face")
    assert refusal(api.post("captures/photo", content=b"text")) == (400, "unreadable_photo")
    capture = api.call("POST", "captures/photo", content=jpeg(astronaut()))["capture"]
    body = {"id": "a/1", "name": "Astronaut", "captures": [capture]}
    assert refusal(api.post("people", json=body)) == (400, "no_consent")
    saved = api.call("POST", "people", body | {"consent": CONSENT})
    assert saved["notes"] == ["Astronaut is in no group, so no door will admit them."]
    assert api.post("people", json=body | {"id": "2", "consent": CONSENT}).status_code == 404
    key = saved["person"]["pseudonym"]
    other = api.call("POST", "captures/photo", content=jpeg(admiral()))["capture"]
    swapped = api.patch(f"people/{key}", json={"captures": [other]})
    assert (*refusal(swapped), "`people set" in swapped.text) == (400, "face_differs", False)
    assert api.call("PATCH", f"people/{key}", {"consent": None})["person"]["faces"] == 0


def test_uploads_have_the_limits_of_enrol(api):
    paths = api.read("openapi.json")["paths"]
    assert paths["/api/captures/photo"]["post"]["x-max-bytes"] == MAX_PHOTO_BYTES
    large = {"table": ("staff.csv", b" " * (MAX_TABLE_BYTES + 1))}
    assert api.post("imports", files=large).status_code == 413
    assert "no column called" in api.post("imports", files={"table": ("x.csv", b"a,b")}).text


def test_a_card_is_never_shown_and_one_is_cancelled_alone(api, doorless):
    add(api, "700123")
    person = api.call("POST", "people/700123/cards", {"card": "12:34567"})["person"]
    assert [card["ending"] for card in person["cards"]] == ["...123", "...567"]
    assert "34567" not in api.get("people/700123/export").text
    assert api.post("people/700123/cards", json={"card": "lost"}).status_code == 400
    api.call("DELETE", f"people/700123/cards/{person['cards'][0]['id']}")
    assert doorless.site.person("700123").cards == ("12:34567",)


def test_only_what_is_given_changes_and_a_slip_changes_nothing(api):
    add(api, "31", groups=["guests, a/b"], valid_until="2040-01-31 17:30")
    for slip in (
        {"valid_untill": None},
        {"valid_until": "1/2/2040"},
        {"groups": ["x"]},
        {"name": None},
    ):
        assert api.patch("people/31", json=slip).is_client_error
    surrogate = api.patch(
        "people/31", content=rb'{"name": "\ud800"}', headers={"content-type": "application/json"}
    )
    assert surrogate.is_client_error
    person = api.call("PATCH", "people/31", {"name": "Person Renamed"})["person"]
    assert (person["groups"], person["valid_until"][:16]) == (["guests, a/b"], "2040-01-31T17:30")
    assert api.post("people/Person Renamed/revoke").status_code == 404
    assert api.post("people/Person Renamed/reinstate").status_code == 404


def test_erasure_leaves_no_name_and_can_be_lifted(api, doorless):
    add(api, "41", name="Zebedee Unusual")
    assert api.read("people/41/export")["history"]["entries"][0]["actor"] == "ada"
    api.call("DELETE", "people/41")
    files = doorless.site.folder.glob("*.sqlite3*")
    assert not any(b"Zebedee" in file.read_bytes() for file in files)
    assert (
        refusal(api.post("people", json={"id": "41", "name": "Z", "cards": ["41"]}))[1] == "erased"
    )
    api.call("POST", "people/41/reinstate")
    add(api, "41")


def test_reception_gives_only_short_passes_for_visitors_groups(api, reception):
    soon, late = (str(date.today() + timedelta(days)) for days in (2, 20))  # noqa: DTZ011
    body = {"name": "Guest", "cards": ["51"], "valid_until": soon, "groups": ["guests, a/b"]}
    for beyond in ({"valid_until": late}, {"valid_until": "never"}, {"groups": ["staff"]}):
        assert reception.post("visitors", json=body | beyond).status_code == 403
    guest = reception.call("POST", "visitors", body)["person"]["id"]
    assert reception.read("visitors")["total"] == 1
    reception.call("POST", f"people/{guest}/revoke")
    assert [reception.read("visitors", ended=x)["total"] for x in (False, True)] == [0, 1]
    assert reception.post(f"people/{add(api, '52')['id']}/revoke").status_code == 403
    entry = api.read("history", person=guest)["entries"][0]
    assert (entry["actor"], entry["source"]) == ("ada", "API token desk")


def test_reception_cannot_learn_whose_card_a_number_is(api, reception):
    add(api, "55", name="Chief Executive")
    body = {"name": "Guest", "valid_until": "tomorrow", "groups": ["guests, a/b"]}
    assert reception.post("visitors", json=body | {"cards": ["54", "55"]}).status_code == 403
    answer = reception.post("visitors", json=body | {"cards": ["55"]})
    assert refusal(answer)[1] == "card_taken" and "Chief" not in answer.text
    assert "tried to give a visitor a staff card" in api.told(kind="act")[0]


def test_what_one_account_has_sent_is_no_others(api, doorless):
    api.call("POST", "accounts", {"name": "bo", "role": "manager", "password": PASSWORD})
    other = Api(doorless.url).begin("session", name="bo")
    capture = api.call("POST", "captures/photo", content=jpeg(astronaut()))["capture"]
    body = {"name": "Guest", "valid_until": "tomorrow", "consent": CONSENT, "captures": [capture]}
    assert other.post("visitors", json=body).status_code == 404
    assert (
        other.post(f"imports/{preview(api, '56,Carded,,,56,card')['id']}/apply").status_code == 404
    )


def test_an_import_shows_its_changes_and_then_makes_only_those(api):
    rows = f"61,Admiral,C:\\hr\\Admiral.JPG,{CONSENT},,", "62,Carded,,,62,card"
    shown = preview(api, *rows, photos=[("admiral.jpg", jpeg(admiral()))])
    assert shown["counts"] == {"enrolled": 2}
    assert api.get("people/61").status_code == 404
    assert api.call("POST", f"imports/{shown['id']}/apply")["counts"] == shown["counts"]
    assert api.post(f"imports/{shown['id']}/apply").status_code == 404
    again = preview(api, *rows, "63,Third,,,63,card")
    assert again["counts"] == {"unchanged": 2, "enrolled": 1}
    api.call("POST", "people/62/revoke")
    assert "changed since the preview" in api.post(f"imports/{again['id']}/apply").text
    assert api.read("people/61")["faces"] == 1


def test_a_table_cannot_name_a_file_of_the_servers(api, tmp_path):
    (photo := tmp_path / "secret.jpg").write_bytes(jpeg(astronaut()))
    cells = photo, f"../../..{photo}", tmp_path, "0", "bad.jpg"
    rows = (f"7{n},Name {n},{cell},{CONSENT},," for n, cell in enumerate(cells))
    shown = preview(api, *rows, photos=[("../bad.jpg", b"text")])
    assert [row["reason"] for row in shown["rows"]] == ["no_photo"] * 4 + ["unreadable_photo"]
    assert shown["rows"][-1]["text"].startswith("../bad.jpg is not a picture")


def test_a_photo_is_given_only_to_a_cell_that_names_it_alone(tmp_path):
    names = "hr/ada/1.jpg", "hr/ada/2.jpg", "hr/bo/1.jpg", "cy;1.jpg", "twice.jpg", "twice.jpg"
    photos = UploadedPhotos(tmp_path, ((name, io.BytesIO()) for name in names))
    assert photos.find(["ADA"]) == photos.find(["ada\\1.jpg | 2.jpg"]) == ("0", "1")
    assert photos.find(["cy;1.jpg"]) == ("3",)
    for unclear in ("1.jpg", "twice.jpg", "di/2.jpg", "2.jpg;lost.jpg"):
        assert photos.find([unclear]) is None


def test_rules_in_use_stay_and_reach_their_file(api, doorless):
    nights = {"spans": [{"days": ["fri", "holiday"], "start": "22:00", "end": "05:00"}]}
    api.call("PUT", "schedules/nights", nights)
    api.call("PUT", "groups/staff", {"doors": [], "schedule": "nights"})
    api.call("PUT", "holidays/2040-12-25")
    add(api, "81", groups=["staff"])
    assert "'staff' uses this" in api.delete("schedules/nights").text
    assert "has the group" in api.delete("groups/staff").text
    assert "already" in api.put("groups/STAFF", json={"doors": []}).text
    assert "no door called" in api.put("groups/new", json={"doors": ["frnt"]}).text
    assert "is unknown" in api.patch("rules", json={"time_zone": "../etc"}).text
    assert "2040-12-25" in (doorless.site.folder / "rules.toml").read_text()
    assert api.read("rules")["schedules"]["nights"]["spans"][0]["end"] == "05:00:00"
