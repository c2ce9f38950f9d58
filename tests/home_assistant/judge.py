"""Runs in Home Assistant's own environment, and reads a door's messages with its code.

Standard input is {"discovery": payload, "messages": [{"topic", "payload"}], "package": path}.
The output has the "faults", each entity's "values", and the "commands" that it would send.
"""

import asyncio
import json
import logging
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from homeassistant.components.mqtt.discovery import _merge_common_device_options
from homeassistant.components.mqtt.models import MqttCommandTemplate, MqttValueTemplate
from homeassistant.components.mqtt.schemas import DEVICE_DISCOVERY_SCHEMA
from homeassistant.components.mqtt.services import MQTT_PUBLISH_SCHEMA
from homeassistant.components.script.config import SCRIPT_ENTITY_SCHEMA
from homeassistant.components.template.config import CONFIG_SECTION_SCHEMA
from homeassistant.const import __version__
from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers.script import Script
from homeassistant.util.yaml import Secrets, load_yaml

TEMPLATES = {"value_template": "state_topic", "json_attributes_template": "json_attributes_topic"}
ORDERS = "payload_press", "payload_lock", "payload_unlock"


class Verdict(logging.Handler):
    """Home Assistant only logs a deprecated key or an undefined variable."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.faults, self.values, self.commands = [], {}, {}

    def emit(self, record):
        self.faults.append(record.getMessage())

    def judge(self, discovery, messages):
        DEVICE_DISCOVERY_SCHEMA(discovery)
        for key, component in discovery["components"].items():
            platform = import_module(f"homeassistant.components.mqtt.{component.pop('platform')}")
            if component:  # a bare platform removes the entity
                component |= {"device": discovery["device"], "origin": discovery["origin"]}
                _merge_common_device_options(component, discovery)
                # Discovery drops an unknown key in silence; the schema for YAML refuses it.
                platform.PLATFORM_SCHEMA_MODERN(component)
                self._render(key, platform.DISCOVERY_SCHEMA(component), messages)

    async def press_buttons(self, hass, package):
        """Run a package's script as each of its buttons would, and keep what it publishes."""
        tables = load_yaml(package, Secrets(Path(package).parent))
        (script,) = map(SCRIPT_ENTITY_SCHEMA, tables["script"].values())
        (section,) = map(CONFIG_SECTION_SCHEMA, tables["template"])
        published = []

        async def publish(call):
            published.append((call.data["topic"], str(call.data["payload"])))

        hass.services.async_register("mqtt", "publish", publish, MQTT_PUBLISH_SCHEMA)
        runner = Script(hass, script["sequence"], "door", "script", variables=script["variables"])
        for button in section["button"]:
            order = button["press"][0]["data"]["order"]
            await runner.async_run({"order": order}, Context())
            self.commands[order] = published.pop()

    def _render(self, key, config, messages):
        for template, topic in TEMPLATES.items():
            if template in config:
                render = MqttValueTemplate(config[template]).async_render_with_possible_json_value
                heard = [each["payload"] for each in messages if each["topic"] == config[topic]]
                self.values[f"{key}.{template}"] = [render(json.dumps(each)) for each in heard]
        for order in config.keys() & ORDERS:
            payload = MqttCommandTemplate(config["command_template"]).async_render(config[order])
            self.commands[config[order]] = config["command_topic"], payload


async def main():
    verdict = Verdict()
    with tempfile.TemporaryDirectory() as folder:
        hass = HomeAssistant(folder)  # templates find it by their thread
        logging.root.addHandler(verdict)
        try:
            given = json.load(sys.stdin)
            verdict.judge(given["discovery"], given["messages"])
            if given["package"]:
                await verdict.press_buttons(hass, given["package"])
        except Exception as error:
            verdict.faults.append(f"{type(error).__name__}: {error}")
    found = {"faults": verdict.faults, "values": verdict.values, "commands": verdict.commands}
    print(json.dumps(found | {"release": __version__}))


asyncio.run(main())
