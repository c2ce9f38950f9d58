"""The roster file on a door, over SSH, and whether a release can use it."""

import gzip
import json
from base64 import b64decode
from pathlib import Path

from pyinfra.facts.files import Directory, File

from shadegate.access import format_1
from shadegate.access.roster import Roster
from shadegate.store.roster_file import as_format_1, parse_roster
from shadegate_host.deploy.connection import Connection
from shadegate_host.deploy.door_config import MODEL_FOLDER, STATE_FOLDER, USER
from shadegate_host.deploy.on_door import CURRENT
from shadegate_host.deploy.release import NEEDS_NAME, RosterNeeds

PATH = STATE_FOLDER / "roster.json"
COPY_PATH = STATE_FOLDER / "roster.copy"  # the daemon's own, after two lines of checksums

_HEAD = """
import json, sys
path, lines_before = sys.argv[1], int(sys.argv[2])
try:
    held = json.loads(open(path).read().split("\\n", lines_before)[-1])
    head = {key: held[key] for key in ("format", "version") if key in held}
    print(json.dumps(head | {"history": held.get("history", [])[-1:]}))
except (FileNotFoundError, ValueError):
    print("null")
"""
_ONLY_OLD_TEMPLATES = """
import json, sys
path, old, new = sys.argv[1:]
people = [each for each in json.load(open(path)).get("people", []) if not each.get("revoked")]
have = lambda model: {each["id"] for each in people if each.get("templates", {}).get(model)}
print(json.dumps(list(have(old) - have(new))))
"""


def needs_of(pi: Connection, release: Path) -> RosterNeeds:
    if pi.fact(File, path=str(release / NEEDS_NAME)):
        return RosterNeeds(**json.loads(pi.shell(f"cat {release / NEEDS_NAME}")))
    # Release 0.1.0 did not say.
    has_camera = pi.fact(Directory, path=str(release / MODEL_FOLDER))
    return RosterNeeds(1, format_1.EMBEDDER if has_camera else None)


def held_roster(pi: Connection) -> Roster | None:
    """Only its format and its last change. None if it is missing or damaged."""
    return _head(pi, PATH, lines_before=0)


def would_lose_face(pi: Connection, after: RosterNeeds) -> set[str]:
    """The ids of those whom the door recognises now, and would not after the switch."""
    old, new = needs_of(pi, CURRENT).embedder, after.embedder
    if not (old and new and old != new and held_roster(pi)):
        return set()
    return set(pi.python(_ONLY_OLD_TEMPLATES, str(PATH), old, new))


def update(pi: Connection, roster: Roster, roster_format: int) -> bool:
    """False if the door has changes that this roster lacks, which may be revocations."""
    on_file = held_roster(pi)
    if held := on_file or _head(pi, COPY_PATH, lines_before=2):
        is_same = (held.version, held.revision) == (roster.version, roster.revision)
        if on_file and is_same and held.format >= roster_format:
            return True
        if not (is_same or roster.follows(held)):
            return False
    whole = roster.replaced(format=roster_format)
    send(pi, as_format_1(roster) if roster_format == 1 else whole.model_dump_json().encode())
    return True


def narrow(pi: Connection, roster_format: int) -> bytes | None:
    """Make the roster one that an earlier release reads. If it changed, returns it as it was."""
    if not (held := held_roster(pi)) or held.format <= roster_format:
        return None
    whole = gzip.decompress(b64decode(pi.shell(f"gzip < {PATH} | base64 -w0")))
    send(pi, as_format_1(parse_roster(whole.decode(), PATH)))
    return whole


def send(pi: Connection, content: bytes) -> None:
    new = f"{PATH}.new"
    steps = f"umask 077 && base64 -d | gunzip > {new} && sync {new} && mv {new} {PATH}"
    pi.shell(f"{steps} && sync {PATH.parent}", gzip.compress(content), USER)
    if "roster" not in pi.changes:
        pi.changes.append("roster")


def _head(pi: Connection, path: Path, lines_before: int) -> Roster | None:
    head = pi.python(_HEAD, str(path), str(lines_before))
    return head and Roster.model_validate_json(json.dumps(head))
