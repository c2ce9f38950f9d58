"""`decide.py MODELS ROSTER BURSTS`: the door's own decisions, on whichever machine runs this."""

import json
import platform
import sys
from pathlib import Path

import cv2
import numpy as np

from shadegate.camera.assessment import Assessor
from shadegate.capture.burst_folder import read_burst
from shadegate.identity.gallery import Gallery
from shadegate.store.roster_file import load_roster

model_folder, roster_file, bursts = map(Path, sys.argv[1:])
assessor = Assessor(model_folder)
gallery = Gallery(load_roster(roster_file).templates_for(assessor.embedder.model_id))
decisions, embeddings = {}, []
for folder in sorted(bursts.iterdir()):
    assessment, match = assessor.assess(read_burst(folder)), None
    if assessment.embedding is not None:
        embeddings.append(assessment.embedding.tolist())
        match = gallery.identify(assessment.embedding)
    decisions[folder.name] = assessment.liveness.verdict, match and match.person
versions = {"numpy": np.__version__, "numpy_file": np.__file__, "opencv": cv2.__version__}
found = {"decisions": decisions, "embeddings": embeddings}
print(json.dumps({"machine": platform.machine(), **versions, **found}))
