"""Describes a door to Home Assistant, as one device with its entities."""

import json
from importlib.metadata import version
from typing import Any, NamedTuple, get_args

from shadegate.access.terms import Alarm, Reason
from shadegate.link.commands import MAX_AHEAD_S, Action
from shadegate.link.messages import WELL, Topics
from shadegate.link.verifier import CommandSettings

Entity = dict[str, Any]

_ALARM_CLASSES: dict[Alarm, str] = {"tamper": "tamper", "emergency_release": "safety"}
_UNHEALTHY = f"value_json.health.values() | reject('in', {list(WELL)}) | list"


class Discovery(NamedTuple):
    topic: str
    birth_topic: str
    payload: dict[str, Any]


def describe_door(
    topics: Topics, prefix: str, commands: CommandSettings, has_contact: bool, has_lock: bool = True
) -> Discovery:
    """`prefix` is Home Assistant's own. Only controls that the door would obey are offered."""
    offered = _sensors(topics) | _controls(topics)
    withheld = _withheld(commands, has_contact, has_lock)
    components = {
        # A bare platform removes an entity that an earlier configuration announced.
        key: {"platform": entity["platform"]}
        if key in withheld
        else entity | {"unique_id": f"{topics.device_id}_{key}"}
        for key, entity in offered.items()
    }
    release = version("shadegate")
    payload = {
        "device": {
            "identifiers": [topics.device_id],
            "name": topics.door,
            "manufacturer": "Shadegate",
            "model": "Door terminal",
            "sw_version": release,
        },
        "origin": {"name": "Shadegate", "sw_version": release},
        "availability_topic": topics["availability"],
        "components": components,
    }
    return Discovery(f"{prefix}/device/{topics.device_id}/config", f"{prefix}/status", payload)


def _withheld(commands: CommandSettings, has_contact: bool, has_lock: bool) -> set[str]:
    offered = {
        "contact": has_contact,
        "lock": has_lock,
        "lock_control": has_lock and commands.trust_broker and commands.unlock,
        # One click must not start what Home Assistant could not end.
        "start_lockdown": commands.trust_broker,
        "end_lockdown": commands.trust_broker,
    }
    return {key for key, wanted in offered.items() if not wanted}


def _sensors(topics: Topics) -> dict[str, Entity]:
    def flag(name: str, condition: str, **more: str) -> Entity:
        return _from_state(topics, "binary_sensor", name, f"'ON' if {condition} else 'OFF'") | more

    def count(name: str, key: str) -> Entity:
        entity = _from_state(topics, "sensor", name, f"value_json.{key}")
        return entity | {"entity_category": "diagnostic"}

    alarms = {
        f"alarm_{alarm}": flag(
            alarm.replace("_", " ").capitalize(),
            f"'{alarm}' in value_json.alarms",
            device_class=_ALARM_CLASSES.get(alarm, "problem"),
        )
        for alarm in get_args(Alarm)
    }
    return alarms | {
        "access": _access_events(topics),
        "lock": flag("Lock", "value_json.lock == 'unlocked'", device_class="lock"),
        "contact": flag("Door", "value_json.contact == 'open'", device_class="door"),
        "lockdown": flag("Lockdown", "value_json.lockdown"),
        "health": flag(
            "Health",
            _UNHEALTHY,
            device_class="problem",
            entity_category="diagnostic",
            json_attributes_topic=topics["state"],
            json_attributes_template="{{ value_json.health | tojson }}",
        ),
        "attempts_left": count("Attempts left", "attempts_left"),
        "roster_version": count("Roster version", "roster_version"),
    }


def _access_events(topics: Topics) -> Entity:
    return {
        "platform": "event",
        "name": "Access",
        "state_topic": topics["decision"],
        "event_types": list(get_args(Reason)),
        "value_template": "{{ dict(value_json, event_type=value_json.reason) | tojson }}",
    }


def _controls(topics: Topics) -> dict[str, Entity]:
    def button(name: str, action: Action) -> Entity:
        return {"platform": "button", "name": name, "payload_press": action} | sender

    sender = {"command_topic": topics["command"], "command_template": _command_template(topics)}
    lock = _from_state(topics, "lock", "Release", "value_json.lock") | {
        "payload_lock": "lock",
        "payload_unlock": "unlock",
        "state_locked": "locked",
        "state_unlocked": "unlocked",
    }
    return {
        "lock_control": lock | sender,
        "start_lockdown": button("Start lockdown", "lockdown"),
        "end_lockdown": button("End lockdown", "end_lockdown"),
    }


def _command_template(topics: Topics) -> str:
    command = {
        "id": "home-assistant-{{ utcnow().timestamp() }}",
        "action": "{{ value }}",
        "door": topics.door,
        "expires": f"{{{{ (utcnow() + timedelta(seconds={MAX_AHEAD_S // 2})).isoformat() }}}}",
    }
    return json.dumps(command)


def _from_state(topics: Topics, platform: str, name: str, expression: str) -> Entity:
    return {
        "platform": platform,
        "name": name,
        "state_topic": topics["state"],
        "value_template": f"{{{{ {expression} }}}}",
    }
