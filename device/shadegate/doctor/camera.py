"""The camera by itself: its mode, its exposure lock, and which way up it is."""

import math
import time
from typing import get_args

import numpy as np

from shadegate.arrays import Array
from shadegate.camera.viewfinder import display
from shadegate.capture.mains import FIRST_PROBE, probe_mains
from shadegate.capture.metering import highlight, middle_of
from shadegate.doctor.findings import Finding
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import MAX_CONTROL_LAG_FRAMES, Camera, Exposure, Shot, choose_mode
from shadegate.hardware.camera_settings import CameraSettings, Rotation
from shadegate.vision.faces import FaceFinder

_FRAMES, _STEADY_FRAMES = 20, 6
_MAX_DROPPED_SHARE = 0.2
_MAX_AGE_S = 0.5
_ROUNDED, _EXACT, _STEADY = 0.1, 0.01, 0.002
_MAX_ROLL_RAD = math.radians(35)
_TURNED = {0: "upright", 90: "on its side", 180: "upside down", 270: "on its side"}


def expose_and_wait(camera: Camera, exposure: Exposure) -> tuple[Shot, int]:
    """Return a shot that has this exposure, and how many came before the first like it."""
    camera.expose(exposure)
    lags = []
    for waited in range(MAX_CONTROL_LAG_FRAMES + 1):
        with camera.shot() as shot:
            if shot.exposure.matches(exposure, _ROUNDED):
                lags.append(waited)
        # A rough match may be the old exposure, and its change would pass for the ring's light.
        if shot.exposure.matches(exposure, _EXACT):
            break
    if shot.exposure.matches(exposure, _ROUNDED):
        return shot, lags[0]
    raise ShadegateError(
        f"the camera was asked for {_describe(exposure)} and kept to {_describe(shot.exposure)}; "
        "upgrade python3-picamera2 and libcamera with apt"
    )


def check_mode(camera: Camera, settings: CameraSettings) -> Finding:
    """The camera must have been opened with FIRST_PROBE."""
    ages_s, stamps_s = [], []
    for _ in range(_FRAMES):
        with camera.shot() as shot:
            ages_s.append(time.monotonic() - shot.time_s)
            stamps_s.append(shot.time_s)
    periods = max(round((stamps_s[-1] - stamps_s[0]) / shot.exposure.period_s), 1)
    dropped, age_s = max(1 - (_FRAMES - 1) / periods, 0), min(ages_s)
    layout, (asked, _) = camera.layout, choose_mode(camera.model, settings)
    size = [layout.width, layout.height]
    measured = {
        "model": camera.model,
        "size": size,
        "format": f"S{layout.order}{layout.bits}",
        "shortest_period_ms": round(1e3 * camera.limits.readout_s, 1),
        "timestamp_to_delivery_ms": round(1e3 * age_s, 1),
        "dropped_share": round(dropped, 2),
        "mains_hz": probe_mains(camera, FIRST_PROBE),
    }
    mode = f"{camera.model} in {size[0]}x{size[1]} {measured['format']}"
    if not abs(age_s) < _MAX_AGE_S:
        summary = f"{mode}: its timestamps are {age_s:.1f} s off the monotonic clock"
        remedy = "reboot; if that does not help, report a bug with this report"
        return Finding("camera", "fail", summary, remedy, measured=measured)
    if tuple(size) != asked:
        summary = f"{mode}, since it has no {asked[0]}x{asked[1]} mode"
        remedy = "check camera.view_degrees too, as this mode may be cropped"
        return Finding("camera", "warn", summary, remedy, {"camera.sensor_size": size}, measured)
    # Of the modules, only a Module 3 says whether it has the filter.
    if camera.model.startswith("imx708") and settings.infrared != ("noir" in camera.model):
        summary = f"{mode}, but camera.infrared is {str(settings.infrared).lower()}"
        remedy = "an infrared ring needs a NoIR camera and that setting; a white ring, neither"
        return Finding("camera", "warn", summary, remedy, measured=measured)
    if dropped > _MAX_DROPPED_SHARE:
        remedy = "check the ribbon cable, the power supply, and what else the Pi is running"
        summary = f"{mode} drops {dropped:.0%} of its frames"
        return Finding("camera", "warn", summary, remedy, measured=measured)
    return Finding("camera", "pass", mode, measured=measured)


def check_exposure_lock(camera: Camera) -> Finding:
    lags = []
    for wanted in (Exposure(0.010, 2.0, 0.05), Exposure(0.005, 6.0, 0.05)):
        first, lag = expose_and_wait(camera, wanted)
        lags.append(lag)
        for _ in range(_STEADY_FRAMES):
            with camera.shot() as shot:
                if not shot.exposure.matches(first.exposure, _STEADY):
                    summary = f"it wanders from {_describe(wanted)} to {_describe(shot.exposure)}"
                    remedy = "upgrade python3-picamera2 and libcamera with apt"
                    return Finding("exposure", "fail", summary, remedy)
    summary = f"it locks, {max(lags)} frames after it is set"
    return Finding("exposure", "pass", summary, measured={"lag_frames": max(lags)})


def find_rotation(picture: Array, finder: FaceFinder) -> Rotation | None:
    """The turn that makes the face in a lit, unturned picture upright."""
    rows, columns, _ = picture.shape
    square = picture[:, (columns - rows) // 2 : (columns + rows) // 2]  # where the door looks
    shown = display(square, highlight(middle_of(square)))
    scores = {}
    for rotation in get_args(Rotation):
        turned = np.ascontiguousarray(np.rot90(shown, -rotation // 90))
        for face in finder.find(turned)[:1]:
            across, down = np.subtract(face.landmarks.right_eye, face.landmarks.left_eye)
            if abs(math.atan2(down, across)) < _MAX_ROLL_RAD:
                scores[rotation] = face.score
    return max(scores, key=scores.__getitem__, default=None)


def check_rotation(rotation: Rotation | None, settings: CameraSettings) -> Finding:
    if rotation is None:
        summary = "no face was seen, so left, right, up and down rest on camera.rotation"
        return Finding("orientation", "warn", summary, "face the camera from about 50 cm")
    if rotation == settings.rotation:
        return Finding("orientation", "pass", "the face is upright")
    summary = f"the picture is {_TURNED[(rotation - settings.rotation) % 360]}"
    return Finding("orientation", "fail", summary, settings={"camera.rotation": rotation})


def _describe(exposure: Exposure) -> str:
    time_s, gain, period_s = exposure
    return f"{1e3 * time_s:.1f} ms at gain {gain:.2f} every {1e3 * period_s:.1f} ms"
