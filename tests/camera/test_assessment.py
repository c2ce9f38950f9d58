"""Liveness and identity must come from one face and one light."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from shadegate.camera.assessment import Assessor, opening_of
from shadegate.capture.burst import Burst, Frame
from shadegate.capture.challenge import CHALLENGES
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from shadegate_host.synth.visitors import stage
from support.visitors import CAMERA, burst_of


@pytest.fixture(scope="module")
def assessor(model_folder):
    return Assessor(model_folder)


@cache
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


def test_work_begun_early_gives_the_verdict_of_the_whole_burst(assessor):
    still = burst_of(staged(assessor, ENROLLED, "live"))
    frames = (
        replace(frame, pixels=np.roll(frame.pixels, number // 2, axis=1))
        for number, frame in enumerate(still.frames)
    )
    burst = Burst(tuple(frames))
    early = assessor.begin(opening_of(burst))
    staged_work = assessor.assess(burst, early).liveness
    at_once = assessor.liveness_models.judge(burst, early.face.landmarks)
    assert (staged_work.verdict, at_once.verdict) == ("live", "live")
    motions = [each.evidence.registration.motions for each in (staged_work, at_once)]
    np.testing.assert_allclose(*motions, atol=1e-4)
    np.testing.assert_allclose(staged_work.shading.slopes, at_once.shading.slopes, atol=1e-4)


def test_texture_that_was_scored_early_can_veto(model_folder, assessor):
    burst, vetoing = burst_of(staged(assessor, ENROLLED, "live")), Assessor(model_folder)
    vetoing.liveness_models.veto_score = 1.1
    early = vetoing.begin(opening_of(burst))
    assert 0 <= early.measured.texture_score <= 1
    assert vetoing.assess(burst, early).liveness.reason == "recaptured_texture"


def test_the_early_embedding_is_dropped_if_the_last_frame_shows_other_room_light(assessor):
    visitor = staged(assessor, STRANGER, "live")
    steady = burst_of(visitor)
    early = assessor.begin(opening_of(steady))
    assert assessor.assess(steady, early).embedding is early.embedding
    ghostly = burst_of(visitor, 0.02 * staged(assessor, ENROLLED, "screen").glow)
    assessment = assessor.assess(Burst(steady.frames[:-1] + ghostly.frames[-1:]), early)
    assert assessment.liveness.verdict == "live"
    assert not np.array_equal(assessment.embedding, early.embedding)


@pytest.mark.parametrize("swapped_at", range(2, 7))
def test_a_face_that_is_swapped_in_mid_burst_is_refused(assessor, swapped_at):
    first = burst_of(staged(assessor, ENROLLED, "flat_print")).frames[:swapped_at]
    later = burst_of(staged(assessor, STRANGER, "live")).frames[swapped_at:]
    assert assessor.assess(Burst(first + later)).embedding is None


def test_an_empty_doorstep_is_unsure(assessor):
    wall = np.full((300, 300, 3), 9000, np.uint16)
    assessment = assessor.assess(Burst(tuple(Frame(wall, lit) for lit in CHALLENGES[0])))
    assert (assessment.liveness.reason, assessment.embedding) == ("no_face", None)
