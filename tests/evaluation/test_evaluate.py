import json
import shutil

import pytest

from shadegate.capture.burst_folder import write_burst
from shadegate.liveness.model_folder import SHIPPED_FOLDER
from shadegate_host.cli import main
from shadegate_host.lab.evaluation.rates import chance_in, equal_error_rate, rate_of
from shadegate_host.lab.evaluation.summary import attempts_in_an_hour, summarise
from shadegate_host.lab.evaluation.trials import Case, Trial, run_cases
from shadegate_host.lab.evaluation.yale import yale_cases
from support.bursts import simulated
from support.recordings import plain
from support.site_models import site_model


def evaluate(capsys, *words):
    assert main(["evaluate", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_no_errors_still_leave_a_bound():
    assert rate_of([False] * 3000).upper_95 == pytest.approx(3 / 3000, rel=0.01)
    with pytest.raises(ValueError, match="undefined"):
        rate_of([])


def test_equal_error_rate():
    assert equal_error_rate([0.9, 0.8], [0.1, 0.2]) == 0
    assert equal_error_rate([0.9, 0.8, 0.7, 0.2], [0.75, 0.1, 0.1, 0.0]) == 0.25


def test_an_hour_is_the_budget_and_its_refills():
    assert attempts_in_an_hour() == 10 + 59
    assert chance_in(2, 0.5) == 0.75


def test_apcer_is_the_worst_attacks_and_unsure_is_a_refusal():
    def result(name, role, *verdicts):
        trials = [Trial(verdict, 0.9 * (verdict == "live"), "", verdict) for verdict in verdicts]
        return Case(name, "made up", role, None, len(trials)), trials

    figures = summarise(
        [
            result("people", "live", "live", "live", "live", "unsure"),
            result("easy", "attack", *["spoof"] * 8),
            result("hard", "attack", "live", "unsure"),
            result("1 mm", "wrap_series", "live"),
        ]
    )
    rates = [figures[key] for key in ("bpcer", "apcer", "acer", "hter")]
    assert rates == pytest.approx([0.25, 0.5, 0.375, 0.175])


def test_recorded_bursts_are_scored_and_their_names_stay_text(tmp_path, capsys):
    data, label = tmp_path / "data", "<b>$print$"
    for seed in range(2):
        write_burst(simulated(seed=seed), data / "Live" / f"p{seed}" / "a")
    write_burst(simulated("flat_print"), data / label / "p0" / "a")
    write_burst(simulated(seed=2), data / label / "p2" / "misfiled")
    figures = evaluate(capsys, SHIPPED_FOLDER, "--data", data, "--out", tmp_path)
    assert [figures[key] for key in ("bpcer", "apcer", "acer")] == [0, 0.5, 0.25]
    page = (tmp_path / "report.html").read_text()
    assert "<td>&lt;b&gt;$print$</td>" in page
    assert "<td><b>" not in page
    assert "<svg" in page


def test_the_report_owns_up_to_what_it_left_out_and_names_its_judge(tmp_path, capsys):
    data, models = tmp_path / "data", site_model(tmp_path / "models", "relief")
    for label, kind in (("live", "live"), ("print", "flat_print"), ("mask", "wrap")):
        write_burst(plain(kind), data / label / "ann" / "a")
    (data / "mask/ann/a/0.png").write_text("cut short")
    (data / "print/ann/photo.jpg").touch()
    figures = evaluate(capsys, models, "--data", data, "--out", tmp_path)
    assert figures["passed_over"] == {"mask": 1, "print": 1}
    assert "of mask: damaged" in (tmp_path / "report.html").read_text()
    # As at a door, the shipped flash model stands in for a plain ring.
    assert (figures["model"]["model"], figures["bpcer"]) == ("ib-dnn", 0)


def test_the_simulated_test_reports_every_attack_and_left_out_family(tmp_path, capsys):
    model = shutil.copytree(SHIPPED_FOLDER, tmp_path / "patch")
    manifest = json.loads((model / "relief.json").read_text())
    manifest["training"]["leave_out"] = "patch"
    (model / "relief.json").write_text(json.dumps(manifest))
    figures = evaluate(capsys, "--bursts", 2, "--development", "--left-out", tmp_path)
    names = {case["name"] for case in figures["cases"]}
    assert {"dark skin, glasses", "patterned_light", "replay_late", "20 mm"} <= names
    assert [(row["family"], row["attack_bursts"]) for row in figures["left_out"]] == [("patch", 12)]


@pytest.mark.parametrize("option", ["--data", "--yale-b", "--ict-facekit"])
def test_an_empty_folder_is_a_clear_error(tmp_path, capsys, option):
    assert main(["evaluate", option, str(tmp_path)]) == 2
    assert str(tmp_path) in capsys.readouterr().err


def test_real_faces_are_live_and_their_prints_are_not(test_data):
    cases = yale_cases(test_data / "yale-b", bursts=40, development=True)
    chosen = [case for case in cases if case.name == "indoors" or case.name.endswith("_print")]
    figures = summarise(run_cases(chosen, SHIPPED_FOLDER, seed=0, title="Yale B"))
    assert figures["bpcer"] <= 0.05
    assert figures["apcer"] == 0
