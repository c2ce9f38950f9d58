import pytest

from support.broker import Subscriber, broker, mosquitto
from support.host import host, make_site
from support.small_door import SmallDoor

__all__ = ["broker", "host", "mosquitto"]


@pytest.fixture
def site(tmp_path, broker):
    return make_site(tmp_path / "site", broker.port)


@pytest.fixture
def building(broker):
    with Subscriber(broker.port, "shadegate/#") as subscriber:
        yield subscriber


@pytest.fixture
def open_door(tmp_path, broker, building):
    """Starts a door and awaits its newest record. Starting it again stops the earlier one."""
    running = {}

    def start(name="front", clock=None):
        if name in running:
            running.pop(name).__exit__()
        door = running[name] = SmallDoor(tmp_path, name, broker.port, clock)
        building.heard.clear()
        door.__enter__()
        seq = door.seq
        building.expect("audit", door=name, seq=seq)
        return door

    yield start
    for door in running.values():
        door.__exit__()
