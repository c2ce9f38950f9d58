import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery
from shadegate.identity.threshold import threshold_for

CALIBRATION = embedder_entry().calibration


def at(position):
    vector = np.full(128, 0.1, np.float32)
    vector[0] = position
    return vector


def test_the_nearest_template_names_its_person():
    match = Gallery({"a": [at(0), at(1)], "b": [at(2)]}).identify(at(1.2))
    assert (match.person, match.distance) == ("a", pytest.approx(0.2, abs=1e-4))


def test_two_people_about_as_near_match_neither():
    assert Gallery({"a": [at(0)], "b": [at(0.41)]}).identify(at(0.2)).person is None


def test_a_persons_own_second_template_is_no_runner_up():
    assert Gallery({"a": [at(0), at(0.41)]}).identify(at(0.2)).person == "a"


def test_a_larger_roster_tightens_the_search_but_not_a_card():
    crowd = Gallery({str(number): [at(2 * number)] for number in range(100)})
    assert Gallery({"0": [at(0)]}).identify(at(0.43)).person == "0"
    assert crowd.identify(at(0.43)).person is None
    assert crowd.verify("0", at(0.43)).person == "0"


def crowd(count, spread, seed=0):
    """People in 16 dimensions, about where real faces' near pairs thin out as fast."""
    return np.random.default_rng(seed).normal(0, spread, (count, 16)).astype(np.float32)


def gallery_of(faces, by_face=None):
    return Gallery({str(number): [face] for number, face in enumerate(faces)}, by_face)


# At 0.19, people are as alike as the calibration says. Only a larger site can show otherwise.
@pytest.mark.parametrize(("people", "spread"), [(20, 0.19), (100, 0.18), (300, 0.2), (2000, 0.24)])
def test_under_one_simulated_stranger_in_a_thousand_is_within_the_threshold(people, spread):
    faces = crowd(people, spread)
    gallery, strangers = gallery_of(faces), crowd(20_000, spread, seed=1)
    assert gallery.usable
    assert sum(gallery.identify(stranger).person is not None for stranger in strangers) < 20


def test_a_site_of_alike_people_gets_a_tighter_threshold_and_then_none():
    varied, alike, too_alike = (gallery_of(crowd(200, spread)) for spread in (0.25, 0.19, 0.12))
    assert varied.threshold > alike.threshold > too_alike.threshold
    assert (alike.usable, too_alike.usable) == (True, False)
    own_face = crowd(200, 0.12)[0]
    assert too_alike.identify(own_face).person is None
    assert too_alike.verify("0", own_face).person == "0"


def test_a_large_site_can_keep_entry_by_face_for_a_few():
    faces = crowd(3000, 0.18)
    assert not gallery_of(faces).usable
    assert gallery_of(faces, {str(number) for number in range(30)}).usable


def test_no_two_enrolled_people_are_within_the_threshold():
    assert Gallery({"a": [at(0)], "b": [at(0.38)]}).threshold < 0.38


def test_the_manuals_table_of_thresholds():
    limits = [
        round(threshold_for(CALIBRATION, people), 2) for people in (1, 10, 30, 100, 300, 1000)
    ]
    assert limits == [0.44, 0.44, 0.40, 0.37, 0.34, 0.31]


def test_a_card_needs_its_own_holders_face():
    gallery = Gallery({"a": [at(0)], "b": [at(1)]})
    assert gallery.verify("a", at(1)).person is None
    assert gallery.verify("unknown", at(1)).person is None


@pytest.mark.parametrize("templates", [{}, {"a": []}, {"a": [at(np.nan)]}])
def test_an_empty_gallery_matches_nobody(templates):
    gallery = Gallery(templates)
    assert (len(gallery), gallery.identify(at(0)), gallery.verify("a", at(0))) == (0, None, None)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38])
def test_a_broken_embedding_never_matches(bad):
    gallery = Gallery({"a": [at(1)]})
    assert gallery.identify(at(bad)).person is None
    assert gallery.verify("a", at(bad)).person is None


def test_a_damaged_template_hides_nobody_else():
    assert Gallery({"a": [at(np.nan)], "b": [at(0)]}).identify(at(0)).person == "b"


positions = st.floats(-1, 1)


@given(st.dictionaries(st.text(max_size=1), st.lists(positions, min_size=1, max_size=3)), positions)
def test_any_match_is_near_and_well_ahead_of_everyone_else(people, probe):
    gallery = Gallery({person: [at(p) for p in own] for person, own in people.items()})
    distances = {person: min(abs(p - probe) for p in own) for person, own in people.items()}
    if match := gallery.identify(at(probe)):
        nearest = distances.pop(match.person)
        assert nearest <= min(gallery.threshold, CALIBRATION.card_distance) + 0.002
        assert all(other - nearest >= CALIBRATION.margin - 0.002 for other in distances.values())


def test_others_near_come_once_each_and_nearest_first():
    at = {"me": [0, 1], "far": [3], "two": [1.3, -0.2], "near": [1.1]}
    gallery = Gallery({name: [np.array([x, 0.0]) for x in own] for name, own in at.items()})
    found = [(match.person, round(match.distance, 3)) for match in gallery.others_near("me", 0.5)]
    assert found == [("near", 0.1), ("two", 0.2)]
