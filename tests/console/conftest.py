import httpx2
import pytest
from PIL import Image

from shadegate_host.photos import silent_face
from support.browser import opened, running_browser
from support.console import CAMERA_FRAME, running_console


@pytest.fixture(scope="session")
def required_models(model_folder, tmp_path_factory):
    """The third-party models without the optional ones, whatever this machine has."""
    folder = tmp_path_factory.mktemp("models")
    for file in model_folder.iterdir():
        if file.stem not in silent_face.NETWORKS:
            (folder / file.name).symlink_to(file)
    return folder


@pytest.fixture(scope="session")
def console(required_models, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("console")
    with running_console(scratch, SHADEGATE_MODELS=str(required_models)) as running:
        yield running


@pytest.fixture
def client(console):
    with httpx2.Client(base_url=console.url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    film = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    Image.fromarray(CAMERA_FRAME).save(film, "JPEG")
    flags = "--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"
    with running_browser(*flags) as browser:
        yield browser


@pytest.fixture
def page(browser, console):
    with opened(browser, console.url) as page:
        yield page
