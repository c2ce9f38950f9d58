"""The relay and the switches. The lock is released only when the installer asks for that."""

import logging
import time
from collections.abc import Iterator

from shadegate.config import Config
from shadegate.doctor.findings import Finding, Status
from shadegate.errors import ShadegateError
from shadegate.hardware.pins import PinBusyError
from shadegate.hardware.switches import InputSettings, Switch, SwitchSettings
from shadegate.outputs.lock import LockProcess

log = logging.getLogger(__name__)

_POLL_S = 0.02
_GRANT_LIFE_S = 1.0
# What it means if a switch is active while nobody touches the door.
_ACTIVE_AT_REST: dict[str, tuple[Status, str]] = {
    "door_contact": ("warn", "reads the door as open"),
    "exit_button": ("fail", "reads as pressed"),
    "tamper": ("warn", "reads the case as open"),
    "emergency_release": ("fail", "reads as active, which would hold the door unlocked"),
}


def claim_lock(config: Config) -> LockProcess:
    """The daemon's own loop, which locks even if this process is killed.

    It is given no switches, since a miswired one would release the lock.
    """
    try:
        return LockProcess(config.model_copy(update={"inputs": InputSettings()}))
    except PinBusyError as error:
        raise PinBusyError(
            "the door's daemon seems to hold the hardware; stop it with `sudo systemctl stop "
            f"shadegate`, and start it again afterwards ({str(error).partition(';')[0]})"
        ) from error


def check_relay(config: Config, lock: LockProcess, pulse: bool) -> Finding:
    if not config.relay:
        return Finding("relay", "skipped", "this door has no [lock]: its panel drives the lock")
    pin = f"GPIO{config.lock.pin}"
    if not pulse:
        level = "low" if config.lock.active_high else "high"
        summary = f"{pin} is held {level}, so the door should be locked now; it was not moved"
        return Finding("relay", "skipped", summary, "--pulse-relay unlocks the door once")
    log.warning("unlocking the door for %g s: open it", config.lock.pulse_s)
    contact = Switch(config.inputs.door_contact)
    was_shut, opened = contact.is_active() is False, False
    moments_s: list[float] = []  # of the release, then of the relock
    lock.grant(time.monotonic() + _GRANT_LIFE_S)
    deadline_s = time.monotonic() + config.lock.pulse_s + 3 * _GRANT_LIFE_S
    while len(moments_s) < 2 and time.monotonic() < deadline_s:
        report = lock.next_report(_POLL_S)
        if report and (report.status.release or moments_s):
            moments_s.append(report.mono_s)
        opened |= was_shut and bool(contact.is_active())
    if len(moments_s) < 2:
        return Finding("relay", "fail", f"{pin} was not pulsed in time", "is the Pi overloaded?")
    measured = {"pulse_s": round(moments_s[1] - moments_s[0], 2)}
    summary = f"{pin} was pulsed for {measured['pulse_s']} s"
    if opened:
        return Finding("relay", "pass", f"{summary}, and the door opened", measured=measured)
    remedy = "check by hand that it unlocked then, and is locked now; else see lock.active_high"
    return Finding(
        "relay", "warn", f"{summary}; no contact saw the door open", remedy, measured=measured
    )


def check_inputs(inputs: InputSettings, watch_s: float) -> Iterator[Finding]:
    fitted: dict[str, SwitchSettings] = {name: settings for name, settings in inputs if settings}
    if not fitted:
        yield Finding("inputs", "skipped", "no switch is configured")
    switches = {}
    for name, settings in fitted.items():
        try:
            switches[name] = Switch(settings)
        except ShadegateError as error:
            yield Finding("inputs", "fail", f"{name}: {error}")
    time.sleep(_POLL_S)  # for the pull-ups to charge the cables
    at_rest = {name: bool(switch.is_active()) for name, switch in switches.items()}
    unmoved = _watch(switches, at_rest, watch_s) if watch_s else set()
    for name, active in at_rest.items():
        title = f"{name} (GPIO{fitted[name].pin})"
        if active:
            status, meaning = _ACTIVE_AT_REST[name]
            remedy = f"if that is not so, check its wiring and inputs.{name}.active_when"
            yield Finding("inputs", status, f"{title} {meaning}", remedy)
        if name in unmoved:
            yield Finding("inputs", "fail", f"{title} never changed", "check its wiring and pin")
        elif not active:
            how = "changed when it was worked" if watch_s else "is at rest"
            yield Finding("inputs", "pass", f"{title} {how}")


def _watch(switches: dict[str, Switch], at_rest: dict[str, bool], watch_s: float) -> set[str]:
    unmoved, deadline_s = set(switches), time.monotonic() + watch_s
    log.info("work each switch within %g s: %s", watch_s, ", ".join(switches))
    while unmoved and time.monotonic() < deadline_s:
        for name in [name for name in unmoved if switches[name].is_active() != at_rest[name]]:
            log.info("that was %s", name)
            unmoved.remove(name)
        time.sleep(_POLL_S)
    return unmoved
