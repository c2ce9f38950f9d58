"""`shadegate check` and the burst format, as a user meets them."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadegate.capture.burst_folder import read_burst, write_burst
from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import SHIPPED_FOLDER
from support.bursts import simulated, with_frames
from support.site_models import site_model


def check(*words):
    command = [Path(sys.executable).with_name("shadegate"), "check", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, list(map(json.loads, done.stdout.splitlines())), done.stderr


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bursts")
    for kind in ("live", "flat_print"):
        write_burst(simulated(kind), folder / kind)
    return folder


@pytest.fixture
def burst(recorded, tmp_path):
    return Path(shutil.copytree(recorded / "live", tmp_path / "burst"))


def edit_index(burst, change):
    index = json.loads((burst / "burst.json").read_text())
    change(index)
    (burst / "burst.json").write_text(json.dumps(index))


def test_a_line_for_each_burst_and_exit_zero_whatever_the_verdicts(recorded):
    status, lines, errors = check(recorded / "live", recorded / "flat_print")
    assert (status, errors) == (0, "")
    assert [(line["burst"], line["verdict"], line["reason"]) for line in lines] == [
        (str(recorded / "live"), "live", "face_relief"),
        (str(recorded / "flat_print"), "spoof", "no_face_relief"),
    ]
    assert lines[0]["score"] > 0.5 > lines[1]["score"]


def test_a_bust_is_refused_unless_the_eye_check_is_off(tmp_path):
    write_burst(simulated("bust"), tmp_path / "bust")
    (line,), (unchecked,) = (check(tmp_path / "bust", *off)[1] for off in ([], ["--no-eye-check"]))
    assert (line["reason"], line["advice"]) == ("no_eye_reflection", "open_eyes")
    assert unchecked["verdict"] == "live"


def test_a_malformed_burst_gives_one_message_and_the_rest_are_judged(recorded, burst):
    frame = burst / "3.png"
    frame.write_bytes(frame.read_bytes()[:2000])
    status, lines, errors = check(burst, recorded / "live")
    assert (status, [line["verdict"] for line in lines]) == (2, ["live"])
    assert len(errors.splitlines()) == 1
    assert "3.png is not a whole" in errors


def test_a_refused_model_is_tried_with_a_warning(recorded, tmp_path):
    model = site_model(tmp_path, "relief", refusals=["it lets prints in"])
    status, lines, errors = check("--model", model, recorded / "live")
    assert (status, len(lines)) == (0, 1)
    assert "no door will take relief: it lets prints in" in errors


@pytest.mark.parametrize("name", ["relief.tflite", "relief.json"])
def test_a_damaged_model_gives_one_message(recorded, tmp_path, name):
    model = Path(shutil.copytree(SHIPPED_FOLDER, tmp_path / "model"))
    (model / name).write_bytes((model / name).read_bytes()[:-20])
    status, lines, errors = check("--model", model, recorded / "live")
    assert (status, lines, len(errors.splitlines())) == (2, [], 1)
    assert f"{name} is damaged" in errors


def test_without_landmarks_the_face_is_found(burst, model_folder):
    for frame in burst.glob("*.png"):
        pixels = cv2.imread(str(frame), cv2.IMREAD_UNCHANGED)
        cv2.imwrite(str(frame), np.pad(pixels, 80, constant_values=3000))
    edit_index(burst, lambda index: index.pop("landmarks"))
    assert check(burst)[1][0]["verdict"] == "live"


def test_a_colour_burst_comes_back_as_it_was_written(tmp_path):
    def coloured(number, frame):
        pixels = (frame.pixels[..., None] * np.array([1, 0.7, 0.5])).astype(np.uint16)
        return replace(frame, pixels=pixels, time_s=0.05 * number, exposure_us=1e4, gain=2.0)

    written = with_frames(simulated(), coloured)
    write_burst(written, tmp_path)
    read = read_burst(tmp_path)
    assert read.landmarks == written.landmarks
    for before, after in zip(written.frames, read.frames, strict=True):
        assert np.array_equal(before.pixels, after.pixels)
        assert replace(before, pixels=None) == replace(after, pixels=None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_as_windows_saves_it_reads_the_same(burst, encoding):
    clean = [frame.lit for frame in read_burst(burst).frames]
    text = (burst / "burst.json").read_text().replace("top-left", "Top-Left")
    (burst / "burst.json").write_text(text.replace("linear", "Linear"), encoding, newline="\r\n")
    assert [frame.lit for frame in read_burst(burst).frames] == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.update(format=2), "format"),
        (lambda index: index.pop("encoding"), "encoding"),
        (lambda index: index["frames"][1].update(lit=["north"]), "frames.1.lit.0"),
        (lambda index: index["frames"][1].update(file="gone.png"), "gone.png is missing"),
        (lambda index: index["frames"][1].update(file="../live/1.png"), "outside the burst"),
        (lambda index: index.update(frames=index["frames"][1:-1]), "no frame is unlit"),
        (lambda index: index.update(frames=index["frames"] * 9), "at most 64"),
        (lambda index: index["landmarks"].update(mouth=[float("nan"), 3]), "landmarks.mouth"),
        (lambda index: index["landmarks"].update(left_eye=[999, 3]), "image's left"),
        (lambda index: [frame.update(time_s=1) for frame in index["frames"]], "time order"),
    ],
)
def test_a_bad_index_names_its_fault(burst, change, message):
    edit_index(burst, change)
    with pytest.raises(ShadegateError, match=message):
        read_burst(burst)


def test_frames_of_different_sizes_are_named(burst):
    cv2.imwrite(str(burst / "2.png"), np.zeros((50, 60), np.uint16))
    with pytest.raises(ShadegateError, match=r"2.png is 60x50 16-bit grey"):
        read_burst(burst)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(key=st.sampled_from(["format", "frames", "landmarks", "file", "lit", "time_s"]), value=JSON)
def test_any_value_reads_or_is_refused_with_a_message(recorded, key, value):
    index = json.loads((recorded / "live" / "burst.json").read_text())
    (index if key in index else index["frames"][2])[key] = value
    folder = Path(shutil.copytree(recorded / "live", recorded / "fuzzed", dirs_exist_ok=True))
    (folder / "burst.json").write_text(json.dumps(index))
    try:
        assert len(read_burst(folder).frames) == 8
    except ShadegateError as error:
        assert str(folder) in str(error)
