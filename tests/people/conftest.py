from support.broker import broker, mosquitto
from support.host import host
from support.office import office
from support.running_door import building, door

__all__ = ["broker", "building", "door", "host", "mosquitto", "office"]
