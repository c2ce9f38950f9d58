"""The benchmark's bookkeeping. No test here depends on a time."""

import numpy as np
import pytest

from benchmarks import peer, workload
from benchmarks.budgets import table
from shadegate.vision.models import load_model
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits


@pytest.mark.parametrize(
    ("figures", "outcome"),
    [
        ({"search_ms": 0.5}, "met"),
        ({"search_ms": 0.6}, "**MISSED**"),
        ({"search_ms": float("nan")}, "**MISSED**"),
        ({"decision_ms": 6, "peer_ms": 24}, "met: 0.25"),
        ({"decision_ms": 9, "peer_ms": 15}, "**MISSED**: 0.6"),
        ({"decision_ms": 6}, "not compared"),
    ],
)
def test_a_figure_is_held_to_its_budget(figures, outcome):
    assert table(figures).splitlines()[-1].split("|")[-2].strip() == outcome


def test_on_either_runtime_the_peer_really_tells_two_people_apart(monkeypatch, tmp_path):
    monkeypatch.delenv("SHADEGATE_TEST_WEIGHTS", raising=False)
    monkeypatch.setattr(peer, "obtain_models", lambda: tmp_path)
    warnings, faces = [], []
    monkeypatch.setattr(peer.log, "warning", warnings.append)
    for runtime in range(2):
        monkeypatch.setattr(peer, "_fastest", lambda _, __, *both, at=runtime: both[at])
        for who in (ENROLLED, STRANGER):
            portrait = public_portraits()[who]
            face = peer.Peer(portrait).decide(portrait)
            faces.append(face / np.linalg.norm(face))
    assert min(faces[0] @ faces[2], faces[1] @ faces[3]) > 0.95
    assert faces[0] @ faces[1] < 0.3
    assert "checks no liveness" in warnings[0]


def test_the_detector_costs_the_30_million_multiply_adds_of_its_layers(model_folder):
    counts = list(workload._layer_counts(load_model("detector", model_folder)._interpreter))
    multiply_adds = [count for figure, count in counts if figure == "float_mmacs"]
    assert multiply_adds[0] == 64 * 64 * 24 * 5 * 5 * 3
    assert sum(multiply_adds) == pytest.approx(30e6, rel=0.05)
