import asyncio
import http.client
import io
import json
import shutil
import struct
import zlib
from contextlib import AsyncExitStack

import httpx2
import numpy as np
import pytest
from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import Request

from shadegate.capture.encoding import srgb_from_linear
from shadegate.liveness.model_folder import SHIPPED_FOLDER
from shadegate_host.web.console import uploads
from shadegate_host.web.console.photo_check import PhotoChecker
from support.console import at_a_laptop
from support.portraits import ASTRONAUT_LANDMARKS, admiral, astronaut, framed_astronaut

ORIENTATION = 0x0112
STORED_TURNED = {3: Image.ROTATE_180, 6: Image.ROTATE_90, 7: Image.TRANSVERSE}


def saved(picture, kind="JPEG", **options):
    content = io.BytesIO()
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    image.save(content, kind, **options)
    return content.getvalue()


def faces_in(client, content, **options):
    answer = client.post("/api/check", content=content, **options)
    assert answer.status_code == 200, answer.text
    return answer.json()["faces"]


def holds(box, points):
    """The box is round the points, and not much larger than a face."""
    corners = np.reshape(box, (2, 2))
    inside = ((corners[0] < points) & (points < corners[1])).all()
    return inside and np.ptp(corners, axis=0).max() < 3.2 * np.ptp(points, axis=0).max()


@pytest.mark.parametrize("kind", ["image/jpeg", "application/x-www-form-urlencoded", "text/plain"])
def test_a_face_gets_a_box_a_label_and_a_score(client, kind):
    (face,) = faces_in(client, saved(astronaut()), headers={"content-type": kind})
    assert holds(face["box"], ASTRONAUT_LANDMARKS)
    assert (face["label"], face["score"]) == ("unsure", 0)  # this console has no model to judge by
    assert "shadegate-host models" in face["advice"]
    assert face["beside"]["label"] in {"live", "spoof"}


@pytest.mark.parametrize(
    ("kind", "mode"), [("HEIF", "RGB"), ("PNG", "RGBA"), ("JPEG", "CMYK"), ("WEBP", "L")]
)
def test_other_formats_give_the_same_box(client, kind, mode):
    (face,) = faces_in(client, saved(Image.fromarray(astronaut()[:300, :400]).convert(mode), kind))
    assert holds(face["box"], ASTRONAUT_LANDMARKS)


@pytest.mark.parametrize("orientation", STORED_TURNED)
def test_a_large_turned_photos_box_is_in_its_upright_pixels(client, orientation):
    size = (3000, 4100) if orientation == 6 else (600, 820)
    frame, landmarks = framed_astronaut(size, size[0] / 9, np.multiply(size, (0.6, 0.3)))
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    stored = Image.fromarray(frame).transpose(STORED_TURNED[orientation])
    (face,) = faces_in(client, saved(stored, exif=exif))
    assert holds(face["box"], landmarks)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_turned_photo_without_a_tag_is_judged_as_upright(client, quarter_turns):
    frame, _ = framed_astronaut((640, 480), 50, (220, 180))
    (upright,) = faces_in(client, saved(frame, "BMP"))
    (turned,) = faces_in(client, saved(np.rot90(frame, quarter_turns), "BMP"))
    assert turned["beside"] == upright["beside"]
    inside = np.zeros(frame.shape[:2], bool)
    inside[slice(*upright["box"][1::2]), slice(*upright["box"][::2])] = True
    rows, columns = np.rot90(inside, quarter_turns).nonzero()
    box = columns.min(), rows.min(), columns.max(), rows.max()
    assert turned["box"] == pytest.approx(box, abs=1)


def test_a_small_face_upside_down_is_found_and_her_collar_is_not(client):
    frame, landmarks = framed_astronaut((1920, 1080), 36, (1300, 400))
    (face,) = faces_in(client, saved(frame[::-1, ::-1], "BMP"))
    assert holds(face["box"], (1920, 1080) - landmarks)


