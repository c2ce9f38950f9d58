"""The link to an access panel. A card is sent only when the installer names one."""

import time

from shadegate.config import Config
from shadegate.devices import make_panel
from shadegate.doctor.card_reader import wait_until
from shadegate.doctor.findings import Finding
from shadegate.outputs.lock import LockProcess
from shadegate.parts import Part

CHECK = "panel"
_PATIENCE_S = 10.0  # a panel may be slow to come back to a reader that fell silent


def check_panel(config: Config, lock: LockProcess, card: str | None) -> Finding:
    assert config.panel
    bits = config.panel.card_format.encode(card or "")
    if card and not bits:
        return Finding(CHECK, "fail", f"--send-card needs {config.panel.card_format.limits}")
    panel = make_panel(config, lock)
    results: list[bool] = []
    part = Part("panel", panel.run, _PATIENCE_S)
    try:
        wait_until(lambda: panel.health == "ok", _PATIENCE_S)
        if panel.health != "ok":
            return Finding(CHECK, "fail", "no secure channel", "the error above gives the cause")
        if bits:
            panel.send(bits, time.monotonic() + config.door.max_grant_age_s, results.append)
            wait_until(lambda: results, config.door.max_grant_age_s + _PATIENCE_S)
    finally:
        part.stop()
    if bits and not any(results):
        return Finding(CHECK, "fail", "the card was not sent in time", "is the Pi overloaded?")
    if bits:
        return Finding(CHECK, "pass", "the card was sent", "check that the panel's log shows it")
    if config.panel.osdp:
        return Finding(
            CHECK, "pass", "it polls over the secure channel", "--send-card tries a card"
        )
    return Finding(CHECK, "skipped", "Wiegand gives no answer", "--send-card tries a card")
