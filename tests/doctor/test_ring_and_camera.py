"""Single checks, in this process."""

from contextlib import closing

import pytest

from shadegate.capture.mains import FIRST_PROBE
from shadegate.doctor.camera import check_mode, expose_and_wait, find_rotation
from shadegate.doctor.flash import STEP
from shadegate.doctor.ring_light import check_room_light
from shadegate.doctor.segments import check_segments, measure_segments
from shadegate.hardware.camera import Camera
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring, RingSettings
from shadegate.hardware.ring_ws2812 import Ws2812Settings
from shadegate.vision.faces import FaceFinder
from shadegate_host.demo.cast import ENROLLED, STRANGER
from shadegate_host.virtual.conditions import LedChain
from support.optics import INDOORS, open_camera
from support.visitors import staged


@pytest.fixture
def examine(pi, model_folder):
    def examine(shown="live", ring=None, **faults):
        pi.show(pi.prepare(staged(model_folder, ENROLLED, shown)))
        pi.change(**faults)
        settings = RingSettings(max_on_s=3.0, ws2812=ring)
        with open_camera() as camera:
            return check_segments(measure_segments(camera, Ring(settings)), settings)

    return examine


@pytest.mark.parametrize("shown", ["live", "flat_print"])
@pytest.mark.parametrize("wiring", [(24, 23, 22, 25), (25, 24, 23, 22), (23, 25, 22, 24)])
def test_miswired_segments_get_their_true_pins(examine, shown, wiring):
    finding = examine(shown, ring_pins=wiring)
    assert finding.status == "fail"
    corrected = {key.removeprefix("ring."): pin for key, pin in finding.settings.items()}
    assert RingSettings(**corrected).pins == wiring


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ({"segment_shares": (1, 1, 0, 1)}, "fail", "no light from bottom-left (GPIO24)"),
        ({"segment_shares": (0, 1, 1, 0)}, "fail", "top-left (GPIO22) and bottom-right (GPIO25)"),
        ({"segment_shares": (1, 0.4, 1, 1)}, "warn", "weak light from top-right (GPIO23)"),
        ({"segment_lux": 10}, "warn", "too little"),
        ({"room_lux": 0}, "pass", "dark"),
    ],
)
def test_each_segments_strength_is_judged(examine, fault, status, words):
    finding = examine(**fault)
    assert (finding.status, finding.settings) == (status, {})
    assert words in finding.summary


@pytest.mark.parametrize(
    ("light", "status"), [({}, "pass"), ({"room_lux": 0}, "fail"), ({"segment_lux": 3}, "warn")]
)
def test_a_plain_ring_is_weighed_against_the_rooms_light(pi, model_folder, light, status):
    pi.show(pi.prepare(staged(model_folder, ENROLLED)))
    pi.change(ring_pins=(22,) * 4, **light)
    with open_camera() as camera:
        finding = check_room_light(camera, Ring(RingSettings(plain_pin=22, max_on_s=3.0)))
    assert finding.status == status
    assert "needs some room light" in finding.remedy


@pytest.mark.parametrize(
    ("degrees", "clockwise", "believed"),
    [(50, True, {}), (185, False, {}), (275, True, {"first_led_degrees": 100, "clockwise": False})],
)
def test_a_turned_ws2812_ring_gets_its_true_mounting(examine, degrees, clockwise, believed):
    chain = LedChain(first_led_degrees=degrees, clockwise=clockwise)
    finding = examine(ring=Ws2812Settings(leds=24, **believed), ws2812=chain)
    assert finding.settings["ring.ws2812.clockwise"] == clockwise
    assert finding.settings["ring.ws2812.first_led_degrees"] == pytest.approx(degrees, abs=15)


def test_a_ws2812_ring_that_is_set_rightly_passes(examine):
    mounting = {"leds": 16, "first_led_degrees": 200, "clockwise": False}
    assert examine(ring=Ws2812Settings(**mounting), ws2812=LedChain(**mounting)).status == "pass"


def test_a_ws2812_ring_with_fewer_leds_than_configured_fails(examine):
    finding = examine(ring=Ws2812Settings(leds=24), ws2812=LedChain(leds=16))
    assert finding.status == "fail"
    assert "ring.ws2812.leds" in finding.remedy


def test_a_small_change_of_exposure_is_waited_for(pi):
    with open_camera() as camera:
        shot, _ = expose_and_wait(camera, INDOORS._replace(gain=4.3))
    assert shot.exposure.gain == pytest.approx(4.3, rel=0.01)


@pytest.mark.parametrize("who", [ENROLLED, STRANGER])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_face_shows_which_way_up_the_camera_is(pi, model_folder, who, rotation):
    pi.show(pi.prepare(staged(model_folder, who)))
    pi.change(rotation=rotation)
    with open_camera() as camera, camera.shot() as shot:
        picture = shot.read_rgb(camera.view, STEP)
    assert find_rotation(picture, FaceFinder(model_folder)) == rotation


@pytest.mark.parametrize(
    ("fault", "settings", "words"),
    [
        ({}, {"sensor_size": (1640, 1232)}, "no 1640x1232 mode"),
        ({}, {"infrared": True}, "camera.infrared is true"),
        ({"infrared": True}, {}, "camera.infrared is false"),
        ({"dropped_share": 0.6}, {}, "drops"),
    ],
)
def test_a_doubtful_camera_mode_is_pointed_out(pi, fault, settings, words):
    pi.change(**fault)
    with closing(Camera(CameraSettings(**settings), FIRST_PROBE)) as camera:
        finding = check_mode(camera, CameraSettings(**settings))
    assert finding.status == "warn"
    assert words in finding.summary
