from importlib.util import find_spec

import numpy as np
import pytest

from shadegate.liveness.model_folder import SHIPPED_FOLDER
from shadegate_host.cli import main
from support.recordings import photos

pytestmark = pytest.mark.skipif(not find_spec("tensorflow"), reason="no `train` extra")


def test_algorithm_1_moves_the_image_and_keeps_its_bounds():
    from shadegate_host.lab.evaluation.adversarial import perturbed

    start = np.array([0.5, 0.5, 0.95, 0.5], np.float32)
    moved = perturbed(start, lambda _: np.array([1e-6, -3, 1, 0], np.float32))
    assert moved == pytest.approx([0.65, 0.35, 1, 0.5])


def test_the_attack_flips_texture_and_relief_only_as_a_file():
    from shadegate_host.lab.evaluation.adversarial import against_relief, against_texture

    texture = against_texture(SHIPPED_FOLDER, photos(0, ["screen"] * 4))
    assert texture["as_file_before"] < texture["as_file_after"] == 4
    for relief in against_relief(SHIPPED_FOLDER, 8, seed=0):
        assert relief["as_file_after"] > 0
        assert relief["as_file_before"] == relief["on_screen_after"] == 0


def test_the_report_sets_ours_beside_the_papers(tmp_path, model_folder, monkeypatch):
    from shadegate_host.lab.papers import figures, tables

    monkeypatch.setattr(figures, "_SCALES", (0.6, 1.0))
    monkeypatch.setattr(tables, "_COMPARED", {"flat_print"})
    words = ["--people", "9", "--steps", "5"]
    words += ["--only", "figure-10", "figure-11", "ib-against-relief"]
    assert main(["reproduce", "--out", str(tmp_path), *words]) == 0
    report = (tmp_path / "report.html").read_text()
    assert "The data differs" in report
    assert "<td>dark</td><td>refused</td><td>100.0</td>" in report
    assert report.count("<svg") == 2
