from support.bench import bench
from support.broker import broker, mosquitto
from support.panels import rs485
from support.running_door import building, door

__all__ = ["bench", "broker", "building", "door", "mosquitto", "rs485"]
