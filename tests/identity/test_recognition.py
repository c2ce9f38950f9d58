"""The whole path from a photograph to a name. With `-s` it prints the manual's figures."""

import csv
from collections import Counter, defaultdict

import numpy as np
import pytest

from shadegate.identity.embedder import Embedder
from shadegate.identity.gallery import Gallery
from shadegate.vision.faces import FaceFinder
from shadegate_host.photos.portraits import PortraitReader
from support.portraits import admiral, astronaut, framed_astronaut
from support.recognition import outcomes


@pytest.fixture(scope="module")
def embed(model_folder):
    finder, embedder = FaceFinder(model_folder), Embedder(model_folder)

    def embed_only_face(image):
        (face,) = finder.find(image)
        return embedder.embed(image, face)

    return embed_only_face


@pytest.fixture(scope="module")
def read(model_folder):
    """As `enrol` and `identify` read a photo."""
    reader = PortraitReader()
    return lambda path, to_enrol: reader.embed(path.read_bytes(), to_enrol)


def assert_strangers_kept_out(counts):
    assert counts["misnamed"] == counts["stranger_matched"] == 0
    assert counts["others_card"] < counts["other_cards_tried"] / 10_000 + 1


@pytest.mark.parametrize(("eyes_px", "roll_deg"), [(45, 0), (70, -20), (180, 10)])
def test_a_face_is_recognised_at_another_size_and_tilt(embed, eyes_px, roll_deg):
    gallery = Gallery({"astronaut": [embed(astronaut())], "admiral": [embed(admiral())]})
    frame, _ = framed_astronaut((1152, 648), eyes_px, (500, 320), roll_deg)
    assert gallery.identify(embed(frame)).person == "astronaut"


def test_a_stranger_is_not_recognised(embed):
    assert Gallery({"astronaut": [embed(astronaut())]}).identify(embed(admiral())).person is None


@pytest.fixture(scope="module")
def london(read, test_data):
    """Each person's template, and their smiling face."""
    photos = sorted(test_data.glob("london/neutral/*.jpg"))
    templates = {photo.stem: [read(photo, True)] for photo in photos}
    return templates, {x: read(test_data / f"london/smiling/{x}.jpg", False) for x in templates}


def test_london_enrolled_neutral_and_presented_smiling(london, test_data):
    templates, faces = london
    rows = csv.DictReader((test_data / "london/people.csv").read_text().splitlines())
    groups = {row["face_id"]: (row["face_eth"], row["face_gender"], "all") for row in rows}
    counts = defaultdict(Counter)
    for person, own_groups in groups.items():
        result = outcomes(templates, person, faces[person])
        for group in own_groups:
            counts[group].update(result)
    print("", *(f"London, {group}: {dict(c)}" for group, c in sorted(counts.items())), sep="\n")
    assert counts["all"]["recognised"] == len(groups)
    assert_strangers_kept_out(counts["all"])


@pytest.mark.parametrize("size", [2, 4, 8, 16])
def test_a_household_keeps_out_strangers_from_the_same_studio(london, size):
    (templates, faces), random, admitted = london, np.random.default_rng(size), []
    for _ in range(200):
        people = random.permutation(list(templates))
        gallery = Gallery({person: templates[person] for person in people[:size]})
        admitted += [bool(gallery.identify(faces[person]).person) for person in people[size:]]
    print(f"\nLondon, {size} enrolled: {1000 * np.mean(admitted):.2f} in 1,000 admitted")
    assert np.mean(admitted) < 1e-3


@pytest.fixture(scope="module")
def orl(read, test_data):
    folders = sorted(test_data.glob("orl/s*"))
    return {f.name: [read(f / f"{n}.png", n <= 3) for n in range(1, 11)] for f in folders}


@pytest.mark.parametrize(("enrolled", "least_recognised"), [(1, 0.98), (3, 0.98)])
def test_orl_across_pose_and_expression(orl, enrolled, least_recognised):
    templates = {person: photos[:enrolled] for person, photos in orl.items()}
    counts = Counter()
    for person, photos in orl.items():
        for probe in photos[enrolled:]:
            counts.update(outcomes(templates, person, probe))
    print(
        f"\nORL, {enrolled} enrolled, threshold {Gallery(templates).threshold:.3f}: {dict(counts)}"
    )
    assert counts["recognised"] >= least_recognised * counts["tries"]
    assert_strangers_kept_out(counts)


def test_the_chip_is_upright_with_the_eyes_where_sface_wants_them(model_folder):
    frame, truth = framed_astronaut((640, 480), 90, (300, 240), 20)
    transform = Embedder(model_folder).chip_transform(FaceFinder(model_folder).find(frame)[0])
    eyes = truth[:2] @ transform[:, :2].T + transform[:, 2]
    assert np.abs(eyes - [(38.3, 51.7), (73.5, 51.5)]).max() < 4
