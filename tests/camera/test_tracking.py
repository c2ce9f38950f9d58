import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shadegate.camera.tracking import GONE_S, Tracker
from shadegate.camera.viewfinder import Sighting

ANN, BEA = np.eye(2, 128)


def face(x=500.0, side_px=250.0):
    return Sighting(complex(x, 300), side_px, 0.55, np.empty(0))


def test_a_face_is_steady_only_after_two_looks_in_one_place():
    tracker = Tracker()
    looks = [[face(500)], [face(505)], [face(560)], [face(561)], [], [face(561)]]
    tracks = (tracker.update(seen, 0.1 * number) for number, seen in enumerate(looks))
    steady = [[track.steady for track in seen] for seen in tracks]
    assert steady == [[False], [True], [False], [True], [], [False]]


def test_time_spent_not_looking_ends_no_approach():
    tracker = Tracker()
    first = tracker.update([face()], 0.0)
    tracker.update([], 5.0)
    assert tracker.update([face()], 5.1) == first


def test_a_second_person_who_steps_in_front_has_a_track_of_their_own():
    tracker = Tracker()
    (behind,) = tracker.update([face(400)], 0.0)
    assert tracker.update([face(700, side_px=300), face(405)], 0.1)[1] is behind
    assert tracker.update([face(405)], 0.2) == [behind]


def test_only_a_lasting_change_of_likeness_rearms():
    (track,) = Tracker().update([face()], 0.0)
    track.note_verdict("live", retries=2)
    for likeness in (ANN, BEA, BEA, ANN, BEA, BEA):
        track.compare(likeness, 1.0)
        assert not track.awaiting
        assert track.in_doubt == (likeness is BEA)
    track.compare(BEA, 1.0)
    assert track.awaiting


def test_a_turn_that_a_card_asked_for_can_be_taken_back():
    tracker = Tracker()
    judged, new = tracker.update([face(300), face(700)], 0.0)
    judged.note_verdict("spoof", retries=2)
    for wanted in (True, False):
        judged.ask_again(wanted)
        new.ask_again(wanted)
        assert (judged.awaiting, new.awaiting) == (wanted, True)


@given(st.lists(st.tuples(st.integers(1, 15), st.floats(0, 1000)), min_size=1, max_size=20))
def test_an_approach_ends_exactly_when_the_face_stays_away(absences):
    tracker, now_s = Tracker(), 0.0
    (track,) = tracker.update([face()], now_s)
    for missed_looks, x in absences:
        for _ in range(missed_looks):
            tracker.update([], now_s := now_s + 0.125)
        before, (track,) = track, tracker.update([face(x)], now_s := now_s + 0.125)
        assert (track is not before) == ((missed_looks - 1) * 0.125 >= GONE_S)
        assert tracker.tracks == [track]
