"""The photo check with Silent-Face's weights, from the command that obtains them to the page."""

import io
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from shadegate.vision.manifest import manifest
from shadegate_host.cli import main
from shadegate_host.photos import silent_face
from shadegate_host.web.console.photo_check import PhotoChecker
from shadegate_host.weights.torch_file import read_state_dict
from support.browser import check_layout
from support.console import running_console
from support.portraits import astronaut, framed_astronaut

# What PyTorch gives for the test's pattern.
LOGITS = {
    "silent_face_near": (1.6518, -0.7563, -0.8958),
    "silent_face_wide": (-2.5226, 5.5078, -2.9876),
}


@pytest.fixture(scope="module")
def all_models(required_models, silent_face_weights, tmp_path_factory):
    folder = shutil.copytree(required_models, tmp_path_factory.mktemp("all") / "models")
    assert main(["models", "--out", str(folder), "--from", str(silent_face_weights)]) == 0
    return folder


@pytest.fixture(scope="module")
def console(all_models, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("console")
    with running_console(scratch, SHADEGATE_MODELS=str(all_models)) as running:
        yield running


@pytest.fixture(scope="module")
def checker(all_models):
    return PhotoChecker(all_models, None)


def largest_face(checker, picture):
    content = io.BytesIO()
    Image.fromarray(picture).save(content, "BMP")
    return checker.check(content.getvalue())["faces"][0]


@pytest.mark.parametrize("name", LOGITS)
def test_each_network_gives_pytorchs_logits_and_is_no_doors_model(all_models, name):
    y, x, channel = np.indices((80, 80, 3))
    (logits,) = silent_face.load_network(name, all_models)((7 * y + 13 * x + 51 * channel) % 256)
    assert logits.ravel() == pytest.approx(LOGITS[name], abs=1e-3)
    assert name not in manifest()["models"]  # which is what a deploy sends


def test_a_weights_file_cannot_call_anything():
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.print"):
        read_state_dict(pickle.dumps(print))


def test_a_crop_shrinks_and_shifts_to_stay_inside_the_picture():
    rows, columns = np.indices((100, 250), np.uint8)
    picture = np.dstack([columns, rows, 0 * rows])
    for box, corners in (
        ((100, 40, 120, 60), (90, 30, 130, 70)),
        ((0, 79, 20, 99), (0, 59, 40, 99)),
        ((100, 10, 140, 90), (95, 0, 144, 99)),
    ):
        crop = silent_face.crop(picture, box, 2)
        assert (*crop[0, 0, :0:-1], *crop[-1, -1, :0:-1]) == pytest.approx(corners, abs=1)


def test_real_people_are_live(checker, test_data):
    files = sorted((test_data / "london" / "neutral").iterdir())
    labels = [checker.check(file.read_bytes())["faces"][0]["label"] for file in files]
    assert labels.count("live") >= 0.98 * len(files) > 0


def test_a_picture_in_a_frame_that_is_held_up_is_a_spoof(checker):
    print_of_her = np.asarray(Image.fromarray(astronaut()[20:240, 135:315]).resize((60, 73)))
    print_of_her = np.asarray(Image.fromarray(print_of_her).resize((270, 330), Image.BICUBIC))
    scene = np.full((480, 640, 3), (120, 110, 95), np.uint8)
    scene[55:425, 165:475] = 15
    scene[75:405, 185:455] = 0.7 * print_of_her + 50
    assert largest_face(checker, scene)["label"] == "spoof"


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (astronaut()[..., 1], "no colour"),
        (astronaut()[55:185, 165:285], "too closely"),
        (framed_astronaut((320, 240), 24, (160, 100))[0], "too small"),
    ],
)
def test_pictures_on_which_it_calls_real_people_spoofs_get_no_verdict(checker, picture, cause):
    face = largest_face(checker, picture)
    assert face["label"] == "unsure"
    assert cause in face["advice"]


def test_the_page_gives_a_sideways_photo_the_upright_ones_verdict(page, tmp_path):
    expect(page.locator("[data-judge]:visible")).to_contain_text("Silent-Face judges")
    rows = []
    for quarter_turns in (1, 0):
        file = tmp_path / f"turned-{quarter_turns}.png"
        Image.fromarray(np.rot90(astronaut(), quarter_turns)).save(file)
        page.set_input_files("#photo-file", file)
        expect(page.locator("#photo-source")).to_have_text(file.name)
        expect(page.locator("#photo-faces strong")).to_have_text("live")
        rows.append(page.locator("#photo-faces").inner_text())
    assert rows[0] == rows[1]
    assert "light-cnn" in rows[0]
    check_layout(page, "silent-face")
