"""Recognition through the daemon on the virtual Pi, of people who were enrolled from a photo.

Each visitor is another photo of the person, draped over a head and lit by the virtual ring.
"""

import csv
from collections import Counter, defaultdict

import pytest
from matplotlib.image import imread

from support.visitors import casting, installed

pytestmark = pytest.mark.timeout(1800)


@pytest.mark.parametrize("light", [{}, {"room_lux": 0}], ids=["indoors", "dark"])
def test_all_of_london_is_granted(tmp_path, model_folder, test_data, light):
    london = test_data / "london"
    rows = csv.DictReader((london / "people.csv").read_text().splitlines())
    groups = {row["face_id"]: (row["face_eth"], row["face_gender"], "all") for row in rows}
    enrolled = {person: imread(london / f"neutral/{person}.jpg") for person in groups}
    counts, distances = defaultdict(Counter), []
    with installed(tmp_path, model_folder, enrolled) as door:
        door.pi.change(**light)
        with door.running():
            for person, own_groups in groups.items():
                smiling = casting(model_folder).stage(imread(london / f"smiling/{person}.jpg"))
                *retries, last = door.visit(door.pi.prepare(smiling))
                door.leave()
                assert last["person"] in {None, person}
                distances += [last["distance"]] if last["distance"] else []
                for group in own_groups:
                    counts[group].update([last["reason"], *(each["detail"] for each in retries)])
    print("", *(f"{group}: {dict(own)}" for group, own in sorted(counts.items())), sep="\n")
    print(f"distances from {min(distances):.2f} to {max(distances):.2f}")
    assert counts["all"]["granted"] == len(groups)
