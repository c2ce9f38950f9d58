"""The virtual camera, and a test card that shows which segments lit each row."""

from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np

from shadegate.capture.timing import Timing
from shadegate.hardware.camera import Camera, Exposure, SensorLimits
from shadegate.hardware.camera_settings import CameraSettings

INDOORS = Exposure(time_s=0.01, gain=4.0, period_s=0.05)
MODULE_3 = SensorLimits(min_time_s=27e-6, min_gain=1.12, max_gain=16.0, readout_s=0.0178)
STRIPE_PX = 16


@contextmanager
def open_camera(exposure=INDOORS, **settings):
    with closing(Camera(CameraSettings(**settings), exposure)) as camera:
        yield camera


def timing_off_by(error_s):
    """Of a Module 3 whose rows gather light this much later than the door expects."""
    return Timing(np.full(2, error_s), np.full(2, 0.01), np.zeros(2), readout_s=0.0173)


def show_card(pi, colour=(0.5, 0.5, 0.5)):
    """Four stripes from the view's top to its bottom; each segment lights only its own."""
    layers = np.zeros((5, 648, 4 * STRIPE_PX, 3), np.float32)
    layers[0] = colour
    for segment in range(4):
        layers[1 + segment, :, segment * STRIPE_PX : (segment + 1) * STRIPE_PX] = colour
    card = SimpleNamespace(layers=layers, glow=0 * layers[0], coverage=np.ones(layers.shape[1:3]))
    pi.show(pi.prepare(card).model_copy(update={"sway_px": 0}))
    pi.change(arrived_s=0)


def card_region(view):
    return view._replace(left=view.width // 2 - 2 * STRIPE_PX, width=4 * STRIPE_PX)


def stripe_levels(pixels):
    """(rows, segments): each stripe's green, as a share of full scale."""
    return pixels[..., 1].reshape(len(pixels), 4, STRIPE_PX).mean(axis=2) / 65535
