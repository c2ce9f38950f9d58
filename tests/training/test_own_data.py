"""From a site's folder to a model that a door takes or refuses."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from shadegate.camera.assessment import Assessor
from shadegate.capture.burst_folder import write_burst
from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import deployable_files
from shadegate.liveness.models import LivenessModels
from shadegate_host.cli import main
from shadegate_host.lab.training import validation
from support.bursts import simulated, with_frames
from support.recordings import in_colour, photos, plain, write_video

pytestmark = pytest.mark.usefixtures("tensorflow", "model_folder")


@pytest.fixture
def run(tmp_path, capsys):
    def run(command, *words):
        more = ["--work", tmp_path / "work"] if command == "train" else ["--json"]
        assert main([command, *map(str, (*words, *more))]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def write_public_set(folder, people):
    for person in people:
        labels = ["live", "print"] * 4
        for take, (label, photo) in enumerate(zip(labels, photos(person, labels), strict=True)):
            home = folder / {"live": "ClientRaw", "print": "Print Ä"}[label] / f"{person:04}"
            home.mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray(photo.frames[0].pixels).resize((200 + 40 * take,) * 2)
            picture.save(home / f"{take}.{('JPG', 'png', 'webp')[take % 3]}")
        write_video(home / "clip.AVI", [photo.frames[0].pixels] * 3)
        for stray in ("Thumbs.db", "._0.jpg", "broken.jpg", "notes.txt"):
            (home / stray).write_text("not a picture")


def test_light_cnn_learns_from_a_public_sets_folder_and_is_fine_tuned(tmp_path, run):
    write_public_set(tmp_path / "train", range(5))
    write_public_set(tmp_path / "test", range(5, 8))
    out = tmp_path / "model"
    first = run("train", "light-cnn", "--data", tmp_path / "train", "--out", out, "--steps", 30)
    assert not first["simulated"]
    assert list((tmp_path / "work").rglob("*.*")) == []  # nobody's face stays behind
    with pytest.raises(ShadegateError, match="a veto is earned on a door's own colour bursts"):
        deployable_files(out)

    figures = run("evaluate", out, "--data", tmp_path / "test")
    assert (figures["live_bursts"], figures["attack_bursts"]) == (12, 12 + 9)
    assert figures["people_seen_in_training"] == 0
    assert figures["eer"] < 0.35

    words = ["--data", tmp_path / "test", "--from", out, "--out", out, "--steps", 2]
    second = run("train", "light-cnn", *words)
    assert second["training"]["fine_tuned_from"] == first["sha256"]
    assert len(second["training"]["people"]) == 8
    assert LivenessModels(out / "previous").texture.manifest.sha256 == first["sha256"]


def test_texture_earns_its_veto_and_frees_a_plain_door_of_its_card(tmp_path, run):
    for person in range(8):
        live, forged = (
            in_colour(plain(k, person), k != "live") for k in ("live", "patterned_light")
        )
        for take in range(30):
            write_burst(forged, tmp_path / "data" / "patterned" / f"p{person}" / str(take))
        write_burst(live, tmp_path / "data" / "live" / f"p{person}" / "0")
    out = tmp_path / "liveness"
    manifest = run("train", "lbp-ycbcr", "--data", tmp_path / "data", "--out", out)
    assert manifest["vetting"]["refusals"] == []
    assert Assessor(plain_ring=True).needs_card
    assert not Assessor(liveness_folder=out, plain_ring=True).needs_card

    def reason(models, burst):
        return models.judge(burst, burst.landmarks).reason

    forged = in_colour(plain("patterned_light", 20), printed=True)
    assert reason(LivenessModels(), forged) == "face_shading"
    assert reason(LivenessModels(out), forged) == "recaptured_texture"
    assert reason(LivenessModels(out), in_colour(plain("live", 20))) == "face_shading"
    # Where texture abstains, relief may stand alone and one IB map may not.
    assert reason(LivenessModels(out), simulated()) == "face_relief"
    assert reason(LivenessModels(out), plain()) == "out_of_frame"
    close_up = with_frames(
        simulated(), lambda _, f: replace(f, pixels=f.pixels[..., None] // np.uint16([1, 2, 2]))
    )
    assert reason(LivenessModels(out), close_up) == "face_relief"
    assert reason(Assessor(liveness_folder=out).liveness_models, close_up) == "out_of_frame"

    manifest["min_live_score"] = 0.001
    (out / "lbp-ycbcr.json").write_text(json.dumps(manifest))
    with pytest.raises(ShadegateError, match="threshold has changed"):
        Assessor(liveness_folder=out)


def test_a_pretrained_svm_is_refused_for_being_worse_than_the_shipped_model(
    tmp_path, run, monkeypatch
):
    monkeypatch.setattr(validation, "STANDARD_PEOPLE", 10)
    words = ["--people", 12, "--development-people", 12, "--steps", 30]
    run("train", "ib-svm", "--out", tmp_path / "model", *words)
    with pytest.raises(
        ShadegateError, match="worse than the shipped model on the standard attacks"
    ):
        deployable_files(tmp_path / "model")
