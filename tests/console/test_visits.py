import json
import queue
from contextlib import closing, contextmanager
from functools import partial
from typing import get_args

import httpx2
import numpy as np
import psutil
import pytest

from shadegate.liveness import quality, verdict
from shadegate_host.synth.visitors import Shown
from shadegate_host.web.console import wording
from shadegate_host.web.console.outcome import door_outcome
from shadegate_host.web.console.visit_runner import VisitRunner
from shadegate_host.web.console.visits import LIGHTS, Lighting, Visit
from support.console import at_a_laptop, running_console


def test_every_term_of_the_doors_has_its_sentence():
    reasons = {reason for pair in verdict.REASONS.values() for reason in pair}
    assert set(wording.REASONS) >= reasons | set(get_args(quality.Obstacle))
    assert set(wording.ADVICE) == set(get_args(quality.Advice))
    assert set(wording.ATTACKS) == set(get_args(Shown))
    assert set(LIGHTS) == set(get_args(Lighting))


@pytest.mark.parametrize(
    ("detail", "attack", "cause"),
    [
        ("frames_lost", "live", "lost frames"),
        ("too_bright", "live", "strong light"),
        ("too_bright", "screen", "screen's own glow"),
    ],
)
def test_a_burst_that_was_not_scored_has_a_cause_and_advice_but_no_score(detail, attack, cause):
    decision = {"granted": False, "reason": "unsure", "detail": detail, "score": 0.0}
    outcome = door_outcome(decision | {"advice": quality.ADVICE[detail]}, Visit(attack=attack))
    assert cause in outcome["sentence"]
    assert wording.ADVICE[quality.ADVICE[detail]] in outcome["advice"]
    assert outcome["score"] is None


def test_patterned_light_gives_a_print_the_faces_own_ib_map(model_folder):
    def ib(shown):
        face = at_a_laptop(model_folder, shown)[:, 150:240, 200:280, 0]
        return (face[1:].mean(axis=0) / face[0]).ravel()

    assert np.corrcoef(ib("live"), ib("patterned_light"))[0, 1] > 0.99
    assert np.corrcoef(ib("live"), ib("flat_print"))[0, 1] < 0.7


def test_the_door_starts_when_asked_and_stops_mid_visit_leaving_nothing(model_folder, tmp_path):
    with (
        running_console(tmp_path) as console,
        httpx2.Client(base_url=console.url, timeout=120, trust_env=False) as client,
    ):
        server = psutil.Process(console.process.pid)
        assert not server.children()
        with client.stream("POST", "/api/door/visit") as visit:
            assert client.post("/api/door/visit").status_code == 409  # the door has yet to start
            events = map(json.loads, visit.iter_lines())
            assert any(event["event"] == "scene" for event in events)
            daemons = server.children(recursive=True)
            console.process.terminate()
            list(events)  # raises if the answer is cut off
        assert console.process.wait(60) == 0
    assert daemons
    assert not psutil.wait_procs(daemons, 30)[1]
    assert not list(tmp_path.iterdir())


def test_a_door_that_fails_even_to_stop_leaves_the_next_visit_its_answer(monkeypatch, tmp_path):
    @contextmanager
    def broken_door(_):
        yield object()
        raise OSError("its folder cannot be removed")

    monkeypatch.setattr(VisitRunner, "_started", broken_door)
    with closing(VisitRunner(tmp_path, None, None)) as runner:
        for _ in range(2):
            runner.begin(Visit(), (events := queue.Queue()).put)
            told = list(iter(partial(events.get, timeout=60), None))
            assert told[-1]["event"] == "error"
