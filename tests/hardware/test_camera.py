import gc
import os
import sys

import numpy as np
import pytest

from shadegate.errors import ShadegateError
from shadegate.hardware.camera import MAX_CONTROL_LAG_FRAMES, CameraLostError
from shadegate.hardware.camera_raw import Levels, RawLayout, Region
from support import libcamera_stand_in
from support.optics import INDOORS, card_region, open_camera, show_card

NEUTRAL = Levels(black=4096, red_gain=1.0, blue_gain=1.0)


@pytest.fixture
def real_picamera2(pi):
    with libcamera_stand_in.real_picamera2(pi):
        yield pi


@pytest.fixture(params=["pi", "real_picamera2"])
def either(request):
    return request.getfixturevalue(request.param)


def mosaic(picture, order, bits):
    """A padded raw buffer of RGB shares of full scale, from a 10-bit sensor."""
    rows, columns, _ = picture.shape
    raw = np.full((2 * rows, 2 * columns + 16), 0xFFFF, np.uint16)
    for site, colour in enumerate(order):
        counts = np.minimum(np.rint(64 + 939.5 * picture[..., "RGB".index(colour)]), 1023)
        raw[site // 2 :: 2, site % 2 : 2 * columns : 2] = counts * 2 ** (bits - 10)
    return raw.view(np.uint8)


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
@pytest.mark.parametrize(("bits", "rotation"), [(10, 0), (12, 90), (16, 180), (16, 270)])
def test_every_layout_gives_the_same_upright_linear_picture(order, bits, rotation):
    upright = np.random.default_rng(0).random((12, 20, 3))
    as_mounted = np.rot90(upright, rotation // 90)
    size = 2 * as_mounted.shape[1], 2 * as_mounted.shape[0]
    layout = RawLayout.parse(f"S{order}{bits}", size, rotation)
    assert layout.view == (0, 0, 20, 12)
    pixels = layout.read_rgb(mosaic(as_mounted, order, bits), NEUTRAL, Region(3, 1, 14, 9), step=2)
    np.testing.assert_allclose(pixels / 65535, upright[1:10:2, 3:17:2], atol=0.001)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_large_region_has_no_seams_and_its_last_row_is_known(rotation):
    as_mounted = np.random.default_rng(0).random((400, 500, 3))
    as_mounted[..., 0] = np.arange(1, 401)[:, None] / 400  # red says when each row is read
    layout, region = RawLayout.parse("SRGGB10", (1000, 800), rotation), Region(20, 50, 330, 310)
    pixels = layout.read_rgb(mosaic(as_mounted, "RGGB", 10), NEUTRAL, region) / 65535
    expected = np.rot90(as_mounted, -rotation // 90)[50:360, 20:350]
    np.testing.assert_allclose(pixels, expected, atol=0.001)
    assert layout.rows_of(region) == pytest.approx(
        (expected[..., 0].min() - 1 / 400, expected[..., 0].max())
    )


@pytest.mark.parametrize("bits", [10, 16])
def test_a_clipped_site_stays_at_full_scale(bits):
    raw = mosaic(np.array([[[2.0, 2.0, 2.0], [0.0, 0.3, 0.0]]]), "RGGB", bits)
    raw.view(np.uint16)[0, 3] = raw.view(np.uint16)[0, 1]  # only one of the two greens
    layout = RawLayout.parse(f"SRGGB{bits}", (4, 2), 0)
    pixels = layout.read_rgb(raw, Levels(4096, 0.8, 2.0), layout.view)
    assert pixels.tolist() == [[[65535, 65535, 65535], [0, 65535, 0]]]


@pytest.mark.parametrize("name", ["BGGR_PISP_COMP1", "SRGGB10_CSI2P", "R10"])
def test_formats_that_are_not_plain_bayer_are_refused(name):
    with pytest.raises(ShadegateError, match=name):
        RawLayout.parse(name, (4, 2), 0)


@pytest.mark.parametrize(("pi_model", "size"), [(4, None), (5, None), (5, (1536, 864))])
def test_pixels_are_proportional_to_the_light_on_either_pi(either, pi_model, size):
    either.change(pi_model=pi_model, room_lux=240)
    show_card(either, colour=(0.8, 0.4, 0.1))
    with open_camera(sensor_size=size) as camera, camera.shot() as shot:
        pixels = shot.read_rgb(card_region(camera.view))
    np.testing.assert_allclose(pixels.mean(axis=(0, 1)) / 65535, [0.64, 0.32, 0.08], rtol=0.04)


def test_a_new_exposure_arrives_late_and_each_shot_tells_its_own(either):
    with open_camera() as camera:
        with camera.shot() as first:
            camera.expose(INDOORS._replace(gain=2.0))
        shot = first
        while shot.exposure.matches(INDOORS, 0.01):
            with camera.shot() as shot:
                pass
    assert shot.exposure.gain == 2
    assert shot.time_s - first.time_s >= 9 * INDOORS.period_s


def test_a_control_that_picamera2_drops_is_sent_again(real_picamera2, monkeypatch):
    wanted, set_control = [INDOORS._replace(gain=8.0)], libcamera_stand_in.Request.set_control

    def while_a_request_is_built(*call):
        if wanted:
            camera.expose(wanted.pop())
        set_control(*call)

    with open_camera() as camera:
        monkeypatch.setattr(libcamera_stand_in.Request, "set_control", while_a_request_is_built)
        camera.expose(INDOORS._replace(gain=2.0))
        for _ in range(MAX_CONTROL_LAG_FRAMES + 1):
            with camera.shot() as shot:
                pass
    assert shot.exposure.gain == 8


def test_a_stalled_camera_is_noticed_and_works_once_reopened(either):
    with open_camera() as camera:
        either.change(camera="stalled")
        with pytest.raises(CameraLostError), camera.shot():
            pass
    either.change(camera="working")
    with open_camera() as camera, camera.shot() as shot:
        assert shot.read_rgb(camera.view, step=8).any()


def refusals_leak_nothing(words):
    counts = []
    for _ in range(3):
        with pytest.raises(ShadegateError, match=words), open_camera():
            pass
        gc.collect()
        counts.append(len(os.listdir("/dev/fd")))  # noqa: PTH208
    return counts[-1] <= counts[0]


def test_a_missing_camera_names_the_cable_however_often_it_is_tried(either):
    either.change(camera="missing")
    assert refusals_leak_nothing("camera 0 was not found.*cable")


def test_a_camera_in_use_is_named_however_often_it_is_tried(either):
    with either.board.claim("camera"):
        assert refusals_leak_nothing("stop the program")


def test_a_missing_library_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(ShadegateError, match="python3-picamera2"), open_camera():
        pass


def test_infrared_frames_are_grey_whatever_the_white_balance():
    layout = RawLayout.parse("SBGGR10", (4, 2), rotation=0, grey=True)
    buffer = np.array([[284, 304, 304, 304], [304, 324, 304, 1023]], np.uint16).view(np.uint8)
    pixels = layout.read_rgb(buffer, Levels(4096, 2.0, 1.7), layout.view)
    assert pixels[0, 0] / 65535 == pytest.approx([240 / (0.98 * 1024 - 64)] * 3, abs=1e-4)
    assert list(pixels[0, 1]) == [65535] * 3
