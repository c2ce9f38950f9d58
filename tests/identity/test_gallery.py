import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery, are_one_person, is_same_person

CALIBRATION = embedder_entry().calibration


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def crowd(count, seed=0, in_common=0.3):
    """By default, about as alike as the calibration's people."""
    faces = unit(np.random.default_rng(seed).normal(size=(count, 128)))
    return unit(faces + in_common * unit(np.ones(128)))


def away(face, distance, seed=99):
    """Another face at exactly that distance."""
    step = crowd(1, seed)[0]
    step = unit(step - (step @ face) * face)
    cosine = 1 - distance**2 / 2
    return cosine * face + np.float32(np.sqrt(1 - cosine**2)) * step


def gallery_of(faces, by_face=None, **more):
    return Gallery({str(number): [face] for number, face in enumerate(faces)} | more, by_face)


ONE, OTHER = crowd(2)


def test_a_comparison_says_how_near_it_came_and_to_whom():
    gallery = gallery_of(crowd(300))
    found = [gallery.identify(away(ONE, distance)) for distance in (0.9, 1.04, 1.11)]
    assert [(each.outcome, each.person, each.resembles) for each in found] == [
        ("match", "0", "0"),
        ("near_miss", None, "0"),
        ("no_match", None, None),
    ]
    assert [each.distance for each in found] == pytest.approx([0.9, 1.04, 1.11], abs=1e-3)
    assert all(0.9 < each.limit < 1.04 for each in found)


def test_several_photos_together_come_nearer_than_any_one():
    photos = [away(ONE, 0.75, seed) for seed in range(1, 4)]
    today = away(ONE, 0.78)
    assert not any(Gallery({"a": [photo]}).identify(today, strict=True).person for photo in photos)
    assert Gallery({"a": photos}).identify(today, strict=True).person == "a"


def test_a_larger_roster_tightens_the_search_but_not_a_card():
    face, large = away(ONE, 1.01), gallery_of(crowd(2000))
    assert gallery_of([ONE]).identify(face).person == "0"
    assert large.identify(face).person is None
    assert large.verify("0", face).person == "0"


@pytest.mark.parametrize(
    ("people", "in_common"), [(1, 0.3), (20, 0.3), (300, 0.3), (2000, 0.3), (50, 0.7), (300, 0.7)]
)
def test_under_one_simulated_stranger_in_a_thousand_is_admitted(people, in_common):
    """Also where the site's people and its strangers are far more alike than those measured."""
    gallery, strangers = gallery_of(crowd(people, 0, in_common)), crowd(4000, 1, in_common)
    assert gallery.usable
    assert sum(gallery.identify(stranger).person is not None for stranger in strangers) < 4


def test_two_look_alikes_cost_only_themselves_their_entry_by_face():
    faces = crowd(300)
    plain, with_twin = gallery_of(faces), gallery_of(faces, twin=[away(ONE, 0.7, seed=7)])
    found = with_twin.identify(away(ONE, 0.3, seed=5))
    assert (found.outcome, found.person, found.resembles) == ("look_alike", None, "0")
    assert with_twin.verify("0", away(ONE, 0.3, seed=5)).person == "0"
    before, after = (each.identify(away(OTHER, 0.9)) for each in (plain, with_twin))
    assert after.person == "1"
    assert after.limit == pytest.approx(before.limit, abs=0.005)


def test_a_face_halfway_between_two_people_is_neither():
    assert gallery_of([ONE, OTHER]).identify(unit(ONE + OTHER)).outcome == "look_alike"


def test_a_huge_site_can_keep_entry_by_face_for_a_few():
    faces = crowd(30_000)
    everyone, few = gallery_of(faces), gallery_of(faces, {"0", "1"})
    assert (everyone.usable, everyone.identify(ONE).person) == (False, None)
    assert everyone.verify("0", ONE).person == "0"
    assert (few.usable, few.identify(ONE).person) == (True, "0")


def test_a_card_needs_its_own_holders_face():
    gallery = gallery_of([ONE, OTHER])
    assert gallery.verify("0", OTHER).person is None
    assert gallery.verify("unknown", OTHER).person is None


@pytest.mark.parametrize("templates", [{}, {"a": []}, {"a": [ONE * np.nan]}, {"a": [ONE * 0]}])
def test_an_empty_gallery_matches_nobody(templates):
    gallery = Gallery(templates)
    assert len(gallery) == 0
    assert gallery.identify(ONE).outcome == gallery.verify("a", ONE).outcome == "no_match"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38, 0, 0.01])
def test_a_broken_embedding_never_matches(bad):
    gallery, broken = gallery_of([ONE]), OTHER * np.float32(bad)
    assert gallery.identify(broken).person is None
    assert gallery.verify("0", broken).person is None


@pytest.mark.parametrize("damaged", [[ONE * np.nan], [OTHER, -OTHER]])
def test_a_damaged_template_hides_nobody_else(damaged):
    assert Gallery({"a": damaged, "b": [ONE]}).identify(ONE).person == "b"


@given(st.lists(st.floats(0, 1.5), min_size=1, max_size=14), st.booleans())
def test_any_match_is_near_and_well_ahead_of_everyone_else(distances, strict):
    gallery = gallery_of([away(ONE, distance, seed + 1) for seed, distance in enumerate(distances)])
    if person := gallery.identify(ONE, strict).person:
        nearest = distances.pop(int(person))
        assert nearest <= gallery.threshold + CALIBRATION.margin
        assert all(other - nearest >= CALIBRATION.margin - 0.002 for other in distances)


def test_neighbours_come_nearest_first_and_say_who_is_a_look_alike():
    others = [away(ONE, distance, seed + 1) for seed, distance in enumerate((0.98, 1.3, 0.5))]
    found = gallery_of(others, me=[ONE]).neighbours("me")
    assert [(each.person, each.is_look_alike) for each in found] == [("2", True), ("0", False)]


def test_photos_are_of_one_person_if_small_steps_link_them():
    between = unit(ONE + OTHER)
    assert are_one_person([ONE, OTHER, between])
    assert not are_one_person([ONE, away(ONE, 0.5), OTHER])
    assert is_same_person(ONE, between)
    assert not is_same_person(ONE, OTHER)
