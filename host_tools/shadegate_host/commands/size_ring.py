"""`shadegate-host size-ring`: how many simulated people a ring admits, by distance and room."""

import argparse
import json
import math
from collections import Counter
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np
from numpy.random import Generator

from shadegate.capture.burst import Burst
from shadegate.liveness.model_folder import SHIPPED_FOLDER
from shadegate_host.arguments import whole_number
from shadegate_host.lab.evaluation.trials import Case, run_cases
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.conditions import DARK, Conditions, door_conditions
from shadegate_host.synth.film import middle
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import Person, random_person
from shadegate_host.synth.presentations import live
from shadegate_host.synth.simulate import simulate
from shadegate_host.virtual import sensor

EXPOSURE_S = 1 / 60  # of a quick burst
_GREEN_SITES = 2  # of each pixel; red and blue add little
_OPTIONS = {
    "--diameter-cm": ([8, 16], 2, 60, "across the ring, from LED to LED"),
    "--segment-lux": ([60, 240], 1, 5000, "from one segment at half a metre"),
    "--distance-cm": ([40, 60, 90], 30, 100, "from the lens to the face"),
    "--room-lux": ([0, 150, 500, 2000], 0, 100_000, "on the face"),
}


@dataclass(frozen=True)
class Doorway:
    diameter_cm: int
    segment_lux: int
    distance_cm: int
    room_lux: int

    def __call__(self, _number: int, rng: Generator) -> Burst:
        distance_mm = 10.0 * self.distance_cm
        person = random_person(makehuman_heads(), rng, (distance_mm, distance_mm))
        scale = sensor.FOCAL_PX / person.camera.focal_px
        height_px, width_px = (round(scale * side_px) for side_px in person.camera.shape)
        person = replace(person, camera=Pinhole(width_px, height_px, sensor.FOCAL_PX))
        return simulate(person, live(person, rng), self.conditions(person, rng), rng)

    def conditions(self, person: Person, rng: Generator) -> Conditions:
        """The usual movement and blur, with the noise that this much light leaves."""
        usual = door_conditions(rng)
        segment_lux = self.segment_lux * (50 / self.distance_cm) ** 2
        reflectance = float(np.percentile(middle(person.surface.albedo), 97))
        lux_s = (self.room_lux + 2 * segment_lux) * reflectance * EXPOSURE_S
        filled = min(lux_s / sensor.FULL_SCALE_LUX_S / usual.peak, 1)
        return replace(
            usual,
            ring_share=segment_lux / self.room_lux if self.room_lux else DARK,
            ring_deg=math.degrees(math.atan(self.diameter_cm / 2 / self.distance_cm)),
            full_scale_electrons=_GREEN_SITES * sensor.FULL_SCALE_E * filled,
            read_noise_electrons=math.sqrt(_GREEN_SITES) * sensor.READ_NOISE_E,
        )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for option, (default, least, most, meaning) in _OPTIONS.items():
        parser.add_argument(
            option,
            nargs="+",
            type=whole_number(least, most),
            default=default,
            metavar="N",
            help=f"{meaning} (default: {' '.join(map(str, default))})",
        )
    parser.add_argument(
        "--bursts",
        type=whole_number(1, 10_000),
        default=50,
        help="people for each combination (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    choices = (
        arguments.diameter_cm,
        arguments.segment_lux,
        arguments.distance_cm,
        arguments.room_lux,
    )
    doorways = [Doorway(*choice) for choice in product(*choices)]
    # One name, so that every combination meets the same people.
    cases = [Case("people", "ring sizing", "live", each, arguments.bursts) for each in doorways]
    results = run_cases(cases, SHIPPED_FOLDER, seed=0, title="Simulating")
    for doorway, (_, trials) in zip(doorways, results, strict=True):
        verdicts = Counter(trial.verdict for trial in trials)
        counts = {verdict: verdicts[verdict] for verdict in ("live", "unsure", "spoof")}
        reasons = Counter(trial.reason for trial in trials if trial.verdict != "live")
        print(json.dumps(asdict(doorway) | counts | {"reasons": reasons}))
    return 0
