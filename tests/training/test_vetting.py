import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.capture.burst import Landmarks
from shadegate.errors import ShadegateError
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.model_folder import SHIPPED_FOLDER, deployable_files
from shadegate.liveness.models import LivenessModels
from shadegate_host.lab.training import vetting
from shadegate_host.lab.training.threshold import balancing_errors
from shadegate_host.lab.training.validation import ValidationResult, _attacks, _validate
from support.recordings import plain
from support.site_models import site_model


def outcomes(count, label, admitted, texture=None, shipped=None, plain=False):
    shipped = admitted if shipped is None else shipped
    return [
        ValidationResult(label, plain, admitted, shipped, admitted or plain, texture, False)
    ] * count


def test_no_veto_where_shape_already_stops_everything():
    results = outcomes(50, "live", True, 0.9) + outcomes(50, "print", False, 0.1)
    assert "stops 0 of 50" in vetting.veto_refusals(results, 3, 0.5)[0]


def test_a_veto_needs_people_a_gain_and_a_small_cost():
    attacks, live = outcomes(20, "mask", True, 0.1), outcomes(50, "live", True, 0.9)
    assert vetting.veto_refusals(live + attacks, 2, 0.5) == []
    assert vetting.veto_refusals(live + attacks, 1, 0.5)
    assert vetting.veto_refusals(live + attacks[:4], 2, 0.5)
    assert vetting.veto_refusals(live + outcomes(5, "live", True, 0.2) + attacks, 2, 0.5)


def test_the_card_stays_unless_texture_alone_stops_every_attack():
    live = outcomes(20, "live", True, 0.9, plain=True)
    prints = outcomes(60, "print", False, 0.1, plain=True)
    assert vetting.stops_forged_ib(live + prints, 0.5)
    assert not vetting.stops_forged_ib(live + prints, None)
    assert not vetting.stops_forged_ib(live + prints[1:], 0.5)
    assert not vetting.stops_forged_ib(
        live + prints + outcomes(1, "mask", False, 0.8, plain=True), 0.5
    )


def test_a_gain_on_one_attack_excuses_no_loss_on_another():
    results = outcomes(9, "patch", False, shipped=True) + outcomes(2, "wrap", True, shipped=False)
    assert "2 more of wrap" in next(vetting.worse_than_shipped(results, "standard"))
    assert list(vetting.worse_than_shipped(results[:-1], "standard")) == []


@given(st.floats(0.01, 0.48), st.floats(0, 0.5), st.integers(1, 20))
def test_a_threshold_parts_scores_that_can_be_parted(gap, low, count):
    threshold = balancing_errors(np.full(count, low + gap), np.full(count, low))
    assert low < threshold <= low + gap


@pytest.mark.parametrize(("role", "scale"), [("pair", 0.2), ("texture", 1)])
def test_attacks_that_no_model_judged_do_not_free_a_door_of_its_card(role, scale):
    """They were recorded from too far for the flash, or in grey, on which texture abstains."""
    face, attack = plain(), plain("flat_print")
    features = BurstFeatures(attack, Landmarks(*(scale * np.array(attack.landmarks))))
    result = _validate(
        SHIPPED_FOLDER, role, BurstFeatures(face, face.landmarks).pair, "print", features
    )
    live, veto_score = (
        outcomes(20, "live", True, 0.9, plain=True),
        0.5 if role == "texture" else None,
    )
    assert not vetting.stops_forged_ib(live + [result] * 60, veto_score)


def test_texture_whose_veto_was_removed_goes_on_no_door(tmp_path):
    path = site_model(tmp_path, "light-cnn") / "light-cnn.json"
    path.write_text(path.read_text(), encoding="utf-8-sig")  # as Notepad saves it
    with pytest.raises(ShadegateError, match="its veto has been removed"):
        deployable_files(tmp_path)


def test_a_model_that_admits_nobody_is_refused_without_any_recordings():
    bursts = dict(_attacks("pair", range(1)))
    assert LivenessModels().judge(bursts["live"], bursts["live"].landmarks).verdict == "live"
    refusals = vetting.worse_than_shipped(outcomes(60, "live", False, shipped=True), "standard")
    assert "refuses 60 more of 60 standard live" in next(refusals)
