"""The evaluation's tables and DET curves."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from shadegate_host.lab.evaluation.page import Part, Plot, Table, page
from shadegate_host.lab.evaluation.rates import det_curve
from shadegate_host.lab.evaluation.summary import Figures, scores_of, trials_of
from shadegate_host.lab.evaluation.trials import Results, Role

_TITLES: dict[Role, str] = {
    "live": "People refused (BPCER)",
    "attack": "Attacks accepted (APCER)",
    "hard_live": "People refused in hard conditions",
    "mirror_attack": "Replicas with mirrors or real eyes accepted",
    "sunlit_live": "People called spoof in sunlight",
    "sunlit_attack": "Attacks accepted in sunlight",
    "wrap_series": "Wraps accepted, by the detail that they miss",
}
_DET_TICKS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}%"


def tables(figures: Figures) -> Iterator[Table]:
    yield _headline(figures)
    for role, source in dict.fromkeys((c["role"], c["source"]) for c in figures["cases"]):
        cases = [c for c in figures["cases"] if (c["role"], c["source"]) == (role, source)]
        people = f", {cases[0]['people']} people" if "people" in cases[0] else ""
        header = ["Case", "Errors", "Rate", "95% bound", "Unsure"]
        if role == "attack":
            header.append(f"In {figures['attempts_in_an_hour']} tries, an hour's (bound)")
        yield Table(f"{_TITLES[role]}: {source}{people}", header, list(map(_case_row, cases)))
    if "adversarial" in figures:
        yield adversarial_table(figures["adversarial"])
    if "left_out" in figures:
        rates = ("apcer", "apcer_upper_95", "bpcer")
        yield Table(
            "Attacks accepted by a model that never saw their family",
            ["Family", "Worst attack", "APCER", "95% bound", "That model's BPCER"],
            [
                [row["family"], row["worst_attack"], *(_percent(row[key]) for key in rates)]
                for row in figures["left_out"]
            ],
        )


def _headline(figures: Figures) -> Table:
    changed = figures["changed_by_quantising"]
    notes = {
        "bpcer": f"of {figures['live_bursts']} bursts; unsure counts as refused",
        "apcer": f"the worst attack: {figures['worst_attack']}",
        "acer": "the mean of those two",
        "hter": f"the mean of BPCER and the rate over all {figures['attack_bursts']} attacks",
        "eer": "all attacks pooled",
    }
    rows = [[key.upper(), _percent(figures[key]), note] for key, note in notes.items()]
    note = f"{changed['errors']} of {changed['bursts']} decisions differ from the float model's"
    rows.append(["int8", _percent(changed["rate"]), note])
    if faceless := figures["attacks_without_a_face"]:
        rows.append(
            ["No face", str(faceless), "attacks that count as stopped, though no model saw them"]
        )
    for label, count in figures.get("passed_over", {}).items():
        rows.append(["Passed over", str(count), f"of {label}: damaged, or of another medium"])
    model = figures["model"]
    title = f"{model['model']} at threshold {model['min_live_score']}, on {figures['split']} data"
    return Table(title, ["Figure", "Value", "Meaning"], rows)


def _case_row(case: Figures) -> list[str]:
    row = [case["name"], f"{case['errors']} of {case['bursts']}"]
    row += [_percent(case["rate"]), _percent(case["upper_95"])]
    row.append(str(case["verdicts"].get("unsure", 0)))
    if "chance_in_an_hour" in case:
        row.append(f"{case['chance_in_an_hour']:.0%} ({case['chance_in_an_hour_upper_95']:.0%})")
    return row


def adversarial_table(rows: list[Figures]) -> Table:
    header = [
        "Target",
        "Attacks",
        "As a file",
        "Perturbed",
        "On a screen",
        "Perturbed, on a screen",
    ]
    cells = [list(map(str, row.values())) for row in rows]
    return Table("Algorithm 1: attacks accepted, all simulated", header, cells)


def write_report(figures: Figures, results: Results, folder: Path) -> Path:
    headline, *others = tables(figures)
    model = figures["model"]
    parts: list[Part] = [
        f"Single bursts or photos, judged by the door's code and the int8 {model['model']} "
        f"({model['sha256']}). The terms are those of ISO/IEC 30107-3; this is no certification. "
        "Each table says whether its data is real or simulated. Bounds are one-sided "
        "Clopper-Pearson limits that take bursts as independent, which one person's are not.",
        headline,
        Plot("Detection error trade-off", _det_curves(results)),
        "The five attacks that scored highest, and all together. A rate of zero lies at the edge.",
        *others,
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_text(json.dumps(figures, indent=1), encoding="utf-8")
    (folder / "report.html").write_text(page("Liveness evaluation", parts), encoding="utf-8")
    return folder / "report.html"


def _det_curves(results: Results) -> Figure:
    """Plot each source's people against the worst-scoring attacks, on normal-deviate axes."""
    sources = dict.fromkeys(case.source for case, _ in results if case.role == "live")
    attacks = [(case, scores_of(trials)) for case, trials in results if case.role == "attack"]
    attacks.sort(key=lambda pair: -float(np.mean(pair[1])))
    curves = [(f"{case.name} ({case.source})", scores) for case, scores in attacks[:5]]
    curves.append(("all attacks", scores_of(trials_of(results, "attack"))))
    figure = Figure((4.8 * len(sources), 6), layout="constrained")
    ticks, labels = ndtri(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS]
    limits = ndtri([0.0004, 0.5])
    for axes, source in zip(
        figure.subplots(1, len(sources), squeeze=False)[0], sources, strict=True
    ):
        live = scores_of(trials_of([pair for pair in results if pair[0].source == source], "live"))
        for name, scores in curves:
            rates = np.clip(det_curve(live, scores), 0.0005, 0.9)  # zero is drawn at the edge
            axes.plot(*ndtri(rates), label=name.replace("$", r"\$"), linewidth=1.4)
        axes.set(title=f"People: {source}", xlabel="APCER, %", ylabel="BPCER, %")
        axes.set(xlim=limits, ylim=limits)
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
        axes.grid(color="#e3e3e3")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", frameon=False)
    return figure
