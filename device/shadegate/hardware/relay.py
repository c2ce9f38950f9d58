"""The lock's relay."""

from shadegate.hardware.pins import Output, Pin
from shadegate.strict import Strict


class RelaySettings(Strict):
    pin: Pin = 17
    """The relay's pin."""
    active_high: bool = True
    """Whether a high level releases the lock."""


class Relay:
    """Locked from the moment that its pin is claimed, whichever the polarity."""

    def __init__(self, settings: RelaySettings) -> None:
        self._active_high = settings.active_high
        self._output = Output(settings.pin, initial=not settings.active_high)

    def set_released(self, released: bool) -> None:
        self._output.set(released == self._active_high)
