"""The first paper's way: one flash, from a plain ring, two photos or a blinking video."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from shadegate.capture.encoding import to_display
from shadegate.cli import main
from shadegate.liveness.lbp import PATTERNS, lbp_codes, lbp_descriptor
from shadegate.liveness.models import LivenessModels
from shadegate.liveness.pair import flash_pair, normalised_ib
from shadegate_host.demo.cast import ENROLLED, Casting, public_portraits
from shadegate_host.synth.conditions import DARK
from support.recordings import plain, write_video

MODELS = LivenessModels()


def judged(burst):
    return MODELS.judge(burst, burst.landmarks)


def test_people_pass_and_the_papers_attacks_do_not():
    assert [judged(plain(seed=seed)).reason for seed in range(5)] == ["face_shading"] * 5
    for attack in ("flat_print", "curved_print", "glossy_print", "screen"):
        assert "live" not in [judged(plain(attack, seed)).verdict for seed in range(5)]


@pytest.mark.parametrize(("share", "reason"), [(DARK, "too_dark"), (0.002, "too_bright")])
def test_one_flash_needs_a_room_that_is_neither_dark_nor_sunlit(share, reason):
    liveness = judged(plain(ring_share=share))
    assert (liveness.verdict, liveness.reason) == ("unsure", reason)


def test_normalised_ib_forgets_how_strong_the_flash_is():
    bursts = [plain(ring_share=share, full_scale_electrons=1e7) for share in (0.1, 0.4)]
    weak, strong = (normalised_ib(flash_pair(burst, burst.landmarks)) for burst in bursts)
    assert weak.shape == (224, 186)
    assert np.median(np.abs(weak - strong)) < 0.1 * weak.std()


def test_lbp_has_nine_histograms_of_uniform_patterns():
    corner = np.array([[9, 0, 0], [0, 5, 0], [0, 0, 0]], np.uint8)
    assert lbp_codes(corner)[1, 1] == 128
    noise = np.random.default_rng(0).integers(256, size=(600, 600), dtype=np.uint8)
    shares = ((lbp_descriptor(noise) + 0.5) / 4).reshape(9, PATTERNS) ** 2
    assert shares.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert shares.min() > 0


@pytest.fixture(scope="module")
def pictures(model_folder):
    """For each thing shown: without a flash, and with one a moment later."""
    casting, made = Casting(model_folder), {}
    for shown in ("live", "curved_print"):
        room, *ring = casting.stage(public_portraits()[ENROLLED], shown, 450).layers
        flash = room + 0.25 * sum(ring)
        white = float(np.percentile(flash, 99.5))
        made[shown] = to_display(room, white), np.roll(to_display(flash, white), (3, 5), (0, 1))
    return made


def check(capsys, *paths):
    status = main(["check", *map(str, paths)])
    return status, [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_photos_are_taken_two_by_two_in_either_order(pictures, tmp_path, capsys):
    ambient, flash = pictures["live"]
    larger = cv2.resize(ambient, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)
    paths = [tmp_path / name for name in ("a.JPG", "b.png", "c.png", "d.png", "odd.png")]
    for path, picture in zip(paths, (flash, larger, *pictures["curved_print"], flash), strict=True):
        Image.fromarray(picture).save(path, quality=97)
    status, lines = check(capsys, *paths)
    assert status == 2
    assert [(line["verdict"], line["needs_card"]) for line in lines] == [
        ("live", True),
        ("spoof", True),
    ]


def test_a_video_needs_a_blinking_light(pictures, tmp_path, capsys):
    for shown, (ambient, flash) in pictures.items():
        write_video(tmp_path / f"{shown}.avi", ([ambient] * 3 + [flash] * 3) * 6)
    write_video(tmp_path / "steady.avi", [pictures["live"][1]] * 20)
    (tmp_path / "broken.mp4").write_text("no video")
    names = ("live.avi", "curved_print.avi", "broken.mp4", "steady.avi")
    status, lines = check(capsys, *(tmp_path / name for name in names))
    assert status == 2
    assert [line["verdict"] for line in lines] == ["live", "spoof", "unsure"]
