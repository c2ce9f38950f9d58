"""The camera and the ring together. Each check goes on with what the ones before it corrected."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from shadegate.arrays import Array
from shadegate.camera.assessment import Assessor
from shadegate.capture.mains import FIRST_PROBE
from shadegate.capture.metering import TARGET_LEVEL, USUAL_FLASH_RATE, highlight, middle_of, rate_of
from shadegate.capture.timing import green, ring_lit, smoothed
from shadegate.config import Config
from shadegate.doctor.camera import (
    check_exposure_lock,
    check_mode,
    check_rotation,
    expose_and_wait,
    find_rotation,
)
from shadegate.doctor.decision import check_decision
from shadegate.doctor.findings import Finding, skipped
from shadegate.doctor.flash import STEP, record_flash
from shadegate.doctor.ring_light import check_room_light
from shadegate.doctor.segments import check_segments, measure_segments
from shadegate.doctor.timing import check_timing, measure_timing
from shadegate.errors import ShadegateError
from shadegate.hardware.camera import Camera, CameraLostError, Exposure
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.ring import Ring

log = logging.getLogger(__name__)

CHECKS = (
    "models",
    "camera",
    "exposure",
    "ring",
    "orientation",
    "timing",
    "segments",
    "decision",
    "eyes",
)
_LONGEST_S, _PERIOD_S = 0.01, 0.05  # the period repeats the flicker of either mains
_METERING_FLASHES = 3
_MIN_ADDED_RATE, _MIN_ADDED_SHARE = 0.25, 0.08
_NO_LIGHT = "the ring adds no light to the picture; stand about 50 cm away, out of the sun, "


def check_optics(config: Config) -> Generator[Finding, None, None]:
    if not config.door.uses_camera:
        yield from skipped(CHECKS, "this door takes cards only")
        return
    left = ["room_light" if config.ring.plain and each == "segments" else each for each in CHECKS]
    try:
        for finding in _checks(config):
            left.remove(finding.check)
            yield finding
    except CameraLostError as error:
        yield Finding(left.pop(0), "fail", f"the camera stalled: {error}", "check its ribbon cable")
    except ShadegateError as error:
        yield Finding(left.pop(0), "fail", str(error))
    yield from skipped(left, "mend the failure above first")


def _checks(config: Config) -> Iterator[Finding]:
    """In the order of CHECKS, ending early where a failure would spoil the rest."""
    door = config.door
    assessor = Assessor(door.model_folder, door.liveness_folder, config.ring.plain, door.eye_check)
    yield _check_models(config, assessor)
    # Unturned and uncorrected, so that rows and timestamps are the sensor's own.
    as_built = CameraSettings(
        **config.camera.model_dump(include={"number", "sensor_size", "infrared"})
    )
    with closing(Camera(as_built, FIRST_PROBE)) as camera:
        yield (mode := check_mode(camera, config.camera))
        yield (lock := check_exposure_lock(camera))
        if "fail" in (mode.status, lock.status):
            return
        ring = Ring(config.ring)
        log.warning("THE RING WILL FLASH: face the camera from about 50 cm, and keep still")
        exposure, picture = _meter(camera, ring, config)
        yield Finding("ring", "pass", "its light shows in the picture")
        rotation = find_rotation(picture, assessor.finder)
        yield (upright := check_rotation(rotation, config.camera))
        timing = measure_timing(camera, ring, exposure)
        yield (timed := check_timing(timing, config.camera, camera.limits.readout_s))
    corrected = _with(config.camera, upright, timed)
    with closing(Camera(corrected, exposure)) as camera:
        expose_and_wait(camera, exposure)
        if ring.plain:
            light = check_room_light(camera, ring)
        else:
            light = check_segments(measure_segments(camera, ring), config.ring)
        yield light
    if rotation is None:
        yield from skipped(["decision", "eyes"], "it needs a face")
    elif light.status != "fail":
        yield from check_decision(config, corrected, ring, assessor)


def _check_models(config: Config, assessor: Assessor) -> Finding:
    if not assessor.needs_card:
        return Finding("models", "pass", "all are present and match their hashes")
    summary = "none was validated on site, so a face needs a card too at this plain ring"
    if config.cards:
        return Finding("models", "pass", summary, "see docs/recording.md")
    remedy = "the daemon will not start; name a reader in [cards], or see docs/recording.md"
    return Finding("models", "fail", summary, remedy)


def _with(settings: CameraSettings, *findings: Finding) -> CameraSettings:
    changes = {
        key.removeprefix("camera."): value
        for finding in findings
        for key, value in finding.settings.items()
    }
    return settings.model_copy(update=changes)


def _meter(camera: Camera, ring: Ring, config: Config) -> tuple[Exposure, Array]:
    """Return an exposure that suits the subject under the whole ring, and a picture so lit."""
    with camera.shot() as shot:
        level = highlight(middle_of(shot.read_rgb(camera.view, STEP)))
    lit_rate = rate_of(level, shot.exposure.product_s) + USUAL_FLASH_RATE
    for _ in range(_METERING_FLASHES):
        expose_and_wait(camera, _exposure_for(lit_rate, camera))
        flash = record_flash(camera, ring)
        lit, product_s = flash.rise.after[0], flash.exposure.product_s
        # A change that the fall does not undo was the room's, or a movement.
        added = np.minimum(
            smoothed(green(lit) - green(flash.rise.before[-1])),
            smoothed(green(flash.fall.before[-1]) - green(flash.fall.after[0])),
        )
        subject = ring_lit(added)
        level = highlight(lit.pixels[subject] if subject.any() else lit.pixels)
        lit_rate = rate_of(level, product_s)
        if level < 1:
            break
    if not np.percentile(added, 99) > max(_MIN_ADDED_RATE * product_s, _MIN_ADDED_SHARE * level):
        raise ShadegateError(_NO_LIGHT + _ring_remedy(config))
    return _exposure_for(lit_rate, camera), lit.pixels


def _exposure_for(lit_rate: float, camera: Camera) -> Exposure:
    limits, product_s = camera.limits, TARGET_LEVEL / lit_rate
    time_s = float(np.clip(product_s / limits.min_gain, 10 * limits.min_time_s, _LONGEST_S))
    gain = float(np.clip(product_s / time_s, limits.min_gain, limits.max_gain))
    return Exposure(time_s, gain, _PERIOD_S)


def _ring_remedy(config: Config) -> str:
    if config.ring.ws2812:
        return (
            "and check its supply and its data wire; "
            "if it stays white, fix the core clock in config.txt (see docs/hardware.md)"
        )
    if config.camera.infrared:
        return "and check its supply, its pins, and that the camera is a NoIR one"
    return "and check its supply and its pins"
