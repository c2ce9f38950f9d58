from types import SimpleNamespace

import numpy as np
import pytest

from shadegate.capture.auto_exposure import AutoExposure
from shadegate.capture.metering import Subject
from shadegate.capture.pace import Pace
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring, RingSettings
from support.optics import INDOORS, MODULE_3


@pytest.fixture
def asked():
    return []


@pytest.fixture
def lighting(pi, asked):
    camera = SimpleNamespace(limits=MODULE_3, expose=asked.append)
    settings = CameraSettings(mains_hz=50)
    return AutoExposure(camera, Ring(RingSettings()), settings, Pace(settings))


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


@pytest.mark.parametrize("room_rate", [0.0, 5.0])
def test_the_doorsteps_exposure_serves_a_face_at_any_distance(lighting, asked, room_rate):
    wall = np.full((8, 8, 3), 65535 * room_rate / 1.5 * INDOORS.product_s, np.uint16)
    lighting.meter_doorstep(shot(0), wall)
    for distance_m in (0.35, 0.55, 0.9):
        assert lighting.meter_face(shot(0.5, asked[0]), Subject(room_rate, distance_m))
    assert [exposure.time_s for exposure in asked] == [0.02]


def test_it_serves_a_near_face_that_is_much_paler_than_the_wall(lighting, asked):
    lighting.meter_doorstep(shot(0), np.full((8, 8, 3), 65535 * 4 * INDOORS.product_s, np.uint16))
    assert lighting.meter_face(shot(0.5, asked[0]), Subject(12.0, 0.35))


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
