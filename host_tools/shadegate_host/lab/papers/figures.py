"""Figures 10 and 11 of the first paper."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator

from shadegate.arrays import Floats
from shadegate.capture.burst import Burst, Frame
from shadegate.liveness.pair import flash_pair, normalised_ib
from shadegate.liveness.relief import ib_map
from shadegate.segments import UNLIT, WHOLE_RING
from shadegate_host.lab.dataset.folder import Recording, list_recordings
from shadegate_host.lab.evaluation.page import Part, Plot, Table
from shadegate_host.lab.evaluation.recorded import recorded_cases
from shadegate_host.lab.evaluation.trials import Maker, run_cases
from shadegate_host.lab.papers.lab import TEST_SEED, Lab
from shadegate_host.synth.lights import Lamp, Rig, illuminate
from shadegate_host.synth.makehuman import makehuman_heads
from shadegate_host.synth.people import random_person

_ANGLES_DEG = (10, 20, 30, 40)
_PROFILE_ROW = 120  # across the nose
_SCALES = (0.6, 0.7, 0.8, 0.9, 1.0)


def figure_10(_: Lab) -> Iterator[Part]:
    person = random_person(
        makehuman_heads(), np.random.default_rng(3), (900, 901), has_glasses=False
    )
    lamps = [
        Lamp(900 * math.tan(angle), 0, math.cos(angle) ** -2) for angle in np.radians(_ANGLES_DEG)
    ]
    rig = Rig(tuple(lamps), room=(Lamp(0, 0),), room_diffuse=0)
    room, *flashes = illuminate(replace(person.surface, gloss=0.0), person.camera, rig, 900)
    room /= 2  # a rig doubles its room's one lamp
    figure = Figure((11, 6.5), layout="constrained")
    grid = figure.subplots(3, len(lamps) + 1, width_ratios=[*[1] * len(lamps), 2])
    profiles = []
    for column, (angle_deg, flash) in enumerate(zip(_ANGLES_DEG, flashes, strict=True)):
        lights = ((room, UNLIT), (room + flash, WHOLE_RING))
        frames = tuple(
            Frame((20_000 * light / room.max()).astype(np.uint16), lit) for light, lit in lights
        )
        pair = flash_pair(Burst(frames), person.bare.view.landmarks)
        maps = (np.sqrt(pair.flash), ib_map(pair.flash, pair.ambient), normalised_ib(pair))
        for row, limits in enumerate(((0, 0.75), (0, 2), (-2, 2))):
            grid[row, column].imshow(maps[row], "gray", vmin=limits[0], vmax=limits[1])
            grid[row, column].set(xticks=[], yticks=[])
            if row:
                grid[row, -1].plot(maps[row][_PROFILE_ROW], label=f"{angle_deg}°", linewidth=1)
        grid[0, column].set_title(f"{angle_deg}°")
        profiles.append([one[_PROFILE_ROW] for one in maps[1:]])
    for axes, label in zip(grid[:, 0], ("With the flash", "IB", "Normalised IB"), strict=True):
        axes.set_ylabel(label)
    grid[0, -1].axis("off")
    grid[1, -1].set_title("Across the nose")
    grid[1, -1].legend(frameon=False, ncols=2)
    yield Plot("Figure 10: the flash's angle only scales IB", figure)
    spreads = np.std(profiles, axis=2)
    rows = [
        [name, *(f"{one:.2f}" for one in row)]
        for name, row in zip(("IB", "Normalised IB"), spreads.T, strict=True)
    ]
    yield Table(
        "Figure 10: the profile's standard deviation",
        ["Map", *(f"{a}°" for a in _ANGLES_DEG)],
        rows,
    )
    yield "A rendered head under frontal light. The paper shows the same on a scanned one."


def figure_11(lab: Lab) -> Iterator[Part]:
    figure, rows = Figure((6, 3.6), layout="constrained"), []
    axes = figure.subplots()
    models = {
        "Texture": lab.model("lbp-ycbcr", "flash", "fc"),
        "IB and texture": lab.model("ib-texture", "flash"),
    }
    for title, model in models.items():
        by_person = _accuracies(lab, model)
        mean, spread = by_person.mean(axis=1), by_person.std(axis=1)
        axes.plot(_SCALES, mean, marker="o", label=title)
        axes.fill_between(_SCALES, mean - spread, np.minimum(mean + spread, 100), alpha=0.15)
        rows.append([title, *(f"{one:.1f}" for one in mean)])
    axes.set(xlabel="Resolution, against that of training", ylabel="Accuracy, %")
    axes.legend(frameon=False, loc="lower right")
    yield Plot("Figure 11: as resolution falls (mean and standard deviation over people)", figure)
    yield Table("Figure 11: accuracy by resolution, %", ["Features", *map(str, _SCALES)], rows)
    yield "The paper gives no numbers: texture alone falls away, and with IB it holds."


def _accuracies(lab: Lab, model: Path) -> Floats:
    """Return percents, by scale and person."""
    recordings = list_recordings(lab.data("flash", "test"), "pair")
    people = sorted({one.person or "" for one in recordings})
    cases = [
        replace(case, make=partial(_shrunk, case.make, scale), facts={"row": row, "column": column})
        for row, scale in enumerate(_SCALES)
        for column, person in enumerate(people)
        for case in recorded_cases([one for one in recordings if one.person == person], "pair")
    ]
    right, heard = np.zeros((2, len(_SCALES), len(people)))
    for case, trials in run_cases(cases, model, TEST_SEED, "Shrinking", with_float=False):
        place = int(case.facts["row"]), int(case.facts["column"])
        right[place] += sum((one.verdict == "live") == (case.role == "live") for one in trials)
        heard[place] += len(trials)
    return 100 * right / heard


def _shrunk(make: Maker, scale: float, recording: Recording, rng: Generator) -> list[Burst]:
    """With less detail but as many pixels, so that the door's least face size plays no part."""
    made = make(recording, rng)
    assert isinstance(made, list)
    return [replace(b, frames=tuple(_coarser(frame, scale) for frame in b.frames)) for b in made]


def _coarser(frame: Frame, scale: float) -> Frame:
    small = cv2.resize(frame.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return replace(frame, pixels=cv2.resize(small, frame.pixels.shape[1::-1]))
