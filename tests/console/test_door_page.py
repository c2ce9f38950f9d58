"""The virtual door, in a browser."""

import json
import re
from typing import get_args

import pytest
from playwright.sync_api import expect

from shadegate_host.synth.visitors import Shown
from support.browser import PHONE, check_layout, expect_in_view, opened, press
from support.console import running_console

# Every Python that the console starts runs this first. A few visits then pass the limits that
# would otherwise take hundreds: the bursts that a door keeps, and the refusals that it allows.
SMALL_LIMITS = """
import re
from shadegate.camera import recorder
from shadegate_host.demo import door
recorder.MAX_RECORDINGS = 2
door.CONFIG = re.sub(r"(?m)^budget = \\d+", "budget = 4", door.CONFIG)
"""
# While a file of this name lies beside it, every burst is cut short.
LOSE_FRAMES = """
from pathlib import Path
from shadegate.capture import strobe
def take_burst(*arguments, take=strobe.Strobe.take_burst):
    if Path(__file__).with_name("lose-frames").exists():
        raise strobe.FramesLostError("a frame is late")
    return take(*arguments)
strobe.Strobe.take_burst = take_burst
"""
# Answers a visit with these events, and then with silence.
HANGING_VISIT = """(lines) => {
  const start = (stream) => stream.enqueue(new TextEncoder().encode(lines));
  window.fetch = async () => new Response(new ReadableStream({ start }));
}"""


@pytest.fixture(scope="module")
def console(model_folder, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("console")
    (scratch / "sitecustomize.py").write_text(LOSE_FRAMES + SMALL_LIMITS)
    with running_console(scratch, PYTHONPATH=str(scratch)) as running:
        yield running


@pytest.fixture
def page(page):
    page.get_by_role("link", name="Virtual door").click()
    return page


def pick(page, *titles):
    for title in titles:
        page.get_by_label(title, exact=True).check()


def begin_visit(page):
    with page.expect_response("**/api/door/visit*"):
        press(page, "Send to the door")


def outcome(page):
    expect(page.get_by_role("button", name="Send to the door")).to_be_enabled()
    return page.locator("#door-stage").inner_text()


def visit(page, *titles):
    """A busy machine loses frames, and the door then asks the visitor to try again."""
    pick(page, *titles)
    for _ in range(3):
        begin_visit(page)
        if "lost frames" not in outcome(page):
            break
    return outcome(page)


def published(page, leaf):
    shown = page.locator(f"#door-messages li:has(b:text-is('shadegate/demo/{leaf}')) pre")
    return [json.loads(text) for text in shown.all_text_contents()]


def test_every_attack_is_offered_and_explained(page):
    attacks = page.locator("fieldset[name=attack]")
    expect(attacks.get_by_role("radio")).to_have_count(len(get_args(Shown)))
    meanings = set()
    for radio in attacks.get_by_role("radio").all():
        radio.check()
        meanings.add(attacks.locator("p").inner_text())
    assert len(meanings - {""}) == len(get_args(Shown))


def test_each_result_is_its_own_visits_in_each_tab(page, browser, console):
    assert "Granted" in visit(page)
    expect(page.locator("#door-relay")).to_have_text(re.compile("unlocked at .*, locked at"))
    expect(page.locator(".frames img")).to_have_count(8)
    expect(page.locator(".maps")).to_contain_text("IB is how much the flash brightens")
    check_layout(page, "door")
    pick(page, "Cut-out mask")
    facts = ["The astronaut", "None: in person", "Indoors"]
    expect(page.locator("#door-facts dd")).to_have_text(facts)

    with opened(browser, console.url) as other:
        other.get_by_role("link", name="Virtual door").click()
        pick(other, "Flat print", "Bright")
        begin_visit(other)
        # Pressed without Playwright's checks, which could outlast the other tab's visit.
        page.locator("#door-send").dispatch_event("click")
        pick(other, "The admiral", "Dark")
        assert "another tab" in outcome(page)
        assert "Granted" not in outcome(page)
        assert "Denied" in outcome(other)
        facts = ["The astronaut", "Flat print", "Bright"]
        expect(other.locator("#door-facts dd")).to_have_text(facts)
        expect(other.locator("#door-relay")).to_have_text("The relay never moved")
        assert {decision["granted"] for decision in published(other, "decision")} == {False}
        assert all(state["lock"] == "locked" for state in published(other, "state"))


def test_in_the_sun_the_door_gives_advice_and_no_score_in_view_on_a_phone(page):
    page.set_viewport_size(PHONE)
    told = visit(page, "Sun on the face")
    assert "Shade your face" in told
    assert "score" not in told
    expect_in_view(*map(page.locator, ["#door-send", "#door-facts", "#door-verdict"]))
    check_layout(page, "door-sun")


def test_a_bust_is_refused_for_its_eyes(page):
    told = visit(page, "Painted bust")
    assert "Denied" in told
    assert "Neither eye mirrored the ring" in told


def test_a_screens_glow_is_not_blamed_on_the_room(page):
    told = visit(page, "Screen", "Dark")
    assert "A spoof" in told or "screen's own glow" in told


def test_the_door_goes_on_past_its_limits_on_refusals_and_recordings(page):
    for _ in range(2):
        assert "A spoof" in visit(page, "Curved print")
        expect(page.locator(".frames img")).to_have_count(8)
    assert "Granted" in visit(page, "None: in person")
    expect(page.locator(".frames img")).to_have_count(8)


def test_lost_frames_are_named_with_advice_and_no_score(page, console):
    (marker := console.scratch / "lose-frames").touch()
    begin_visit(page)
    told = outcome(page)
    marker.unlink()
    assert "lost frames" in told
    assert "Try again" in told
    assert "score" not in told


def test_a_server_that_hangs_while_the_door_is_open_leaves_the_lock_unknown(page):
    page.clock.install()
    expect(page.get_by_label("Indoors")).to_be_checked()
    event = {"event": "relay", "lock": "unlocked", "after_s": 0.4}
    page.evaluate(HANGING_VISIT, json.dumps(event) + "\n")
    press(page, "Send to the door")
    expect(page.locator("#door-lock-word")).to_have_text("Unlocked")
    page.clock.fast_forward(30_000)
    assert "does not answer" in outcome(page)
    expect(page.locator("#door-lock-word")).to_have_text("Lock unknown")
