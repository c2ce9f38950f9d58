from types import SimpleNamespace

import numpy as np
import pytest

from shadegate.capture.auto_exposure import AutoExposure
from shadegate.capture.metering import Subject
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring, RingSettings
from support.optics import INDOORS, MODULE_3


@pytest.fixture
def asked():
    return []


@pytest.fixture
def lighting(pi, asked):
    camera = SimpleNamespace(limits=MODULE_3, expose=asked.append)
    return AutoExposure(
        camera, Ring(RingSettings()), CameraSettings(switch_in_gap=True, mains_hz=50)
    )


def shot(time_s, exposure=INDOORS):
    return SimpleNamespace(time_s=time_s, exposure=exposure)


def test_a_request_that_was_taken_back_is_waited_out(lighting, asked):
    indoors, sunlit = Subject(5.0, 0.55), Subject(500.0, 0.55)
    assert not lighting.meter_face(shot(0.0), indoors)
    assert lighting.meter_face(shot(0.5, asked[0]), indoors)
    assert not lighting.meter_face(shot(0.6, asked[0]), sunlit)
    assert not lighting.meter_face(shot(0.7, asked[0]), indoors)
    assert lighting.meter_face(shot(1.6, asked[0]), indoors)
    assert asked == [asked[0], asked[1], asked[0]]


def test_after_a_noisy_burst_exposures_are_long_for_an_hour(lighting, asked):
    face = Subject(5.0, 0.55)
    lighting.meter_face(shot(0), face)
    lighting.stop_hurrying(shot(1))
    for time_s in (2, 3000, 4000):
        lighting.meter_face(shot(time_s), face)
    assert [exposure.time_s for exposure in asked] == [0.01, 0.02, 0.01]


def test_the_glow_never_blinks_and_stays_on_for_a_visitor(pi, lighting):
    dark, lit = (np.full((8, 8, 3), level, np.uint16) for level in (50, 10_000))
    glowing = []
    for time_s, view, occupied in [
        (0, lit, False),
        (1, dark, False),
        (2, lit, False),
        (40, lit, True),
        (41, lit, False),
    ]:
        lighting.meter_darkness(shot(time_s), view, occupied)
        glowing.append(pi.board.level(22) > 0)
    assert glowing == [False, True, True, True, False]
