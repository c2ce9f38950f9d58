"""A site's own Mosquitto: who holds which certificate, and what each of them may do."""

from collections.abc import Iterator, Mapping
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from shadegate.link.messages import TopicName, Topics
from shadegate.link.sealing import ALL_DOORS
from shadegate.link.settings import MqttSettings
from shadegate.strict import Strict, load_toml
from shadegate_host.deploy.certificates import Holder
from shadegate_host.site.broker import SAVE_AFTER_CHANGES
from shadegate_host.site.inventory import SshTarget, Tables
from shadegate_host.site.service import BROKER_PLAN, Site

STAFF = ("operator", "home-assistant", "reader")

_EVENTS: tuple[TopicName, ...] = "availability", "state", "decision", "alarm", "audit", "reply"
_FOR_THE_OPERATOR: tuple[TopicName, ...] = "enrolment", "roster_copy"
_ADDRESS = r"^[A-Za-z0-9_.:-]{1,253}$"

_CONFIGURATION = """\
# Written by `shadegate-host certificates`, which overwrites it.
allow_anonymous false
acl_file {folder}/acl
# The roster is a retained message, which must outlast a restart.
persistence true
# And a power cut. `sync` makes this many changes after each roster, which has it saved at once.
autosave_on_changes true
autosave_interval {changes}
# After an outage, all doors resend their journals at once.
max_queued_messages 100000
# Or a decision waits up to 40 ms behind the state that goes before it.
set_tcp_nodelay true

# Doors. Each is known by its certificate alone, so none can take over another's connection.
{doors}use_username_as_clientid true

# Staff choose their own client ids, so no door's certificate is good here.
{staff}"""

_LISTENER = """\
listener {where}
cafile {folder}/{authority}
certfile {folder}/broker.pem
keyfile {folder}/broker.key
require_certificate true
use_identity_as_username true
"""


class BrokerPlan(Strict):
    format: Literal[1] = 1
    host: str = Field(pattern=_ADDRESS)
    door_port: int = Field(default=8883, ge=1, le=65535)
    staff_port: int = Field(default=8884, ge=1, le=65535)
    listen: str | None = Field(default=None, pattern=_ADDRESS)
    folder: str = Field(default="/etc/mosquitto/shadegate", pattern=r"^/[\w./-]+$")
    ssh: str | None = None  # the way to its computer, as USER@HOST

    @field_validator("ssh")
    @classmethod
    def _is_a_target(cls, text: str | None) -> str | None:
        if text is not None:
            SshTarget.parse(text)
        return text

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if self.door_port == self.staff_port:
            raise ValueError("doors and staff need a port each")
        return self


class SiteTls:
    """The site's tls/ folder."""

    def __init__(self, site: Site) -> None:
        self._site, self._folder = site, site.folder / "tls"
        self.plan_file = site.folder / BROKER_PLAN
        self.authority = Holder(self._folder / "ca")  # of the broker and the staff
        self.door_authority = Holder(self._folder / "door-ca")
        self.broker = Holder(self._folder / "broker")

    def plan(self) -> BrokerPlan | None:
        if not self.plan_file.exists():
            return None
        return load_toml(self.plan_file, BrokerPlan, "docs/deploy.md")

    def staff(self, name: str) -> Holder:
        return Holder(self._folder / name)

    def door(self, name: str) -> Holder:
        return Holder(self._folder / "doors" / name)

    def tls_table(self, holder: Holder) -> Tables:
        """An [mqtt.tls] table for a file in the site's folder."""
        paths = self.authority.cert_file, holder.cert_file, holder.key_file
        texts = (path.relative_to(self._site.folder).as_posix() for path in paths)
        return dict(zip(("ca_file", "cert_file", "key_file"), texts, strict=True))


def broker_files(
    tls: SiteTls, plan: BrokerPlan, site: MqttSettings, doors: Mapping[str, MqttSettings]
) -> dict[str, bytes]:
    """All that the broker's computer needs, and none of the authorities' keys."""
    copies = [holder.cert_file for holder in (tls.authority, tls.door_authority, tls.broker)]
    copies.append(tls.broker.key_file)
    rights = {tls.staff(name).identity: lines for name, lines in _staff_rights(site).items()}
    rights |= {tls.door(name).identity: list(_door_rights(name, doors[name])) for name in doors}
    acl = "\n".join(
        f"user {identity}\n" + "".join(f"topic {line}\n" for line in lines)
        for identity, lines in rights.items()
    )
    written = {"shadegate.conf": _configuration(tls, plan).encode(), "acl": acl.encode()}
    return written | {path.name: path.read_bytes() for path in copies}


def _configuration(tls: SiteTls, plan: BrokerPlan) -> str:
    def listener(port: int, authority: Holder) -> str:
        where = f"{port} {plan.listen or ''}".strip()
        return _LISTENER.format(where=where, folder=plan.folder, authority=authority.cert_file.name)

    return _CONFIGURATION.format(
        folder=plan.folder,
        changes=SAVE_AFTER_CHANGES,
        doors=listener(plan.door_port, tls.door_authority),
        staff=listener(plan.staff_port, tls.authority),
    )


def _door_rights(name: str, mqtt: MqttSettings) -> Iterator[str]:
    topics = Topics(mqtt.prefix, name)
    yield from (f"write {topics[leaf]}" for leaf in _EVENTS + _FOR_THE_OPERATOR)
    yield f"read {topics['command']}"
    yield f"read {mqtt.prefix}/{ALL_DOORS}/roster"
    yield f"readwrite {mqtt.prefix}/{name}/doctor"
    if mqtt.home_assistant:
        yield f"write {mqtt.home_assistant_prefix}/device/{topics.device_id}/config"
        yield f"read {mqtt.home_assistant_prefix}/status"


def _staff_rights(mqtt: MqttSettings) -> dict[str, list[str]]:
    any_door = Topics(mqtt.prefix, "+")
    listening = [f"read {any_door[leaf]}" for leaf in _EVENTS]
    commanding = [*listening, f"write {any_door['command']}"]
    collecting = [f"read {any_door[leaf]}" for leaf in _FOR_THE_OPERATOR]
    # To clear what a retired door leaves behind.
    retiring = [f"write {any_door['availability']}", f"write {any_door['state']}"]
    retiring.append(f"write {mqtt.home_assistant_prefix}/device/+/config")
    return {
        "operator": [
            *commanding,
            *collecting,
            *retiring,
            f"readwrite {mqtt.prefix}/{ALL_DOORS}/roster",
        ],
        "home-assistant": [*commanding, f"readwrite {mqtt.home_assistant_prefix}/#"],
        "reader": listening,
    }
