"""`shadegate-host keys replace`: new keys for the site, the broker and the doors, in one go."""

import argparse
import logging
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate_host.arguments import whole_number
from shadegate_host.commands import deploy
from shadegate_host.commands.certificates import add_broker_ssh_argument, plan_of
from shadegate_host.commands.delivery import show_taken_in
from shadegate_host.commands.options import actor_of, add_site_argument, add_wait_argument
from shadegate_host.deploy.broker_setup import update_broker
from shadegate_host.deploy.first_boot import read_public_keys
from shadegate_host.deploy.key_replacement import Replacement
from shadegate_host.deploy.mosquitto import STAFF, SiteTls
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.history import Actor
from shadegate_host.site.service import Site
from shadegate_host.site.sync import sync

log = logging.getLogger(__name__)

EXIT_UNFINISHED = 1
BRIEF_WAIT_S = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "make new keys, and give them to the broker and the doors"
    replace = actions.add_parser("replace", help=summary, description=summary)
    replace.add_argument(
        "holders",
        nargs="+",
        metavar="WHOSE",
        help=f"all, site, broker, {', '.join(STAFF)}, or a door's name",
    )
    add_site_argument(replace)
    add_broker_ssh_argument(replace)
    replace.add_argument(
        "--only-ssh-key",
        type=Path,
        metavar="FILE",
        help="shut every other SSH key out of the doors and the broker",
    )
    replace.add_argument("--models", type=Path, metavar="DIR", help="as for `deploy`")
    replace.add_argument(
        "--steady-s",
        type=whole_number(1, 600),
        metavar="S",
        default=argparse.SUPPRESS,
        help="as for `deploy`",
    )
    add_wait_argument(replace)


def run(arguments: argparse.Namespace) -> int:
    site, actor = Site(arguments.site), actor_of(arguments)
    tls, replacement = SiteTls(site), Replacement(site, arguments.holders)
    plan = plan_of(tls, arguments) if replacement.certificates else None
    ssh_keys = read_public_keys(arguments.only_ssh_key) if arguments.only_ssh_key else None
    # What only the doors have can be trusted only under the old key.
    known = _pending(site, actor, BRIEF_WAIT_S) if site.key_file.exists() else set()
    replacement.make_keys(actor)
    steps = []
    try:
        if plan and not update_broker(site, plan, ssh_keys):
            steps.append("give the broker its new files")
    except ShadegateError as error:
        log.error("%s", error)
        steps.append("give the broker its new files")
    if replacement.doors and (steps or not _deployed(site, replacement.doors, arguments)):
        steps.append("run `deploy`; a door that was installed by hand needs `door-key` again")
    if steps or _pending(site, actor, arguments.wait) & set(replacement.doors):
        steps.append("run `sync`, until it exits 0")
    # A backup lacks the doors that were added after it.
    if replacement.concerns_every_door and (unlisted := sorted(known.difference(site.doors()))):
        steps.append(
            f"add {', '.join(unlisted)} to doors.toml, and run `certificates` and `deploy`"
        )
    _tell_of_other_keys(replacement, arguments)
    if steps:
        log.error(
            "the new keys are made, but THE OLD ONES MAY STILL WORK: %s", "; then ".join(steps)
        )
        return EXIT_UNFINISHED
    log.info("the old keys open nothing now; make a new backup, since earlier ones have them")
    return 0


def _deployed(site: Site, doors: list[str], arguments: argparse.Namespace) -> bool:
    # First, so that a replaced key opens no roster, and each door finds one as it restarts.
    _pending(site, actor_of(arguments), BRIEF_WAIT_S)
    parser = argparse.ArgumentParser()
    deploy.add_arguments(parser)
    options = parser.parse_args([f"--site={site.folder}", *doors])
    vars(options).update(vars(arguments))
    try:
        return deploy.run(options) == 0
    except ShadegateError as error:
        log.error("%s", error)
        return False


def _pending(site: Site, actor: Actor, wait_s: float) -> set[str]:
    """Syncs, and returns the doors that lack the roster."""
    if not (site.settings.mqtt and site.doors()):
        return set()
    try:
        with connected(broker_settings(site, None)) as broker:
            report = sync(site, broker, actor, wait_s)
    except ShadegateError as error:
        log.warning("%s", error)
        return set(site.doors())
    show_taken_in(report)
    return {result.door for result in report.doors if not result.applied}


def _tell_of_other_keys(replacement: Replacement, arguments: argparse.Namespace) -> None:
    if replacement.is_everything and not arguments.only_ssh_key:
        log.warning("a lost SSH key still logs in to the doors; `deploy --only-ssh-key` ends that")
    if replacement.is_everything and not replacement.certificates:
        log.warning("the broker's passwords and certificates are yours to change")
    if programs := [name for name in replacement.staff if name != "operator"]:
        log.warning("whatever connects as %s needs its new files from tls/", " or ".join(programs))
