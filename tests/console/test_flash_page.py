"""The screen flash, in a browser."""

import base64
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from shadegate.cli import main as door_main
from support.browser import PHONE, check_layout, expect_in_view, press
from support.console import at_a_laptop


def face_the_screen(page, model_folder, shown, **camera):
    layers = np.clip(at_a_laptop(model_folder, shown) * 0xFFFF, 0, 0xFFFF).astype("<u2")
    size = {"height": layers.shape[1], "width": layers.shape[2]}
    settings = {"layers": base64.b64encode(layers.tobytes()).decode(), "lagFrames": 5} | size
    page.evaluate(Path(__file__).with_name("webcam.js").read_text(), settings | camera)
    page.get_by_role("link", name="Screen flash").first.click()
    expect(page.get_by_role("heading", name="See your own relief")).to_be_visible()
    press(page, "Start the camera")
    expect(page.get_by_role("button", name="Flash the screen")).to_be_disabled()
    page.get_by_label("It is safe to flash").check()
    press(page, "Flash the screen")


def flash_verdict(page):
    return page.locator("#flash-verdict strong").inner_text()


def test_a_head_is_live_by_the_screens_light_and_its_burst_is_saved(
    page, model_folder, tmp_path, capsys
):
    face_the_screen(page, model_folder, "live", gainWhenLocked=8)  # a lock that must be given up
    assert flash_verdict(page) == "Live"
    expect(page.locator("#flash-facts")).to_contain_text("could not be locked")
    expect(page.locator(".frames img")).to_have_count(8)
    expect(page.locator(".maps")).to_contain_text("Relief as a plaster cast")

    # Three flashes are six changes, and no second may hold more.
    times_ms = np.array([change["ms"] for change in page.evaluate("webcam.changes")])
    assert len(times_ms) >= 7
    assert (times_ms[6:] - times_ms[:-6] > 1000).all()

    with page.expect_download() as download:
        press(page, "Save as a burst")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)
    assert door_main(["check", "--no-eye-check", *map(str, tmp_path.iterdir())]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "live"
    check_layout(page, "flash")


def test_a_print_is_a_spoof_and_the_exposure_is_locked_then_freed(page, model_folder):
    face_the_screen(page, model_folder, "curved_print", gainWhenLocked=1, lagFrames=10)
    assert flash_verdict(page) == "Spoof"
    expect(page.locator("#flash-facts")).to_contain_text("Exposure was locked")
    assert page.evaluate("webcam.constraints") == ["manual", "continuous"]
    check_layout(page, "flash-print")


def test_with_left_and_right_swapped_the_same_head_is_not_live(page, model_folder):
    face_the_screen(page, model_folder, "live", mirrored=True)
    assert flash_verdict(page) == "Spoof"


def test_escape_clears_the_screen_and_leaving_turns_the_camera_off(page, model_folder):
    page.route("**/api/flash/challenge", lambda _: None)  # so that it cannot finish first
    face_the_screen(page, model_folder, "live")
    page.get_by_role("dialog").wait_for()
    page.keyboard.press("Escape")
    expect(page.locator("#flash-status")).to_have_text("Stopped. Nothing was sent.")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_role("link", name="Virtual door").click()
    expect(page.get_by_text("Your visitor appears here")).to_be_visible()
    assert page.evaluate("webcam.track.readyState") == "ended"


@pytest.mark.parametrize(("ending", "text"), [("stopped", "is off"), ("lost", "disconnected")])
def test_the_camera_can_be_turned_off_and_its_loss_is_told_in_view_on_a_phone(page, ending, text):
    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="Screen flash").first.click()
    expect(page.get_by_role("heading", name="See your own relief")).to_be_visible()
    press(page, "Start the camera")
    expect(page.locator("#flash-video")).to_be_visible()
    track = page.evaluate_handle("document.querySelector('video').srcObject.getTracks()[0]")
    if ending == "stopped":
        press(page, "Turn the camera off")
    else:
        track.evaluate("track => track.dispatchEvent(new Event('ended'))")
    expect(page.locator("#flash-status")).to_contain_text(text)
    expect(page.locator("#flash-video")).to_be_hidden()
    assert track.evaluate("track => track.readyState") == "ended"
    expect_in_view(page.locator("#flash-camera"), page.locator("#flash-status"))
    expect_in_view(page.get_by_text("Flashing light."), page.get_by_text("a weaker lamp"))
