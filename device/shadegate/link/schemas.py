"""The topics' JSON Schemas. `python -m shadegate.link.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shadegate.link.commands import Command
from shadegate.link.messages import AlarmChange, Decision, Reply, State, TopicName
from shadegate.store.records import Record

PAYLOADS: dict[TopicName, type[BaseModel]] = {
    "state": State,
    "decision": Decision,
    "alarm": AlarmChange,
    "audit": Record,
    "command": Command,
    "reply": Reply,
}


def schemas() -> dict[TopicName, dict[str, Any]]:
    return {leaf: _schema(model) for leaf, model in PAYLOADS.items()}


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    # A door refuses keys that it does not know, but a later release may publish more.
    if model is not Command:
        for table in (schema, *schema.get("$defs", {}).values()):
            del table["additionalProperties"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


if __name__ == "__main__":
    for name, content in schemas().items():
        Path(sys.argv[1], f"{name}.json").write_text(json.dumps(content, indent=2) + "\n")
