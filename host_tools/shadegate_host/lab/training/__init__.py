"""One path for every liveness model: samples, fitting, int8, a threshold, and vetting."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # before any module here imports TensorFlow
