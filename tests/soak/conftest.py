import json
from pathlib import Path

import pytest

from shadegate.access.roster import Roster
from shadegate.store.roster_file import save_roster
from shadegate_host.demo.cast import ENROLLED, public_portraits
from support.broker import MOSQUITTO, broker
from support.people import BO
from support.running_door import building, door
from support.visitors import casting

__all__ = ["broker", "building", "door"]

FIGURES = Path("build/soak")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture(autouse=True)
def _real_broker():
    assert MOSQUITTO, "the soak needs Mosquitto; install it"


@pytest.fixture
def record(request):
    """Prints figures, and keeps them under build/soak/."""

    def keep(**figures):
        FIGURES.mkdir(parents=True, exist_ok=True)
        (FIGURES / f"{request.node.name}.json").write_text(json.dumps(figures, indent=1) + "\n")
        print(f"\n{request.node.name}: {json.dumps(figures)}")

    return keep


@pytest.fixture
def face_door(door, model_folder):
    """With a camera. One person enters by face, and `bo` by card."""
    enrolled = casting(model_folder).roster({ENROLLED: public_portraits()[ENROLLED]})
    save_roster(door.roster_file, Roster(version=1, people=(*enrolled.people, BO)))
    door.configure("door", entry=["face", "card"], model_folder=str(model_folder))
    return door
