"""`shadegate-host evaluate`: ISO/IEC 30107-3 figures through the door's own code."""

import argparse
import json
import logging
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from shadegate.errors import ShadegateError
from shadegate.liveness.features import Role
from shadegate.liveness.model_folder import SHIPPED_FOLDER, Manifest, read_manifests
from shadegate_host.arguments import whole_number
from shadegate_host.lab.dataset.folder import Recording, list_recordings
from shadegate_host.lab.dataset.split import person_tag
from shadegate_host.lab.evaluation.ict_facekit import scanned_heads
from shadegate_host.lab.evaluation.left_out import left_out_figures
from shadegate_host.lab.evaluation.page import print_tables
from shadegate_host.lab.evaluation.recorded import passed_over, recorded_cases
from shadegate_host.lab.evaluation.report import tables, write_report
from shadegate_host.lab.evaluation.simulated import photographed_cases, simulated_cases
from shadegate_host.lab.evaluation.summary import Figures, summarise
from shadegate_host.lab.evaluation.trials import Case, Results, run_cases, with_detection
from shadegate_host.lab.evaluation.yale import yale_cases
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.recapture import photograph
from shadegate_host.synth.sitters import rendered_sitter
from shadegate_host.weights.obtain import obtain_models

log = logging.getLogger(__name__)

_TEST_SEED, _DEVELOPMENT_SEED = 30107, 3
_ADVERSARIAL_ATTACKS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        type=Path,
        nargs="?",
        default=SHIPPED_FOLDER,
        metavar="MODEL_DIR",
        help="default: the shipped model",
    )
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="labelled bursts, photos or videos, in place of the simulator's",
    )
    add("--one-flash", action="store_true", help="simulate a plain one-channel ring")
    add("--yale-b", type=Path, metavar="DIR", help="add real faces from your copy of Yale B")
    add("--ict-facekit", type=Path, metavar="FILE", help="simulate on these scanned heads (.npz)")
    add("--left-out", type=Path, metavar="DIR", help="add the models that `make left-out` made")
    add("--adversarial", action="store_true", help="add the first paper's Algorithm 1")
    add("--bursts", type=whole_number(1, 10**5), default=450, help="for each case (default: 450)")
    add("--development", action="store_true", help="use the people and seeds meant for tuning")
    add("--out", type=Path, metavar="DIR", help="write report.json and report.html here")
    add("--json", action="store_true", help="print one JSON object, not tables")


def run(arguments: argparse.Namespace) -> int:
    manifests = read_manifests(arguments.model)
    role, recordings = _role_and_recordings(arguments, manifests)
    if arguments.adversarial and role == "pair":
        raise ShadegateError("--adversarial is for relief and the texture networks")
    seed = _DEVELOPMENT_SEED if arguments.development else _TEST_SEED
    cases = _cases(arguments, role, recordings)
    results = run_cases(
        cases, arguments.model, seed, "Evaluating", role=role if arguments.one_flash else None
    )
    manifest = {**read_manifests(SHIPPED_FOLDER), **manifests}[_main_judge(results) or role]
    figures = {"format": 1, **summarise(results), "model": manifest.model_dump()}
    if recordings:
        figures["people_seen_in_training"] = _people_seen(recordings, manifests)
        figures["passed_over"] = passed_over(arguments.data, results)
        if total := sum(figures["passed_over"].values()):
            log.warning(
                "%d recordings are in no figure: damaged, or not what %s reads",
                total,
                manifest.model,
            )
    figures["split"] = "development" if arguments.development else "test"
    if arguments.left_out:
        figures["left_out"] = left_out_figures(arguments.left_out, cases, seed)
    if arguments.adversarial:
        figures["adversarial"] = _adversarial(arguments.model, role, seed)
    if arguments.json:
        print(json.dumps(figures))
    else:
        print_tables(tables(figures))
    if arguments.out:
        try:
            log.info("wrote %s", write_report(figures, results, arguments.out))
        except OSError as error:
            raise ShadegateError(f"cannot write to {arguments.out}: {error.strerror}") from error
    return 0


def _role_and_recordings(
    arguments: argparse.Namespace, manifests: dict[Role, Manifest]
) -> tuple[Role, list[Recording]]:
    """Return the first of the folder's models that finds something to read in the data."""
    # The eye check is judged where it works: beside relief.
    judges: list[Role] = ["relief" if role == "eyes" else role for role in manifests]
    roles = [role for role in dict.fromkeys(judges) if role == "pair" or not arguments.one_flash]
    if not roles:
        raise ShadegateError(f"--one-flash needs a model such as ib-dnn in {arguments.model}")
    if not arguments.data:
        return roles[0], []
    if len(roles) > 1:
        # Videos go to texture where there is a choice, since few are of a blinking light.
        with suppress(ShadegateError):
            return roles[0], list_recordings(arguments.data, "relief")
    return roles[-1], list_recordings(arguments.data, roles[-1])


def _main_judge(results: Results) -> Role | None:
    roles = Counter(trial.role for _, trials in results for trial in trials if trial.role)
    return max(roles, key=roles.__getitem__, default=None)


def _adversarial(folder: Path, role: Role, seed: int) -> list[Figures]:
    from shadegate_host.lab.evaluation.adversarial import against_relief, against_texture

    if role == "relief":
        return list(against_relief(folder, _ADVERSARIAL_ATTACKS, seed))
    rng = np.random.default_rng(seed)
    prints = [photograph(rendered_sitter(rng), "print", rng) for _ in range(_ADVERSARIAL_ATTACKS)]
    return [against_texture(folder, prints)]


def _people_seen(recordings: list[Recording], manifests: dict[Role, Manifest]) -> int:
    people = {person_tag(recording.person or "") for recording in recordings}
    known = {tag for one in manifests.values() for tag in one.training.get("people", ())}
    if seen := len(people & known):
        log.warning(
            "training saw %d people of these names; if they are the same, the figures flatter",
            seen,
        )
    return seen


def _cases(arguments: argparse.Namespace, role: Role, recordings: list[Recording]) -> list[Case]:
    cases: list[Case] = []
    if arguments.yale_b:
        cases += yale_cases(
            arguments.yale_b, arguments.bursts, arguments.development, role == "pair"
        )
    if recordings:
        return [*cases, *recorded_cases(recordings, role)]
    # Loaded here first, so that workers neither download twice nor each report a bad file.
    _ = scanned_heads(arguments.ict_facekit) if arguments.ict_facekit else makehuman_heads()
    if role == "texture":
        return [*cases, *photographed_cases(arguments.bursts)]
    cases += simulated_cases(arguments.ict_facekit, arguments.bursts, role == "pair")
    obtain_models()
    return list(map(with_detection, cases))
