"""The door's switches. Each is wired between its pin and ground."""

from typing import Literal

from shadegate.hardware.pins import Input, Pin
from shadegate.strict import Strict


class SwitchSettings(Strict):
    pin: Pin
    # No default: a wrong guess for the emergency release would hold the door open.
    active_when: Literal["closed", "open"]
    """The circuit's state when the door is open, the button pressed, the case lifted or the
    emergency declared. With `"open"` a cut wire counts as active, so at `emergency_release` it
    unlocks the door."""


class InputSettings(Strict):
    door_contact: SwitchSettings | None = None
    exit_button: SwitchSettings | None = None
    tamper: SwitchSettings | None = None
    emergency_release: SwitchSettings | None = None


class Switch:
    def __init__(self, settings: SwitchSettings | None) -> None:
        self._input = None if settings is None else Input(settings.pin, "up")
        self._active_level = settings is not None and settings.active_when == "open"

    def is_active(self) -> bool | None:
        """None if no such switch is fitted."""
        return None if self._input is None else self._input.read() == self._active_level
