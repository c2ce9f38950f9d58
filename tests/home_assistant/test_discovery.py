"""What a door publishes, read by a real release of Home Assistant: `make home-assistant`."""

import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from shadegate.access.time_trust import Moment
from shadegate.link.discovery import describe_door
from shadegate.link.messages import Topics
from shadegate.link.verifier import CommandRefusedError, CommandSettings, CommandVerifier
from support.broker import eventually
from support.people import command
from support.running_door import CONTACT, EMERGENCY, TAMPER, ask, start_online

VOUCHED = CommandSettings(unlock=True, trust_broker=True)


def judge(discovery, messages=(), package=None):
    python = os.environ["HOME_ASSISTANT_PYTHON"]
    given = json.dumps({"discovery": discovery, "messages": messages, "package": package})
    output = subprocess.check_output(
        [python, Path(__file__).with_name("judge.py")], input=given, text=True
    )
    return json.loads(output)


def described(commands=VOUCHED, has_contact=True):
    return describe_door(
        Topics("shadegate", "front"), "homeassistant", commands, has_contact
    ).payload


@pytest.mark.parametrize("commands", [CommandSettings(), VOUCHED], ids=["default", "vouched"])
@pytest.mark.parametrize("has_contact", [False, True])
def test_every_kind_of_door_is_accepted(commands, has_contact):
    verdict = judge(described(commands, has_contact))
    print("Home Assistant", verdict["release"])
    assert verdict["faults"] == []


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("object_id", "front", "object_id"),
        ("state_topik", "shadegate/front/state", "state_topik"),
        ("device_class", "portcullis", "device_class"),
        ("value_template", "{{ value_json.lock", "value_template"),
        ("value_template", "{{ value_json.latch }}", "latch"),
    ],
)
def test_a_bad_key_is_caught(key, value, named):
    discovery = described()
    discovery["components"]["lock"][key] = value
    state = {"topic": "shadegate/front/state", "payload": {"lock": "locked"}}
    discovery["components"] = {"lock": discovery["components"]["lock"]}
    assert named in " ".join(judge(discovery, [state])["faults"])


def test_the_door_obeys_the_commands_that_home_assistant_writes():
    commands, gate = judge(described())["commands"], CommandVerifier("front", VOUCHED)
    assert commands.keys() == {"lock", "unlock", "lockdown", "end_lockdown"}
    for action, (topic, payload) in commands.items():
        now = Moment(datetime.now(UTC), time.monotonic(), True)
        assert topic == "shadegate/front/command"
        assert gate.admit(payload.encode(), False, now).command.action == action


def test_the_example_package_signs_commands_that_only_its_key_opens(tmp_path):
    key = "9f" * 32
    (tmp_path / "secrets.yaml").write_text(f'shadegate_front_key: "{key}"')
    package = shutil.copy(Path(__file__).parents[2] / "examples/home-assistant.yaml", tmp_path)
    verdict = judge(described(CommandSettings()), package=package)
    assert verdict["faults"] == []
    assert verdict["commands"].keys() == {"unlock", "lockdown", "end_lockdown"}
    now, settings = Moment(datetime.now(UTC), time.monotonic(), True), CommandSettings(unlock=True)
    for action, (topic, payload) in verdict["commands"].items():
        command, signed, _ = CommandVerifier("front", settings, key).admit(
            payload.encode(), False, now
        )
        assert (topic, command.action, signed) == ("shadegate/front/command", action, True)
    with pytest.raises(CommandRefusedError, match="sign it"):
        payload = verdict["commands"]["unlock"][1].encode()
        CommandVerifier("front", settings, "another key").admit(payload, False, now)


def test_entities_follow_a_running_door(door, building):
    start_online(door, building)
    door.await_pulse(lambda: door.show_card("bo"))
    door.show_card("stranger")
    building.expect("decision", reason="unknown_card")
    for pin, alarm in ((CONTACT, None), (TAMPER, "tamper"), (EMERGENCY, "emergency_release")):
        door.set_switch(pin, True)
        eventually(lambda alarm=alarm: alarm in [None, *building.latest("state")["alarms"]])
    door.set_clock(3600)
    eventually(lambda: building.latest("state")["health"]["clock"] == "untrusted")
    door.set_clock(0)
    assert ask(building, command("lockdown")) is None
    building.expect("state", lockdown=True)
    door.stop()

    published = building.latest("config")
    published["components"]["lock_control"] = described()["components"]["lock_control"]
    verdict = judge(published, [message._asdict() for message in building.heard])
    assert verdict["faults"] == []
    states, values = building.on("state"), verdict["values"]

    def shown(entity):
        return values[f"{entity}.value_template"]

    for entity, is_on in {
        "lock": lambda state: state["lock"] == "unlocked",
        "contact": lambda state: state["contact"] == "open",
        "lockdown": lambda state: state["lockdown"],
        "alarm_tamper": lambda state: "tamper" in state["alarms"],
        "alarm_emergency_release": lambda state: "emergency_release" in state["alarms"],
        "health": lambda state: bool({"untrusted", "starting"} & set(state["health"].values())),
    }.items():
        assert shown(entity) == ["ON" if is_on(state) else "OFF" for state in states]
        assert set(shown(entity)) == {"ON", "OFF"}
    assert set(shown("lock_control")) == {"locked", "unlocked"}
    assert (shown("roster_version")[-1], shown("attempts_left")[-1]) == ("1", "10")
    assert json.loads(values["health.json_attributes_template"][-1]) == states[-1]["health"]
    events = [(event["event_type"], event["person"]) for event in map(json.loads, shown("access"))]
    assert events == [("granted", "bo"), ("unknown_card", None)]
    assert {kind for kind, _ in events} <= set(published["components"]["access"]["event_types"])
