"""A door's configuration: one TOML file, in which an unknown key or a wrong type is an error."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from shadegate.access.budget import BudgetSettings
from shadegate.access.lock import LockRules
from shadegate.access.terms import EVERY_METHOD, Method
from shadegate.access.time_trust import ClockSource
from shadegate.errors import ShadegateError
from shadegate.hardware.camera_settings import CameraSettings
from shadegate.hardware.card_formats import FORMATS, CardFormat
from shadegate.hardware.card_reader import CardSettings
from shadegate.hardware.feedback import FeedbackSettings
from shadegate.hardware.osdp.settings import HEADER_UART, HEADER_UART_PINS, OsdpSettings
from shadegate.hardware.relay import RelaySettings
from shadegate.hardware.ring import RingSettings
from shadegate.hardware.switches import InputSettings
from shadegate.hardware.wiegand import WiegandSettings
from shadegate.link.settings import MqttSettings
from shadegate.link.verifier import CommandSettings
from shadegate.store.journal import MIN_CAPACITY
from shadegate.strict import DoorName, LocalPath, Strict, load_toml

_Tables = TypeVar("_Tables", bound=BaseModel)


class DoorSettings(Strict):
    name: DoorName
    """Up to 64 letters, digits, `-` and `_`. It names the door in topics and in groups."""
    state_folder: LocalPath = Path("/var/lib/shadegate")
    """Holds the roster and the journal."""
    model_folder: LocalPath | None = None
    """The third-party models. By default, where `shadegate-host models` puts them."""
    liveness_folder: LocalPath | None = None
    """A site's own liveness models. The shipped ones stand in for any that it lacks."""
    eye_check: bool = True
    """Whether a live face must show the ring's reflection in an eye."""
    entry: tuple[Method, ...] = Field(default=EVERY_METHOD, min_length=1)
    """The ways in. With `["card"]`, no camera, ring or model is used."""
    clock: ClockSource = "ntp"
    """`"system"` trusts a battery-backed clock without a time server."""
    max_grant_age_s: float = Field(default=2.0, ge=0.5, le=10)
    """The longest time from a burst, card or command to the relay."""
    face_after_card_s: float = Field(default=15.0, ge=1, le=60)
    """How long a card waits for its holder's face."""
    journal_events: int = Field(default=MIN_CAPACITY, ge=MIN_CAPACITY, le=100 * MIN_CAPACITY)
    """How many records the journal keeps."""

    @property
    def uses_camera(self) -> bool:
        return set(self.entry) != {"card"}

    @property
    def roster_file(self) -> Path:
        return self.state_folder / "roster.json"

    @property
    def sealed_roster_file(self) -> Path:
        return self.state_folder / "roster.sealed"

    @property
    def roster_copy_file(self) -> Path:
        return self.state_folder / "roster.copy"

    @property
    def lockdown_file(self) -> Path:
        return self.state_folder / "lockdown"

    @property
    def end_lockdown_file(self) -> Path:
        return self.state_folder / "end-lockdown"

    @property
    def journal_file(self) -> Path:
        return self.state_folder / "journal.sqlite3"

    def osdp_key_file(self, link: OsdpSettings, peer: Literal["panel", "reader"]) -> Path:
        return link.key_file or self.state_folder / f"{peer}.key"


class RosterSettings(Strict):
    key_file: LocalPath
    """The door's secret key, which `deploy` installs."""


class LockSettings(LockRules, RelaySettings):
    pass


class PanelSettings(Strict):
    osdp: OsdpSettings | None = None
    wiegand: WiegandSettings | None = None

    @property
    def card_format(self) -> CardFormat:
        link = self.osdp or self.wiegand
        assert link
        return FORMATS[link.format]

    @model_validator(mode="after")
    def _names_one_link(self) -> Self:
        if bool(self.osdp) == bool(self.wiegand):
            raise ValueError("give one of [panel.osdp] and [panel.wiegand]")
        return self


class LockTable(Strict):
    """All that it takes to lock the door. A mistake in another table is passed over."""

    model_config = ConfigDict(extra="allow")

    lock: LockSettings = LockSettings()

    @property
    def relay(self) -> LockSettings | None:
        """A door in front of a panel has one only if it has a [lock] table."""
        has_panel = getattr(self, "panel", None)
        return self.lock if "lock" in self.model_fields_set or not has_panel else None

    @model_validator(mode="after")
    def _polarity_is_not_astray(self) -> Self:
        """With its heading misspelt or lost, the default polarity could release the lock."""
        rest = self.model_extra or {}
        if any(isinstance(each, dict) and "active_high" in each for each in (rest, *rest.values())):
            raise ValueError("active_high is outside the [lock] table; check that table's heading")
        return self


