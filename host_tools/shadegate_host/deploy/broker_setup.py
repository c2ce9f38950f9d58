"""Issues a site's certificates, writes its broker's files, and installs them there."""

import io
import logging
import tarfile
from collections.abc import Mapping
from typing import TYPE_CHECKING

import tomlkit

from shadegate.link.settings import MqttSettings
from shadegate.store.roster_file import write_private
from shadegate_host.deploy.certificates import (
    Holder,
    ensure_authority,
    ensure_client,
    ensure_server,
)
from shadegate_host.deploy.door_config import door_config
from shadegate_host.deploy.mosquitto import STAFF, BrokerPlan, SiteTls, broker_files
from shadegate_host.site.inventory import SshTarget, load_inventory, set_in_file
from shadegate_host.site.service import Site

if TYPE_CHECKING:
    from shadegate_host.deploy.connection import Connection

log = logging.getLogger(__name__)

# Mosquitto wants its ACL to have its own user and its own group.
_INSTALL = """\
set -e
command -v mosquitto || (apt-get update && apt-get install --yes mosquitto) < /dev/null
install -d -o mosquitto -g mosquitto -m 700 {folder}
base64 -d | tar -xzf - -C {folder}
chown -R mosquitto:mosquitto {folder}
ln -sf {folder}/shadegate.conf /etc/mosquitto/conf.d/
systemctl restart mosquitto
"""


def issue_certificates(site: Site, plan: BrokerPlan) -> dict[Holder, bool]:
    """Whether each one is new. The site's own connection then uses the operator's."""
    tls = SiteTls(site)
    is_new = {holder: ensure_authority(holder) for holder in (tls.authority, tls.door_authority)}
    is_new[tls.broker] = ensure_server(tls.broker, tls.authority, plan.host)
    for holder in map(tls.staff, STAFF):
        is_new[holder] = ensure_client(holder, tls.authority)
    for holder in map(tls.door, site.doors()):
        is_new[holder] = ensure_client(holder, tls.door_authority)
    write_private(tls.plan_file, tomlkit.dumps(plan.model_dump(exclude_none=True)).encode())
    link = {"host": plan.host, "port": plan.staff_port, "tls": tls.tls_table(tls.staff("operator"))}
    set_in_file(site.settings_file, ("mqtt",), link)
    return is_new


def update_broker(site: Site, plan: BrokerPlan, ssh_keys: list[str] | None = None) -> bool:
    """False if the user must install its files, since the plan has no way there over SSH.

    `ssh_keys` become the only ones that log in to its computer.
    """
    issue_certificates(site, plan)
    files, folder = files_for_broker(Site(site.folder), plan), site.folder / "broker"
    for name, content in files.items():
        write_private(folder / name, content)
    if not plan.ssh:
        log.warning(
            "copy %s to %s on %s and restart Mosquitto (docs/deploy.md), or give --broker-ssh",
            *(folder, plan.folder, plan.host),
        )
        return False
    # Here, since the libraries for SSH are slow to load.
    from shadegate_host.deploy.connection import connected
    from shadegate_host.deploy.remote import replace_ssh_keys

    with connected("broker", SshTarget.parse(plan.ssh)) as computer:
        install_broker(computer, plan, files)
        if ssh_keys:
            replace_ssh_keys(computer, ssh_keys)
    log.info("the broker on %s has its new files, and was restarted", plan.host)
    return True


def install_broker(computer: "Connection", plan: BrokerPlan, files: Mapping[str, bytes]) -> None:
    computer.shell(_INSTALL.format(folder=plan.folder), packed_files(files))


def files_for_broker(site: Site, plan: BrokerPlan) -> dict[str, bytes]:
    inventory = load_inventory(site.folder)
    doors: dict[str, MqttSettings] = {}
    for name in inventory.doors:
        if mqtt := door_config(site, inventory, name).config.mqtt:
            doors[name] = mqtt
    assert site.settings.mqtt
    return broker_files(SiteTls(site), plan, site.settings.mqtt, doors)


def packed_files(files: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
