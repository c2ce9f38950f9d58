import subprocess
import sys

import numpy as np
import pytest

from shadegate.errors import ShadegateError
from shadegate.vision.manifest import manifest
from shadegate.vision.models import default_model_folder, load_model

DETECTOR_FILE = manifest()["models"]["detector"]["file"]


def test_the_environment_names_the_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("SHADEGATE_MODELS", str(tmp_path))
    assert default_model_folder() == tmp_path


def test_a_missing_model_names_the_remedy(tmp_path):
    with pytest.raises(ShadegateError, match=r"is missing; run `shadegate-host models`"):
        load_model("detector", tmp_path)


def test_one_flipped_bit_is_refused(model_folder, tmp_path):
    content = bytearray((model_folder / DETECTOR_FILE).read_bytes())
    content[100_000] ^= 1
    (tmp_path / DETECTOR_FILE).write_bytes(content)
    with pytest.raises(ShadegateError, match="is damaged"):
        load_model("detector", tmp_path)


def test_a_loaded_model_outlives_the_replacement_of_its_file(model_folder, tmp_path):
    (path := tmp_path / DETECTOR_FILE).write_bytes((model_folder / DETECTOR_FILE).read_bytes())
    model = load_model("detector", tmp_path)
    before = model(np.ones(model.input_shape))
    (tmp_path / "next").write_bytes(b"another release")
    (tmp_path / "next").replace(path)
    assert all(map(np.array_equal, model(np.ones(model.input_shape)), before))


def test_a_folder_in_place_of_a_model_is_refused(tmp_path):
    (tmp_path / DETECTOR_FILE).mkdir()
    with pytest.raises(ShadegateError, match="cannot read"):
        load_model("detector", tmp_path)


@pytest.mark.parametrize("name", ["detector", "embedder"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_never_scored(model_folder, name, bad):
    model = load_model(name, model_folder)
    values = np.zeros(model.input_shape)
    values[3, 4, 1] = bad
    with pytest.raises(ValueError, match="NaN"):
        model(values)


@pytest.mark.parametrize(("beyond", "limit"), [(1.4, 127 / 128), (-1.4, -1.0)])
def test_int8_input_saturates_and_does_not_wrap(model_folder, beyond, limit):
    model = load_model("embedder", model_folder)
    (clipped,), (exact,) = (model(np.full(model.input_shape, v)) for v in (beyond, limit))
    assert clipped.dtype == np.float32
    assert np.array_equal(clipped, exact)


@pytest.mark.parametrize("name", ["detector", "embedder"])
def test_pixels_through_the_table_score_as_their_floats_do(model_folder, name):
    model, mean, scale = load_model(name, model_folder), 128, 2**-7
    pixels = np.random.default_rng(0).integers(0, 256, model.input_shape, np.uint8)[:, ::-1]
    by_table, by_floats = (
        model.for_pixels(mean, scale)(pixels),
        model((pixels - 1.0 * mean) * scale),
    )
    assert all(map(np.array_equal, by_table, by_floats))


def test_loading_prints_nothing_and_leaves_stderr_working(model_folder):
    script = (
        "import pathlib, sys; from shadegate.vision.faces import FaceFinder;"
        "FaceFinder(pathlib.Path(sys.argv[1])); sys.stderr.write('after')"
    )
    result = subprocess.run([sys.executable, "-c", script, model_folder], capture_output=True)
    assert result.stderr == b"after"