class Outputs(LockTable):
    """The tables that say how to make every output safe."""

    model_config = ConfigDict(extra="ignore")

    ring: RingSettings = RingSettings()
    """The segments' pins are active high. Left and right are the picture's."""
    feedback: FeedbackSettings = FeedbackSettings()
    """Each pin is active high. Use a buzzer that sounds on a steady level."""
    panel: PanelSettings | None = None
    """An existing access panel, to which the door sends cards. Give one of its two tables."""

    @property
    def signal_pins(self) -> list[int]:
        """Outputs that rest low, apart from the ring's."""
        wiegand = self.panel and self.panel.wiegand
        to_panel = [wiegand.d0_pin, wiegand.d1_pin] if wiegand else []
        return [*(pin for _, pin in self.feedback if pin), *to_panel]

    @model_validator(mode="after")
    def _pins_differ(self) -> Self:
        users: dict[int, str] = {}
        for key, pin in _pins(self):
            if key == "lock.pin" and not self.relay:
                continue
            if users.setdefault(pin, key) != key:
                raise ValueError(f"{users[pin]} and {key} are both GPIO{pin}; give each its own")
        return self


class Config(Outputs):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    door: DoorSettings
    inputs: InputSettings = InputSettings()
    """Each of these switches is optional, and is wired between its pin and ground."""
    cards: CardSettings | None = None
    """One reader: a USB `device`, `[cards.osdp]` or `[cards.wiegand]`."""
    camera: CameraSettings = CameraSettings()
    attempts: BudgetSettings = BudgetSettings()
    mqtt: MqttSettings | None = None
    """Without this table the door connects to no broker."""
    commands: CommandSettings = CommandSettings()
    roster: RosterSettings | None = None
    """With this table the door takes its roster from `sync`, and can enrol people. It needs
    `[mqtt]` and `commands.site_key`."""

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        if self.camera.infrared and self.ring.ws2812:
            raise ValueError("a WS2812 ring gives no infrared; remove camera.infrared")
        if self.cards is None and "face" not in self.door.entry:
            raise ValueError("door.entry needs a card, but no [cards] table names a reader")
        for name, switch in self.inputs:
            if switch and name != "tamper" and not self.relay:
                raise ValueError(f"inputs.{name} needs a [lock]; or wire that switch to the panel")
        if len({link.device for link in self.osdp_links}) < len(self.osdp_links):
            raise ValueError("panel.osdp and cards.osdp share a device; give each its own adapter")
        if self.commands.trust_broker and not (self.mqtt and self.mqtt.tls):
            raise ValueError("commands.trust_broker needs a broker with TLS; add [mqtt.tls]")
        if self.roster and not (self.mqtt and self.commands.site_key):
            raise ValueError("[roster] needs an [mqtt] table and commands.site_key")
        commands = self.commands
        if commands.unlock and not (
            commands.site_key or commands.trust_broker or commands.home_assistant_key_file
        ):
            raise ValueError(
                "commands.unlock needs commands.site_key, home_assistant_key_file or trust_broker"
            )
        return self

    @property
    def osdp_links(self) -> list[OsdpSettings]:
        return [table.osdp for table in (self.panel, self.cards) if table and table.osdp]

    def require_card_reader(self) -> None:
        """For a door whose liveness models cannot stand alone."""
        if self.cards is None:
            raise ShadegateError(
                f"the door {self.door.name} has a plain ring and no liveness models that were "
                "validated on site, so it needs a card as well as a face, but it has no card "
                "reader; name one in [cards], or train its models (docs/recording.md)"
            )


def load_config(path: Path) -> Config:
    return _load(path, Config)


def load_lock(path: Path) -> LockSettings | None:
    return _load(path, LockTable).relay


def load_outputs(path: Path) -> Outputs:
    return _load(path, Outputs)


def _load(path: Path, model: type[_Tables]) -> _Tables:
    return load_toml(path, model, "docs/configuration.md")


def _pins(table: BaseModel, prefix: str = "") -> Iterator[tuple[str, int]]:
    for key, value in table:
        if isinstance(value, RingSettings):
            yield from ((f"{key}.{name}", pin) for name, pin in value.pins_in_use())
        elif isinstance(value, BaseModel):
            yield from _pins(value, f"{prefix}{key}.")
        elif value == HEADER_UART:
            yield from ((prefix + key, pin) for pin in HEADER_UART_PINS)
        elif key.endswith("pin") and value is not None:
            yield prefix + key, value
