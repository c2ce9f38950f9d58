from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadegate.capture.burst import Burst, Frame, Landmarks
from shadegate.capture.challenge import CHALLENGES, new_challenge
from shadegate.liveness import quality
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.models import LivenessModels
from shadegate.segments import HALVES, UNLIT, WHOLE_RING
from shadegate_host.synth.conditions import DARK, SUNLIGHT
from shadegate_host.synth.presentations import ATTACKS
from support.bursts import relabelled, simulated, with_frames

MODELS = LivenessModels()


def judged(burst):
    return MODELS.judge(burst, burst.landmarks)


@pytest.fixture(scope="module")
def visitor():
    burst = simulated()
    assert judged(burst).verdict == "live"
    return burst


@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {"ring_share": DARK},
        {"ring_share": 0.1},
        {"encoding": "srgb", "bits": 8, "jpeg_quality": 95},
        {"strobing": "singles"},
        {"strobing": "mixed"},
        {"drift_mm": 4, "turn_deg": 0.5},
        {"room_drift": 0.1},
        {"peak": 0.05, "full_scale_electrons": 400_000},
    ],
    ids=str,
)
def test_people_are_live(conditions):
    assert [judged(simulated(seed=seed, **conditions)).verdict for seed in range(5)] == ["live"] * 5


@pytest.mark.parametrize("attack", ATTACKS)
def test_attacks_are_never_live(attack):
    assert "live" not in [judged(simulated(attack, seed)).verdict for seed in range(8)]


@pytest.mark.parametrize("attack", ["flat_print", "curved_print", "half_mask"])
def test_a_clearly_seen_attack_is_a_spoof(attack):
    liveness = judged(simulated(attack))
    assert (liveness.verdict, liveness.reason, liveness.advice) == ("spoof", "no_face_relief", None)


@pytest.mark.parametrize(
    ("conditions", "reason", "advice"),
    [
        ({"ring_share": SUNLIGHT}, "too_bright", "shade_face"),
        ({"blur_mm": 4}, "blurred", "hold_still"),
        ({"peak": 2.5}, "overexposed", "step_back"),
        ({"ring_share": 0.05, "full_scale_electrons": 300}, "too_noisy", "come_closer"),
    ],
)
def test_a_poor_burst_of_a_person_is_unsure_with_advice(conditions, reason, advice):
    liveness = judged(simulated(**conditions))
    assert (liveness.verdict, liveness.reason, liveness.advice) == ("unsure", reason, advice)


@pytest.mark.parametrize("drift_mm", [12, 25, 50])
def test_fast_movement_raises_no_alarm(drift_mm):
    verdicts = [judged(simulated(seed=seed, drift_mm=drift_mm)).verdict for seed in range(6)]
    assert "spoof" not in verdicts


def test_only_the_true_order_of_all_challenges_is_accepted(visitor):
    truth = tuple(frame.lit for frame in visitor.frames)
    near_misses = [c for c in CHALLENGES if sum(map(frozenset.__ne__, c, truth)) <= 2]
    accepted = [
        challenge
        for challenge in {*near_misses, *CHALLENGES[::13]}
        if judged(relabelled(visitor, challenge)).verdict == "live"
    ]
    assert accepted == [truth]


def test_a_challenge_has_over_a_thousand_answers_and_makes_one_flash():
    assert len(set(CHALLENGES)) == 1560
    assert {tuple(map(len, challenge)) for challenge in CHALLENGES} == {(0, 2, 2, 2, 2, 2, 2, 0)}
    assert len({new_challenge() for _ in range(50)}) > 40


def test_a_face_swapped_in_mid_burst_is_refused(visitor):
    mirrored = with_frames(visitor, lambda n, f: replace(f, pixels=f.pixels[::-1]) if n > 4 else f)
    assert judged(mirrored).verdict != "live"


@pytest.mark.parametrize(
    "lit",
    [[WHOLE_RING, HALVES[0]] * 3, [HALVES[0], HALVES[1]] * 3, [UNLIT] * 6],
    ids=["ring", "line", "none"],
)
def test_patterns_that_do_not_span_the_ring_are_unsure(visitor, lit):
    liveness = judged(relabelled(visitor, [UNLIT, *lit, UNLIT]))
    assert (liveness.verdict, liveness.reason) == ("unsure", "patterns_do_not_span_ring")


def test_a_face_partly_out_of_frame_is_unsure(visitor):
    mouth_row = int(visitor.landmarks.mouth[1])
    cut = with_frames(visitor, lambda _, frame: replace(frame, pixels=frame.pixels[:mouth_row]))
    assert judged(cut).reason == "out_of_frame"


@pytest.mark.parametrize("field", ["slopes", "reliability", "residuals", "brightness", "noise"])
def test_a_nan_anywhere_in_the_evidence_denies(visitor, field):
    evidence = judged(visitor).evidence
    spoiled = replace(evidence.shading, **{field: getattr(evidence.shading, field) * np.nan})
    features = BurstFeatures(visitor, visitor.landmarks)
    features.evidence = replace(evidence, shading=spoiled)
    assert MODELS.weigh(features).verdict != "live"


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    picture=st.sampled_from(["black", "white", "noise", "specks", "ramp"]),
    challenge=st.sampled_from(CHALLENGES) | st.just((UNLIT, WHOLE_RING, UNLIT)),
    nudges=st.lists(
        st.floats(-15, 15) | st.floats(-500, 500) | st.just(np.nan), min_size=6, max_size=6
    ),
    dtype=st.sampled_from([np.uint8, np.uint16]),
)
def test_pictures_of_nothing_neither_pass_nor_crash(picture, challenge, nudges, dtype):
    rng, shape = np.random.default_rng(0), (192, 168)
    draw = {
        "black": lambda lit: np.zeros(shape),
        "white": lambda lit: np.ones(shape),
        "noise": lambda lit: rng.random(shape) * (0.2 + 0.3 * len(lit)),
        "specks": lambda lit: rng.random(shape) > 0.999,
        "ramp": lambda lit: np.indices(shape)[0] / 600 * (1 + len(lit)),
    }[picture]
    frames = [Frame((draw(lit) * np.iinfo(dtype).max).astype(dtype), lit) for lit in challenge]
    points = np.array([(35, 46), (132, 46), (83, 151)]) + np.reshape(nudges, (3, 2))
    liveness = MODELS.judge(Burst(tuple(frames)), Landmarks(*map(tuple, points)))
    assert liveness.verdict != "live"
    assert liveness.verdict == "spoof" or liveness.advice == quality.ADVICE[liveness.reason]
