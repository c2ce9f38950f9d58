"""A burst that a screen lit and a webcam took, made fit for the door's own code."""

import io
import secrets
import time
import zipfile

import cv2
import numpy as np
from starlette.exceptions import HTTPException

from shadegate.arrays import Array, Floats
from shadegate.capture.burst import Burst, Frame
from shadegate.capture.burst_folder import burst_files
from shadegate.capture.challenge import Challenge, new_challenge
from shadegate.capture.encoding import to_light
from shadegate_host.web.console.uploads import open_photo

CHALLENGE_LIFE_S = 60
MAX_OPEN_CHALLENGES = 256
FRAME_SIDES_PX = range(96, 1281)
ZIP_FOLDER = "screen-flash-burst"
_CELLS = 16, 12  # across and down
_USABLE_LIGHT = 0.004, 0.9  # between noise and clipping


class Challenges:
    """Each is drawn here, and can be answered once."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[Challenge, float]] = {}

    def draw(self) -> tuple[str, Challenge]:
        if len(self._open) >= MAX_OPEN_CHALLENGES:
            del self._open[next(iter(self._open))]
        ticket, challenge = secrets.token_urlsafe(12), new_challenge()
        self._open[ticket] = challenge, time.monotonic() + CHALLENGE_LIFE_S
        return ticket, challenge

    def redeem(self, ticket: str) -> Challenge:
        challenge, expiry_s = self._open.pop(ticket, ((), -np.inf))
        if time.monotonic() > expiry_s:
            raise HTTPException(410, "that challenge is unknown, used or expired; flash again")
        return challenge


def burst_from_strip(body: bytes, challenge: Challenge) -> Burst:
    """`body` is an image of the frames, one above another, as the camera saw them."""
    photo = open_photo(body)
    if photo.long_px <= len(challenge) * FRAME_SIDES_PX[-1]:
        strip = photo.at_least(photo.long_px)
        rows, spare = divmod(len(strip), len(challenge))
        if not spare and rows in FRAME_SIDES_PX and strip.shape[1] in FRAME_SIDES_PX:
            return _at_one_exposure(np.split(strip, len(challenge)), challenge)
    sides = f"{FRAME_SIDES_PX[0]} to {FRAME_SIDES_PX[-1]} pixels a side"
    raise HTTPException(400, f"send {len(challenge)} equal frames of {sides}, one above another")


def zipped(burst: Burst) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in burst_files(burst).items():
            archive.writestr(f"{ZIP_FOLDER}/{name}", data)
    return content.getvalue()


def _at_one_exposure(images: list[Array], challenge: Challenge) -> Burst:
    """Undo the camera's own dimming, which most browsers cannot switch off."""
    lights = [to_light(image, "srgb") for image in images]
    gains = _gains(lights, np.array([not lit for lit in challenge]))
    frames = []
    for image, light, gain, lit in zip(images, lights, gains, challenge, strict=True):
        pixels = np.rint(light * np.float32(0xFFFF * gains.min() / gain)).astype(np.uint16)
        pixels[image == 0xFF] = 0xFFFF  # what clipped must still look clipped
        frames.append(Frame(pixels, lit))
    return Burst(tuple(frames), "linear")


def _gains(lights: list[Floats], is_unlit: Array) -> Floats:
    """Read each frame's exposure from the room beside the head, which the screen hardly reaches."""
    cells = np.array([cv2.resize(one, _CELLS, interpolation=cv2.INTER_AREA) for one in lights])
    room = cells[:, :8, [0, 1, -2, -1], 1].reshape(len(lights), -1)
    room = room[:, (room.min(axis=0) > _USABLE_LIGHT[0]) & (room.max(axis=0) < _USABLE_LIGHT[1])]
    if room.shape[1] < 4:
        return np.ones(len(lights), np.float32)
    gains = np.median(room / room[0], axis=1)
    # A camera only dims for a flash. A room that brightens is being lit by the screen.
    return np.minimum(gains, gains[is_unlit].max())
