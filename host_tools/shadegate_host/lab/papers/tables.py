"""Tables I to IV of the first paper, the second paper's one figure, and IB against relief."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from shadegate.liveness.model_folder import SHIPPED_FOLDER
from shadegate_host.lab.dataset.folder import LIVE, list_recordings
from shadegate_host.lab.dataset.media import bursts_in
from shadegate_host.lab.evaluation.adversarial import against_relief, against_texture
from shadegate_host.lab.evaluation.page import Part, Table
from shadegate_host.lab.evaluation.report import adversarial_table
from shadegate_host.lab.evaluation.simulated import simulated_cases
from shadegate_host.lab.evaluation.summary import Figures, case_figures
from shadegate_host.lab.evaluation.trials import run_cases
from shadegate_host.lab.evaluation.yale import yale_cases
from shadegate_host.lab.papers.lab import TEST_SEED, Lab
from shadegate_host.lab.papers.sets import KITS

Model = tuple[str, Literal["svm", "fc"] | None]

# The papers' own figures, in percent. EER and HTER on Casia, then on Oulu.
_TABLE_I: dict[Model, tuple[str, str]] = {
    ("lbp-gray", "svm"): ("14.2 / 12.5", "16.4 / 13.3"),
    ("lbp-gray", "fc"): ("14.5 / 14.1", "14.4 / 13.1"),
    ("lbp-ycbcr", "svm"): ("3.3 / 3.1", "3.9 / 3.7"),
    ("lbp-ycbcr", "fc"): ("3.5 / 4.8", "5.3 / 4.5"),
    ("patch-dnn", None): ("3.9 / 3.8", "5.6 / 5.6"),
    ("patch-dnn-lbp", None): ("6.1 / 6.1", "5.8 / 5.6"),
    ("face-dnn", None): ("6.6 / 6.6", "6.6 / 6.5"),
}
# EER by the set tested on, when trained on Casia, on Oulu, and on all three.
_TABLE_II = {
    "patch-dnn": ("3.9, 35.1, 3.7", "20.8, 5.6, 8.7", "40.1, 34.8, none"),
    "face-dnn": ("6.9, 14.0, 8.6", "16.3, 6.6, 9.5", "17.6, 0.4, none"),
    "light-cnn": ("", "", ""),
}
_RATES = ("accuracy", "hter", "eer", "pooled_apcer", "bpcer")
_FLASH_TABLES: dict[Model, str] = {
    ("ib-dnn", None): "99.9, 0.1, 0.1, 0.0, 0.2",
    ("ib-svm", None): "91.3, 8.3, 9.0, 6.1, 10.5",
    ("ib-fc", None): "96.7, 3.1, 3.4, 2.7, 3.5",
    ("flash-lbp", "fc"): "96.2, 3.8, 5.2, 3.0, 4.6",
    ("flash-lbp", "svm"): "90.7, 8.8, 9.0, 8.4, 9.2",
    ("lbp-ycbcr", "fc"): "98.7, 1.3, 2.7, 2.5, 2.6",
    ("flash-lbp-texture", None): "99.3, 0.5, 0.6, 0.3, 0.4",
    ("ib-texture", None): "99.9, 0.1, 0.1, 0.0, 0.1",
}
_COMPARED = {
    "flat_print",
    "curved_print",
    "glossy_print",
    "crumpled_print",
    "patterned_light",
    "wrap",
    "half_mask",
}


def _percents(figures: Figures, *keys: str, between: str = ", ") -> str:
    return between.join(f"{100 * figures[key]:.1f}" for key in keys)


def _name(model: Model) -> str:
    return ", ".join(filter(None, model))


def table_i(lab: Lab) -> Iterator[Part]:
    rows = []
    for model, theirs in _TABLE_I.items():
        ours = [
            _percents(
                lab.figures(lab.model(model[0], kit, model[1]), kit), "eer", "hter", between=" / "
            )
            for kit in "AB"
        ]
        rows.append([_name(model), *ours, *theirs])
    header = ["Model", "Ours, set A", "Ours, set B", "Paper, Casia", "Paper, Oulu"]
    yield Table("Table I: texture, within one set (EER / HTER, %)", header, rows)
    yield "face-dnn saw each photo about once, which is all that two cores allow."


def table_ii(lab: Lab) -> Iterator[Part]:
    rows = [
        [
            name,
            tested_on,
            ", ".join(
                _percents(lab.figures(lab.model(name, trained_on), tested_on), "eer")
                for trained_on in ("A", "B", "A+B")
            ),
            theirs,
        ]
        for name, papers in _TABLE_II.items()
        for tested_on, theirs in zip(KITS, papers, strict=True)
    ]
    header = [
        "Model",
        "Tested on",
        "Ours, trained on A, B, both",
        "Paper, trained on Casia, Oulu, all",
    ]
    yield Table("Table II: texture, from one set to another (EER, %)", header, rows)
    yield "The paper's three test sets are Casia, Oulu and Ambient-Flash."


def _flash_table(lab: Lab, title: str, models: list[Model]) -> Table:
    rows = [
        [
            _name(model),
            _percents(lab.figures(lab.model(model[0], "flash", model[1]), "flash"), *_RATES),
            _FLASH_TABLES[model],
        ]
        for model in models
    ]
    return Table(
        f"{title} (accuracy, HTER, EER, APCER, BPCER, %)", ["Model", "Ours", "Paper"], rows
    )


def table_iii(lab: Lab) -> Iterator[Part]:
    yield _flash_table(lab, "Table III: one flash pair", list(_FLASH_TABLES)[:5])


def table_iv(lab: Lab) -> Iterator[Part]:
    models = list(_FLASH_TABLES)
    yield _flash_table(lab, "Table IV: shape with texture", [*models[2:4], *models[5:]])
    yield "Our flash pairs are grey, so their texture has no colour to go by."


def second_paper(lab: Lab) -> Iterator[Part]:
    ours = [_percents(lab.figures(lab.model("light-cnn", kit), kit), "acer") for kit in "AB"]
    header = ["Model", "Ours, set A", "Ours, set B", "Paper, its own set"]
    yield Table("The second paper (ACER, %)", header, [["light-cnn", *ours, "2.7"]])


def ib_against_relief(lab: Lab) -> Iterator[Part]:
    """The shipped models on the same people, rooms and attacks."""
    bursts, columns = 2 * lab.people, []
    for one_flash in (True, False):
        cases = [
            c
            for c in simulated_cases(None, bursts, one_flash)
            if c.name in _COMPARED | {"indoors", "dark", "bright"}
        ]
        if lab.yale_b:
            real = yale_cases(lab.yale_b, bursts, False, one_flash)
            cases = [c for c in real if c.role == "live" or c.name in _COMPARED] + cases
        cases = [replace(case, bursts=bursts) for case in cases]
        results = run_cases(
            cases,
            SHIPPED_FOLDER,
            TEST_SEED,
            "Comparing",
            False,
            "pair" if one_flash else None,
            eye_check=False,
        )
        columns.append([case_figures(*result) for result in results])
    rows = [
        [
            ib["source"],
            ib["name"],
            "refused" if ib["role"] == "live" else "accepted",
            _percents(ib, "rate"),
            _percents(relief, "rate"),
        ]
        for ib, relief in zip(*columns, strict=True)
    ]
    title = f"One IB map against relief (% of {bursts} bursts)"
    yield Table(title, ["Data", "Case", "Error", "ib-dnn", "relief"], rows)


def adversarial(lab: Lab) -> Iterator[Part]:
    recordings = [
        one for one in list_recordings(lab.data("A", "test"), "texture") if one.label != LIVE
    ]
    chosen = recordings[:: max(len(recordings) // 15, 1)]
    attacks = [b for one in chosen for b in bursts_in(one, "texture") if b.landmarks]
    rows = [against_texture(lab.model(name, "A+B"), attacks, KITS["A"]) for name in _TABLE_II]
    yield adversarial_table([*rows, *against_relief(SHIPPED_FOLDER, lab.people, TEST_SEED)])
