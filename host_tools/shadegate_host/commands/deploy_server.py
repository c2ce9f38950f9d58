"""`shadegate-host deploy-server`: put a site's server and broker on a computer, then its doors."""

import argparse
import gzip
import logging
import shlex
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from shadegate.errors import ShadegateError, describe_invalid
from shadegate_host.arguments import whole_number
from shadegate_host.commands.options import add_site_argument
from shadegate_host.deploy import handover, server_release
from shadegate_host.deploy.broker_setup import install_broker
from shadegate_host.deploy.connection import Connection, connected
from shadegate_host.deploy.mosquitto import BrokerPlan
from shadegate_host.deploy.on_server import Arrival, Entrance
from shadegate_host.deploy.selection import target_of
from shadegate_host.deploy.server_release import HOME, USER
from shadegate_host.site.inventory import SshTarget
from shadegate_host.web.server.links import DEFAULT_PORT
from shadegate_host.weights.obtain import obtain_each

log = logging.getLogger(__name__)

EXIT_DOOR_FAILED = 1

_SSH_KEY = f"""\
set -e; key={HOME}/.ssh/id_ed25519
[ -e $key ] || ssh-keygen -q -t ed25519 -N '' -C {USER} -f $key
cat $key.pub
"""
_AUTHORISE = """\
set -e; file="$(getent passwd "$SUDO_USER" | cut -d: -f6)/.ssh/authorized_keys"
grep -qxF {key} "$file" || printf '\\n%s\\n' {key} >> "$file"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The first run moves the site from --site, or a new one, to the server, and removes its "
        "keys here. Later runs upgrade, and hand over any door that was listed here since."
    )
    parser.add_argument("server", metavar="USER@HOST", help="Debian or Raspberry Pi OS, with sudo")
    add_site_argument(parser)
    parser.add_argument("--models", type=Path, metavar="DIR", help="as for `deploy`")
    parser.add_argument("--accept-lost-faces", action="store_true", help="as for `deploy`")
    first = parser.add_argument_group("options that count at the first run")
    first.add_argument("--name", help="what doors and browsers call the server (default: HOST)")
    first.add_argument("--listen", metavar="ADDRESS", help="of the server's own (default: all)")
    first.add_argument(
        "--port",
        type=whole_number(1024, 65535),
        default=DEFAULT_PORT,
        metavar="N",
        help="of its pages (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    folder, target = arguments.site, target_of(arguments.server)
    try:
        plan = BrokerPlan(host=arguments.name or target.host, listen=arguments.listen)
    except ValidationError as error:
        raise ShadegateError(f"{describe_invalid(error)}; check the options") from error
    # In a folder of the site's own, since the demo fills the usual one from a copy.
    list(obtain_each(folder / "models", arguments.models, ask_maker=True, allow_copy=False))
    with connected("server", target) as computer:
        release = server_release.install(computer, folder / "models")
        arrival = _hand_over(computer, release, folder, plan)
        files = {name: text.encode() for name, text in arrival.broker_files.items()}
        install_broker(computer, arrival.plan, files)
        where = "--host", plan.listen or "0.0.0.0", "--port", str(arguments.port)
        server_release.switch_to(computer, release, [*where, "--name", arrival.plan.host])
        handover.give_up(folder)
        all_well = not arrival.hosts or _deploy_doors(computer, release, arrival, arguments)
        entrance = Entrance.model_validate_json(_on_server(computer, release, "entrance"))
    print(entrance.model_dump_json(exclude_none=True))
    if entrance.setup_url:
        log.info("to make the first administrator, open this link:\n\n  %s\n", entrance.setup_url)
    return 0 if all_well else EXIT_DOOR_FAILED


def _hand_over(
    computer: Connection, release: PurePosixPath, folder: Path, plan: BrokerPlan
) -> Arrival:
    has_site = server_release.exists(computer, HOME / "site")
    request = (handover.new_doors if has_site else handover.whole_site)(folder, plan)
    answer = _on_server(computer, release, "take-over", request.model_dump_json())
    return Arrival.model_validate_json(answer)


def _on_server(computer: Connection, release: PurePosixPath, step: str, request: str = "") -> str:
    program = f"{release}/python -m shadegate_host.deploy.on_server {step}"
    command = f"cd {HOME} && umask 077 && base64 -d | gunzip | {program}"
    return computer.shell(command, gzip.compress(request.encode(), 1), USER)


def _deploy_doors(
    computer: Connection, release: PurePosixPath, arrival: Arrival, arguments: argparse.Namespace
) -> bool:
    """From the server, with an SSH key of its own, so that the site's key never leaves it."""
    key = shlex.quote(computer.shell(_SSH_KEY, user=USER))
    for name, host in arrival.hosts.items():
        try:
            with connected(name, SshTarget.parse(host)) as door:
                door.shell(_AUTHORISE.format(key=key))
        except ShadegateError as error:  # the server may have its way in already
            log.warning("%s was not given the server's SSH key: %s", name, error)
    computer.say("deploying the doors, which takes some minutes for a new one")
    words = f"deploy --site site --models {release}/models"
    words += " --accept-lost-faces" * arguments.accept_lost_faces
    program = f"HOME={HOME} {release}/python -m shadegate_host {words}"
    *lines, status = computer.shell(f"cd {HOME}; {program} 2>&1; echo $?", user=USER).splitlines()
    for line in lines:
        if line.startswith("{"):
            print(line, flush=True)
        else:
            computer.say(line.removeprefix("INFO "))
    return status == "0"
