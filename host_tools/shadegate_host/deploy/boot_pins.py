"""The lines of config.txt that hold a door's outputs at rest until the daemon has started."""

from shadegate.config import Config, Outputs
from shadegate.hardware.osdp.settings import HEADER_UART
from shadegate_host.deploy.on_door import SPI_ON, UART_ON

LAST_PULLED_UP_PIN = 8  # at power-on; the higher ones are pulled down

# SPI's rate follows the core clock, and a WS2812 ring misreads any other rate.
_STEADY_CORE_MHZ = {"pi3": 250, "pi4": 500}


# These put /dev/ttyAMA0 on GPIO14 and 15. Before the Pi 5, Bluetooth has that UART.
_UART_LINES = ["[pi3]", "dtoverlay=disable-bt", "[pi4]", "dtoverlay=disable-bt", "[all]", UART_ON]


def boot_lines(config: Config) -> list[str]:
    """The lock's comes first, which is where a rollback looks for it."""
    dark_pins = sorted([*config.ring.pins, *config.signal_pins])
    relay = config.relay
    lines = [
        _at_rest(relay.pin, is_high=not relay.active_high) if relay else "# no relay",
        *(_at_rest(pin, is_high=False) for pin in dark_pins),
        # The pins of a killed process become inputs, which their pulls then hold at rest.
        "dtparam=strict_gpiod",
    ]
    if any(link.device == HEADER_UART for link in config.osdp_links):
        lines += _UART_LINES
    return lines + _spi_lines() if config.ring.ws2812 else lines


def releases_at_power_on(outputs: Outputs) -> bool:
    """Whether the Pi's own pull works the relay in the seconds before config.txt is read."""
    relay = outputs.relay
    return relay is not None and (relay.pin <= LAST_PULLED_UP_PIN) == relay.active_high


def _at_rest(pin: int, is_high: bool) -> str:
    return f"gpio={pin}=op,{'dh,pu' if is_high else 'dl,pd'}"


def _spi_lines() -> list[str]:
    lines = [SPI_ON]
    for model, mhz in _STEADY_CORE_MHZ.items():
        lines += [f"[{model}]", f"core_freq={mhz}", f"core_freq_min={mhz}"]
    return [*lines, "[all]"]
