"""The photo check, in a browser."""

import re
from contextlib import contextmanager

import cv2
import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.browser import PHONE, check_layout, expect_in_view, press
from support.console import CAMERA_FRAME
from support.portraits import admiral, astronaut, framed_astronaut

# Keeps the camera's track where a test can reach it.
WATCH_CAMERA = """() => {
  const start = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    const stream = await start(wanted);
    window.track = stream.getVideoTracks()[0];
    return stream;
  };
}"""


def status(page):
    return page.locator("#photo-status")


def choose(page, path, picture):
    Image.fromarray(picture).save(path)
    page.set_input_files("#photo-file", path)


def choose_video(page, path, frames):
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"VP80"), 4, frames[0].shape[1::-1])
    for frame in frames:
        video.write(frame[..., ::-1].copy())
    video.release()
    page.set_input_files("#photo-file", path)


def start_camera(page):
    page.evaluate(WATCH_CAMERA)
    press(page, "Start the camera")
    expect(status(page)).to_have_text("1 face")


def expect_no_verdict(page, text):
    expect(status(page)).to_have_text(re.compile(text))
    expect(page.locator("#photo-faces li")).to_have_count(0)
    expect(page.locator("#photo-canvas")).to_be_hidden()


@contextmanager
def hung(console):
    server = psutil.Process(console.process.pid)
    server.suspend()
    try:
        yield
    finally:
        server.resume()


def test_without_a_model_that_met_real_attacks_there_is_no_verdict(page):
    expect(page.locator("[data-judge=none]")).to_contain_text("shadegate-host models")
    expect(page.locator("[data-judge]:visible")).to_have_count(1)
    check_layout(page, "start")
    start_camera(page)
    expect(page.locator("#photo-faces strong")).to_have_text("unsure")
    expect(page.locator("#photo-faces .score")).to_have_count(0)
    expect(page.locator("#photo-faces small")).to_have_text(re.compile(r"light-cnn: \w+ \d\.\d\d"))
    check_layout(page, "camera")


@pytest.mark.parametrize("ending", ["stopped", "disconnected", "left"])
def test_no_verdict_outlasts_the_camera(page, ending):
    start_camera(page)
    if ending == "stopped":
        press(page, "Stop")
    elif ending == "disconnected":
        page.evaluate("track.dispatchEvent(new Event('ended'))")
    else:
        page.get_by_role("link", name="Virtual door").click()
        expect(page.locator("#photo-view")).to_be_hidden()
        page.get_by_role("link", name="Photo check").click()
    expect_no_verdict(page, {"stopped": "Stopped", "left": "^$"}.get(ending, ending))
    assert page.evaluate("track.readyState") == "ended"


def test_no_verdict_outlasts_a_server_that_hangs(page, console):
    page.clock.install()
    start_camera(page)
    with hung(console):
        expect_no_verdict(page, "Waiting for an answer")
        page.clock.fast_forward(30_000)
        expect_no_verdict(page, "does not answer")
    assert page.evaluate("track.readyState") == "ended"


def test_no_verdict_outlasts_a_server_that_dies_or_a_camera_that_stalls(page):
    start_camera(page)
    page.evaluate("track.stop()")  # which sends no event
    expect_no_verdict(page, "Waiting for the next picture")
    start_camera(page)
    page.route("**/api/check", lambda route: route.abort("connectionrefused"))
    expect_no_verdict(page, "does not answer")


def test_a_view_that_is_left_in_mid_request_is_not_looking_on_return(page, tmp_path):
    page.route("**/api/check", lambda _: None)
    with page.expect_request("**/api/check"):
        choose(page, tmp_path / "her.png", astronaut())
    expect(status(page)).to_have_text("Looking…")
    page.get_by_role("link", name="Virtual door").click()
    expect(page.locator("#photo-view")).to_be_hidden()
    page.go_back()
    expect_no_verdict(page, "^$")


def test_a_photo_and_a_video_can_be_chosen(page, tmp_path):
    # Chromium cannot show a TIFF.
    choose(page, tmp_path / "two.tiff", np.hstack([astronaut(), admiral()[:512]]))
    expect(status(page)).to_have_text("2 faces")
    expect(page.locator("#photo-source")).to_have_text("two.tiff")
    check_layout(page, "photo")

    small = CAMERA_FRAME[::2, ::2]
    choose_video(page, tmp_path / "visit.webm", [small] * 3 + [0 * small] * 3)
    expect(status(page)).to_have_text("1 face")
    expect(status(page)).to_have_text("No face found")


def test_a_small_face_in_a_large_video_is_found(page, tmp_path):
    frame, _ = framed_astronaut((1920, 1080), 36, (1300, 400))  # her face is 77 pixels wide
    choose_video(page, tmp_path / "hall.webm", [frame] * 2)
    expect(status(page)).to_have_text(re.compile("face"))
    assert status(page).inner_text() == "1 face"


def test_on_a_phone_errors_are_plain_and_stand_with_the_caveat_beside_the_button(page, tmp_path):
    page.set_viewport_size(PHONE)
    for name, text, error in (
        ("empty.jpg", "", "The file is empty; choose a photo."),
        ("notes.jpg", "--<b>shopping</b>", "is not a picture"),
        ("notes.mp4", "shopping", "This browser cannot play that video."),
    ):
        (tmp_path / name).write_text(text)
        page.set_input_files("#photo-file", tmp_path / name)
        expect(status(page)).to_contain_text(error)
        expect_in_view(*map(page.locator, ["#photo-choose", "#photo-status", "[data-judge=none]"]))


def test_a_newcomer_is_told_what_the_words_mean_and_sees_no_json(page, console):
    expect(page.get_by_role("banner")).to_contain_text("A door that opens for a face")
    for view in ("Photo check", "Screen flash", "Virtual door"):
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(page).to_have_title(re.compile(view))
        for term in ("Live", "Spoof"):
            meaning = page.locator(f".terms:visible dt:text-is('{term}') + dd")
            expect(meaning).to_have_text(re.compile(r"\w+ .*\.$"))
    page.goto(f"{console.url}nowhere")
    expect(page.locator("p")).to_have_text("Not Found.")