def test_everyone_in_a_group_is_found_once(client):
    pair = np.hstack([astronaut()[:260, 120:330], admiral()[:520:2, 46:466:2]])
    faces = faces_in(client, saved(np.tile(pair, (4, 4, 1))))
    places = [(face["box"][0] // 210, face["box"][1] // 260) for face in faces]
    assert sorted(places) == [(column, row) for column in range(8) for row in range(4)]


@pytest.mark.parametrize("shape", [(480, 640), (1, 1), (40, 790)])
def test_no_face_is_an_empty_list(client, shape):
    assert faces_in(client, saved(np.full(shape, 120, np.uint8))) == []


def test_a_sites_own_model_gives_the_label(model_folder, tmp_path):
    for file in SHIPPED_FOLDER.glob("light-cnn*"):
        shutil.copy(file, tmp_path)
    manifest = json.loads((tmp_path / "light-cnn.json").read_text())
    for least, label in ((1e-9, "live"), (1 - 1e-9, "spoof")):
        own = manifest | {"simulated": False, "min_live_score": least}
        (tmp_path / "light-cnn.json").write_text(json.dumps(own))
        checker = PhotoChecker(model_folder, tmp_path)
        assert checker.describe_models()["judge"] == "own"
        assert checker.check(saved(astronaut()))["faces"][0]["label"] == label


def png_that_claims(width, height):
    small = saved(np.zeros((8, 8), np.uint8), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


BAD_BODIES = {
    "is empty": (b"", 400),
    "is a form": (b"--boundary\r\nContent-Disposition: form-data; name=photo\r\n", 400),
    "not a picture": (b"<svg/>", 400),
    "is damaged": (saved(astronaut())[:9000], 400),
    "9000 by 9000": (png_that_claims(9000, 9000), 413),
    "60000 by 60000": (png_that_claims(60000, 60000), 400),
}


@pytest.mark.parametrize("cause", BAD_BODIES)
def test_bad_input_is_refused_with_its_cause(client, cause):
    body, status = BAD_BODIES[cause]
    answer = client.post("/api/check", content=body)
    assert answer.status_code == status
    assert cause in answer.json()["error"]


def test_too_large_an_upload_is_refused_before_it_is_sent(console):
    connection = http.client.HTTPConnection("127.0.0.1", httpx2.URL(console.url).port, timeout=60)
    connection.request("POST", "/api/check", headers={"content-length": "5000000000"})
    answer = connection.getresponse()
    assert answer.status == 413
    assert "48 MiB" in json.load(answer)["error"]
    connection.close()


def test_an_upload_that_hides_its_length_is_cut_off_and_nothing_is_kept(client, console):
    before = set(console.scratch.iterdir())
    answer = client.post("/api/check", content=(bytes(1 << 20) for _ in range(49)))
    assert answer.status_code == 413
    assert faces_in(client, saved(astronaut(), "BMP"))
    assert set(console.scratch.iterdir()) <= before


def test_uploads_past_the_rate_are_refused_until_time_has_passed():
    now_s = 0
    limiter = uploads.RateLimiter(lambda: now_s)
    for allowed in (uploads.REQUESTS_AT_A_STRETCH, uploads.REQUESTS_PER_S):
        for _ in range(allowed):
            limiter.spend()
        with pytest.raises(HTTPException, match="429"):
            limiter.spend()
        now_s += 1


def filmed(layers, patterns, dimming=1.0):
    """The frames, one above another, from a camera that dims itself when the screen lights."""
    quadrants = ["top-right", "top-left", "bottom-right", "bottom-left"]
    frames = [
        np.tensordot([1, *(name in lit for name in quadrants)], layers, 1) * (dimming if lit else 1)
        for lit in patterns
    ]
    strip = np.rint(255 * srgb_from_linear(np.vstack(frames))).astype(np.uint8)
    return saved(strip, "BMP")


def answer_challenge(client, challenge, strip):
    return client.post("/api/flash/verdict", params={"ticket": challenge["ticket"]}, content=strip)


def test_a_challenge_is_answered_once_and_an_old_film_fails_a_new_one(client, model_folder):
    head = at_a_laptop(model_folder, "live")  # first, since a challenge expires
    first = client.post("/api/flash/challenge").json()
    # Dimmed so far that the lit frames are no brighter than the unlit ones.
    strip = filmed(head, first["patterns"], dimming=0.65)
    assert answer_challenge(client, first, strip).json()["verdict"] == "live"
    assert answer_challenge(client, first, strip).status_code == 410
    second = first
    while sum(a != b for a, b in zip(first["patterns"], second["patterns"], strict=True)) < 2:
        second = client.post("/api/flash/challenge").json()
    assert answer_challenge(client, second, strip).json()["verdict"] != "live"


def test_a_film_of_nobody_is_unsure_and_a_plain_photo_is_no_film(client):
    def answer(picture):
        return answer_challenge(client, client.post("/api/flash/challenge").json(), saved(picture))

    assert answer(np.zeros((8 * 120, 160, 3), np.uint8)).json()["reason"] == "no_face"
    assert "8 equal frames" in answer(astronaut()).json()["error"]


@pytest.mark.parametrize("query", ["door/visit?attack=crowbar", "flash/burst?order=-1"])
def test_an_unknown_choice_is_named(client, query):
    answer = client.post(f"/api/{query}")
    assert answer.status_code == 400
    assert answer.json()["error"].startswith(("attack: ", "order: "))


def test_uploads_that_wait_are_limited_in_number_and_in_bytes(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", 1000)
    limits = uploads.Uploads()

    async def hold(count, size):
        async def receive():
            return {"type": "http.request", "body": bytes(size)}

        async with AsyncExitStack() as held:
            for _ in range(count):
                request = Request({"type": "http", "headers": []}, receive)
                await held.enter_async_context(limits.body_of(request))

    for count, size in ((uploads.MAX_WAITING + 1, 1), (3, 400)):
        with pytest.raises(HTTPException, match=r"429.*waiting"):
            asyncio.run(hold(count, size))
        asyncio.run(hold(count - 1, size))
