"""Recognition in everyday photos: `make recognition` prints the manual's figures.

People with even numbers set the limits and the int8 ranges. Rates are counted on the others.
"""

import zipfile
from collections import Counter, defaultdict
from pathlib import PurePath

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from shadegate.camera.assessment import Assessor
from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery
from shadegate_host.commands.calibrate import calibration_from
from shadegate_host.photos.portraits import PortraitReader, read_each
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.synth.visitors import stage
from support.visitors import CAMERA, burst_of

pytestmark = pytest.mark.timeout(1800)
DRAWS = 30  # of who is enrolled, and with which photos
# Model-labelled: each pair is as near as one person's photos are, and looks like twins or like one
# person under two numbers. Errors between them are counted apart.
DOUBLES = [{"1911", "2647"}, {"0762", "1845"}, {"0775", "1785"}]


def read_both_ways(reader, content):
    """Return the embedding, and whether `enrol` would take the photo too."""
    try:
        return reader.embed(content), True
    except RefusedError:
        return reader.embed(content, to_enrol=False), False


@pytest.fixture(scope="module")
def contents(test_data):
    files = {}
    for path in sorted(test_data.glob("lfw/*.zip")):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".jpg")]
            files |= {name: archive.read(name) for name in sorted(names)}
    return files


@pytest.fixture(scope="module")
def lfw(contents, model_folder):
    """Each person's photos. One in which `identify` finds no single face has no embedding."""
    people = defaultdict(list)
    results = read_each(list(contents.values()), read_both_ways)
    for name, result in zip(contents, results, strict=True):
        is_refused = isinstance(result, RefusedError)
        people[PurePath(name).parent.name].append((None, False) if is_refused else result)
    return people


def half(lfw, remainder):
    return [person for person in lfw if int(person) % 2 == remainder]


def draw_site(lfw, size, photos_each, random):
    """Return the templates, the enrolled people's other photos, and strangers' photos.

    Beyond 1,000, people from the calibration fill the roster, and are not counted.
    """
    held_out = list(random.permutation(half(lfw, 1)))
    if photos_each > 1:  # few people have that many photos and one more
        held_out.sort(key=lambda person: len(lfw[person]) <= photos_each)
    counted, strangers = held_out[: min(size, 1000)], held_out[min(size, 1000) :]
    fillers = list(random.permutation(half(lfw, 0))[: size - len(counted)])
    templates, visits = {}, []
    for person in counted + fillers:
        photos = [lfw[person][number] for number in random.permutation(len(lfw[person]))]
        given, later = photos[:photos_each], photos[photos_each:]
        if all(is_taken for _, is_taken in given):
            templates[person] = [face for face, _ in given]
            visits += [(person, face) for face, _ in later if int(person) % 2]
    unknown = [(one, face) for one in strangers for face, _ in lfw[one] if face is not None]
    return templates, visits, unknown


def error(kind, person, named):
    if named in {None, person}:
        return []
    return [f"{kind}_as_double" if {person, named} in DOUBLES else kind]


def count(lfw, size, photos_each):
    """A later photo in which no single face is found counts as not recognised."""
    counts, random = Counter(), np.random.default_rng(size)
    for _ in range(DRAWS * max(1, 300 // size)):
        templates, visits, strangers = draw_site(lfw, size, photos_each, random)
        gallery = Gallery(templates)
        assert gallery.usable
        counts.update(visits=len(visits), strangers=len(strangers))
        for person, face in (visit for visit in visits if visit[1] is not None):
            found = gallery.identify(face)
            counts.update(
                recognised=int(found.person == person),
                near_miss=int(found.person is None and found.resembles == person),
                with_card=int(gallery.verify(person, face).person == person),
            )
            counts.update(error("misnamed", person, found.person))
        cards = random.choice(list(templates), (len(strangers), 10))
        for (person, face), holders in zip(strangers, cards, strict=True):
            counts.update(error("admitted", person, gallery.identify(face).person))
            if size == 300:
                counts["cards"] += len(holders)
                counts["cards_passed"] += sum(bool(gallery.verify(h, face).person) for h in holders)
    return counts


def test_the_manifest_has_what_the_other_half_measures(lfw):
    photos = {
        person: [face for face, is_taken in lfw[person] if is_taken] for person in half(lfw, 0)
    }
    owners = np.array([int(person) for person, own in photos.items() for _ in own])
    distances = pdist([face for own in photos.values() for face in own])
    is_own = pdist(owners[:, None]) == 0
    measured = calibration_from(distances[is_own], distances[~is_own])
    print(f"\n{measured.model_dump_json()}")
    shipped = embedder_entry().calibration
    assert np.array(measured.strangers) == pytest.approx(np.array(shipped.strangers), abs=0.004)
    assert measured.usable_distance == pytest.approx(shipped.usable_distance, abs=0.011)


def test_enrolment_takes_nearly_every_photo(lfw):
    taken = [is_taken for person in half(lfw, 1) for _, is_taken in lfw[person]]
    print(f"\n{taken.count(False)} of {len(taken)} photos refused at enrolment")
    assert np.mean(taken) > 0.99


@pytest.mark.parametrize(
    ("size", "photos_each", "least_recognised"),
    [
        (30, 1, 0.93),
        (300, 1, 0.91),
        (1000, 1, 0.865),
        (2000, 1, 0.83),
        (300, 3, 0.97),
        (1000, 3, 0.97),
    ],
)
def test_rates_on_people_who_set_no_limit(lfw, size, photos_each, least_recognised):
    counts = count(lfw, size, photos_each)
    shares = (
        f"{key} {counts[key] / counts['visits']:.1%}"
        for key in ("recognised", "near_miss", "with_card")
    )
    print(f"\n{size} people, {photos_each} enrolled: {', '.join(shares)}; {dict(counts)}")
    assert counts["recognised"] >= least_recognised * counts["visits"]
    assert counts["misnamed"] < counts["visits"] / 1000
    assert counts["admitted"] < counts["strangers"] / 1000
    assert counts["cards_passed"] <= counts["cards"] / 10_000


def test_the_rings_light_costs_little_against_the_photo_itself(lfw, contents, model_folder):
    """The later photo becomes a visitor, and the door's own code embeds a noisy burst of it."""
    assessor, reader, counts = Assessor(model_folder), PortraitReader(), Counter()
    known = [person for person in half(lfw, 1) if lfw[person][0][1]]
    visitors = [person for person in known if len(lfw[person]) > 1 and lfw[person][1][1]][:300]
    gallery = Gallery({person: [lfw[person][0][0]] for person in visitors})
    for person in visitors:
        visitor = stage(*reader.find(contents[f"{person}/2.jpg"], False), "live", CAMERA)
        assessment = assessor.assess(burst_of(visitor))
        # A photo's pose and shadows are painted on, which liveness may rightly refuse.
        face = assessment.likeness if assessment.embedding is None else assessment.embedding
        counts["photo"] += gallery.identify(lfw[person][1][0]).person == person
        counts["door"] += face is not None and gallery.identify(face).person == person
    print(f"\nof {len(visitors)} recognised: {dict(counts)}")
    assert counts["door"] >= 0.9 * counts["photo"]
