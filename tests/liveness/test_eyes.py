"""The eye check: a face's relief is not enough without a cornea that mirrors the ring."""

from dataclasses import replace

import numpy as np
import pytest

from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.glints import describe_spots, mirrored
from shadegate.liveness.models import LivenessModels
from shadegate_host.lab.evaluation.yale import yale_cases
from shadegate_host.synth.busts import WITHOUT_CORNEAS
from shadegate_host.synth.presentations import Presentation
from support.bursts import presented, simulated
from support.site_models import site_model

MODELS, WITHOUT_CHECK = LivenessModels(), LivenessModels(eye_check=False)


def judged(burst, models=MODELS):
    return models.judge(burst, burst.landmarks)


def dulled(where):
    """A real face, which mirrors nothing where `where(view)` holds."""

    def present(person, _rng):
        surface = person.surface
        return Presentation(replace(surface, gloss=surface.gloss * ~where(person.bare.view)))

    return present


@pytest.mark.parametrize("attack", [*WITHOUT_CORNEAS, "bead_eyes"])
def test_a_true_shape_without_corneas_is_refused_for_its_eyes(attack):
    verdicts = [judged(simulated(attack, seed)) for seed in range(6)]
    assert "live" not in [liveness.verdict for liveness in verdicts]
    assert sum(liveness.reason == "no_eye_reflection" for liveness in verdicts) >= 4


def test_the_refusal_advises_and_raises_no_alarm():
    liveness = judged(simulated("closed_eyes"))
    assert (liveness.verdict, liveness.advice, liveness.score) == ("unsure", "open_eyes", 0)
    assert liveness.shading  # for the console's pictures, and to say whom it imitates


def test_with_the_check_off_a_bust_passes_and_the_eyes_are_still_reported():
    bust, person = (judged(simulated(kind), WITHOUT_CHECK) for kind in ("bust", "live"))
    assert (bust.verdict, bust.eyes_seen) == ("live", False)
    assert (person.verdict, person.eyes_seen) == ("live", True)


@pytest.mark.parametrize("seed", range(3))
def test_the_corneas_alone_decide_and_one_is_enough(seed):
    one_eye = dulled(lambda view: (view.y_mm < 10) & (view.x_mm > 0))
    neither = dulled(lambda view: view.y_mm < 10)
    assert judged(presented(one_eye, seed)).verdict == "live"
    assert judged(presented(neither, seed)).reason == "no_eye_reflection"


def test_a_sites_own_relief_model_gets_the_shipped_eye_check(tmp_path):
    models = LivenessModels(site_model(tmp_path / "models", "relief"))
    assert judged(simulated(), models).verdict == "live"
    assert judged(simulated("bust"), models).reason == "no_eye_reflection"


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_nan_in_the_eyes_denies():
    burst = simulated()
    features = BurstFeatures(burst, burst.landmarks)
    features.eye_windows = features.eye_windows * np.float32("nan")
    assert MODELS.weigh(features).verdict == "unsure"


def test_training_mirrors_a_description_as_a_mirror_would():
    burst = simulated()
    windows = BurstFeatures(burst, burst.landmarks).eye_windows
    in_a_mirror = windows[:, :, ::-1] * np.array([1, -1, 1], np.float32)[:, None, None]
    expected, found = mirrored(describe_spots(windows)), describe_spots(in_a_mirror)
    shapes = np.s_[:, :54]
    assert np.sort(found[shapes], 0) == pytest.approx(np.sort(expected[shapes], 0), abs=0.3)


def test_real_people_pass_and_their_busts_do_not(test_data):
    """In the last case the face also leaves the picture's edge."""
    cases = {case.name: case for case in yale_cases(test_data / "yale-b", 20, development=True)}

    def passing(name):
        bursts = (cases[name].make(n, np.random.default_rng([404, n])) for n in range(20))
        return sum(judged(burst).verdict == "live" for burst in bursts)

    assert passing("bust") == passing("varnished_bust") == 0
    assert min(map(passing, ["indoors", "1 mm a pixel", "drifting 13 mm and 3 degrees"])) >= 19
