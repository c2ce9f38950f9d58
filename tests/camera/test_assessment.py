"""Liveness and identity must come from one face and one light."""

import numpy as np
import pytest

from shadegate.camera.assessment import Assessor
from shadegate.capture.burst import Burst, Frame
from shadegate.capture.challenge import CHALLENGES
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from shadegate_host.synth.visitors import stage
from support.visitors import CAMERA, burst_of


@pytest.fixture(scope="module")
def assessor(model_folder):
    return Assessor(model_folder)


def staged(assessor, who, shown):
    portrait = public_portraits()[who]
    return stage(portrait, assessor.finder.find(portrait)[0], shown, CAMERA)


def distance_to(assessor, who, embedding):
    portrait = public_portraits()[who]
    template = assessor.embedder.embed(portrait, assessor.finder.find(portrait)[0])
    return np.linalg.norm(embedding - template)


def test_a_live_face_is_embedded_and_a_print_is_not(assessor):
    live = assessor.assess(burst_of(staged(assessor, ENROLLED, "live")))
    assert distance_to(assessor, ENROLLED, live.embedding) < 0.45  # strangers lie near 1.35
    printed = assessor.assess(burst_of(staged(assessor, ENROLLED, "flat_print")))
    assert (printed.liveness.verdict, printed.embedding) == ("spoof", None)
    assert distance_to(assessor, ENROLLED, printed.likeness) < 0.6


def test_a_picture_mirrored_over_a_live_stranger_does_not_lend_its_identity(assessor):
    ghost = 0.7 * staged(assessor, ENROLLED, "screen").glow
    assessment = assessor.assess(burst_of(staged(assessor, STRANGER, "live"), ghost))
    assert assessment.liveness.verdict == "live"
    assert distance_to(assessor, ENROLLED, assessment.embedding) > 1.1


def test_an_empty_doorstep_is_unsure(assessor):
    wall = np.full((300, 300, 3), 9000, np.uint16)
    assessment = assessor.assess(Burst(tuple(Frame(wall, lit) for lit in CHALLENGES[0])))
    assert (assessment.liveness.reason, assessment.embedding) == ("no_face", None)
