"""The manual, the schemas and the discovery payload say what the code does."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest

from shadegate.access.roster import Roster
from shadegate.access.terms import Alarm, Reason
from shadegate.link.commands import Action, Refusal
from shadegate.link.discovery import describe_door
from shadegate.link.messages import State, Topics
from shadegate.link.schemas import PAYLOADS, schemas
from shadegate.link.verifier import CommandSettings
from shadegate.store.records import EventKind, chain_faults
from support.people import SITE_KEY

DOCS = Path(__file__).parents[2] / "docs"


def example(page, heading):
    section = (DOCS / page).read_text().partition(f"\n## {heading}\n")[2]
    return re.search(r"```json\n(.*?)```", section, re.DOTALL)[1]


def test_the_committed_schemas_are_the_generated_ones():
    committed = {file.stem: json.loads(file.read_text()) for file in (DOCS / "schemas").iterdir()}
    assert committed == schemas(), "run: make docs"


@pytest.mark.parametrize("leaf", PAYLOADS)
def test_each_topics_example_is_valid(leaf):
    assert PAYLOADS[leaf].model_validate_json(example("mqtt.md", f"`{leaf}`"))


def test_the_example_roster_loads_and_the_example_record_verifies():
    assert Roster.model_validate_json(example("formats.md", "The roster")).people
    assert not list(chain_faults([json.loads(example("mqtt.md", "`audit`"))]))


def test_every_word_on_the_wire_is_explained():
    pages = ("mqtt.md", "door.md", "formats.md", "troubleshooting.md")
    manual = "".join((DOCS / page).read_text() for page in pages)
    words = {
        word for kind in (Reason, Alarm, Action, Refusal, EventKind) for word in get_args(kind)
    }
    assert not {word for word in words if f"`{word}`" not in manual}


def entities(has_contact=True, **commands):
    commands = {key: value for key, value in ({"site_key": SITE_KEY} | commands).items() if value}
    topics = Topics("site/north", "front")
    discovery = describe_door(topics, "homeassistant", CommandSettings(**commands), has_contact)
    assert discovery.topic == "homeassistant/device/site_north_front/config"
    return {key: each for key, each in discovery.payload["components"].items() if len(each) > 1}


def test_home_assistant_is_offered_only_what_the_door_would_obey_and_no_lockdown_without_its_end():
    usual = entities().keys()
    assert entities(site_key=None).keys() == usual
    assert {"access", "lock", "contact", "lockdown", "health"} <= usual
    assert usual - entities(has_contact=False).keys() == {"contact"}
    assert entities(unlock=True).keys() == usual
    assert entities(trust_broker=True).keys() - usual == {"start_lockdown", "end_lockdown"}
    assert entities(trust_broker=True, unlock=True).keys() - usual == {
        "start_lockdown",
        "end_lockdown",
        "lock_control",
    }


def test_entities_are_distinct_and_read_only_keys_that_exist():
    offered = entities(trust_broker=True, unlock=True).values()
    assert len({entity["unique_id"] for entity in offered}) == len(offered)
    assert not any("object_id" in entity for entity in offered)
    of_state = [each for each in offered if each.get("state_topic") == "site/north/front/state"]
    keys = set(re.findall(r"value_json\.(\w+)", json.dumps(of_state)))
    assert {"lock", "alarms"} <= keys <= State.model_fields.keys()
