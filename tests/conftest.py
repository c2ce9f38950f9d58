import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Each has a make target of its own, which names its folder.
collect_ignore = ["arm", "oldest", "recognition", "server_deploy", "soak", "home_assistant", "vm"]
SLOW_FOLDERS = {"deploy", "doctor", "end_to_end", "papers", "training", "web"}


def pytest_collection_modifyitems(items):
    """The slow files begin first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("SHADEGATE_TEST_DATA")
    if not folder:
        pytest.skip("SHADEGATE_TEST_DATA does not name a folder of research photographs")
    return Path(folder)


@pytest.fixture(scope="session")
def silent_face_weights():
    folder = os.environ.get("SHADEGATE_TEST_WEIGHTS")
    if not folder:
        pytest.skip("SHADEGATE_TEST_WEIGHTS does not name a folder with Silent-Face's .pth files")
    return Path(folder)


@pytest.fixture(scope="session")
def model_folder():
    """The third-party models, obtained once as `shadegate-host models` does it."""
    from shadegate_host.weights.obtain import obtain_models

    return obtain_models()


@pytest.fixture
def pi(tmp_path):
    from shadegate_host.virtual.pi import VirtualPi

    virtual = VirtualPi(tmp_path / "pi")
    with virtual.installed():
        yield virtual
