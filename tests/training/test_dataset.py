import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.capture.video import spread_frames
from shadegate.errors import ShadegateError
from shadegate_host.lab.dataset.folder import Recording, list_recordings
from shadegate_host.lab.dataset.split import has_both, person_tag, split_by_person


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_folder_is_read_as_sets_come(tmp_path):
    touch(
        tmp_path,
        "README.jpg",
        "Bona_Fide/Ann/day 1/a.JPG",
        "Bona_Fide/loose.png",
        "print/ann /b.mp4",
    )
    touch(
        tmp_path, "print/Bo/burst/burst.json", "print/Bo/burst/0.png", "print/Bo/.draft/burst.json"
    )
    touch(tmp_path, "__MACOSX/Bo/x.jpg", "print/Bo/._x.jpg", "print/Bo/Thumbs.db")
    (tmp_path / "print" / "Bo" / "loop").symlink_to(tmp_path)
    assert {
        (one.label, one.person, one.medium) for one in list_recordings(tmp_path, "texture")
    } == {
        ("live", "ann", "photo"),
        ("live", None, "photo"),
        ("print", "ann", "video"),
        ("print", "bo", "burst"),
    }
    with pytest.raises(ShadegateError, match=r"needs bursts under live/<person>/ .* under print$"):
        list_recordings(tmp_path, "relief")


@given(
    people=st.lists(st.sampled_from([["live"], ["print"], ["live", "print"]]), max_size=30),
    medium=st.sampled_from(["burst", "photo"]),
    seed=st.integers(0, 9),
)
def test_parts_share_no_person_and_lose_none(people, medium, seed):
    recordings = [
        Recording(label, str(n), medium, "") for n, own in enumerate(people) for label in own
    ]
    try:
        split = split_by_person(recordings, seed)
    except ShadegateError:
        assert min(sum(label in own for own in people) for label in ("live", "print")) < 3
        return
    assert sum(len({one.person for one in part}) for part in split) == len(people)
    assert has_both(split.training)
    assert has_both(split.development)
    assert medium == "burst" or not split.validation


def test_kinds_of_attack_in_one_folder_are_not_taken_for_people(tmp_path):
    touch(
        tmp_path, "live/ann/a.jpg", "live/01/a.jpg", "spoof/Print/Ann/a.jpg", "spoof/phone/cy/a.jpg"
    )
    touch(tmp_path, "mask/17/01/a.jpg", "wrap/dee/ann/burst.json")
    assert {(one.label, one.person) for one in list_recordings(tmp_path, "texture")} == {
        ("live", "ann"),
        ("live", "01"),
        ("spoof/print", "ann"),
        ("spoof/phone", "cy"),
        ("mask", "17"),
        ("wrap", "dee"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_from_an_old_archive_crash_nothing(tmp_path):
    touch(tmp_path, "live/ann/a.jpg", "\udce9cran/ann/a.avi")
    _, attack = list_recordings(tmp_path, "texture")
    assert attack.label == r"\xe9cran"
    with pytest.raises(ShadegateError, match="not UTF-8; rename it"):
        next(spread_frames(tmp_path / attack.path, 1))


@given(known=st.integers(0, 10), seed=st.integers(0, 9))
def test_a_model_is_not_vetted_on_people_whom_its_start_has_learnt(known, seed):
    labels = ("live", "print")
    recordings = [Recording(label, str(n), "burst", "") for n in range(10) for label in labels]
    split = split_by_person(recordings, seed, {person_tag(str(n)) for n in range(known)})
    vetted_on = {int(one.person) for one in split.validation}
    assert all(person >= known for person in vetted_on)
    assert len(vetted_on) == 2 or known > 6
