"""All that a site's server runs, and its installation over SSH."""

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path, PurePosixPath

from pyinfra.facts.deb import DebPackages
from pyinfra.operations import apt, files, server

from shadegate_host.deploy.broker_setup import packed_files
from shadegate_host.deploy.connection import PYTHON, Connection
from shadegate_host.deploy.release import door_requirements, package_files

USER, UNIT = "shadegate-server", "shadegate-server.service"
HOME = PurePosixPath("/var/lib/shadegate-server")
PROGRAM = PurePosixPath("/opt/shadegate-server")
OPTIONS_FILE = "/etc/default/shadegate-server"
PACKAGES = ["mosquitto", "openssh-client", "python3-venv"]

_PACKAGES_SENT = {
    "shadegate": "lib/shadegate/",
    "shadegate.models": "lib/shadegate/models/",
    "shadegate_host": "lib/shadegate_host/",
    "shadegate_host.systemd": "lib/shadegate_host/systemd/",
}
_PYTHON = """\
#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
PYTHONPATH=$here/lib SHADEGATE_MODELS=$here/models exec {venv}/bin/python -P "$@"
"""
_COMMAND = f"""\
#!/bin/sh
# Runs as the site's owner and in its home, so that the site is `--site site`.
exec sudo -H -u {USER} sh -c \\
    'cd && exec {PROGRAM}/current/python -m shadegate_host "$@"' shadegate-host "$@"
"""
_UNPACK = """\
set -e; umask 022
rm -rf {folder}.part; mkdir -p {folder}.part
base64 -d | tar -xzm -C {folder}.part
chmod -R a+rX {folder}.part; chmod a+x {folder}.part/python
sync --file-system {folder}.part; mv -T {folder}.part {folder}
"""
_MAKE_VENV = """\
set -e; umask 022
{python} -m venv --clear {venv}
TMPDIR=/var/tmp {venv}/bin/python -m pip install --quiet --no-cache-dir -r {folder}/requirements.txt
sync --file-system {venv}; touch {venv}/installed
"""
# If the new release does not start, the one before it runs again.
_SWITCH = """\
set -e; cd {program}
start() {{
    ln -sfn "$1" next; mv -T next current
    install -D -m 644 current/lib/shadegate_host/systemd/{unit} /usr/local/lib/systemd/system/{unit}
    systemctl daemon-reload; systemctl restart {unit}
}}
before=$(readlink current || true)
install -m 755 {folder}/shadegate-host /usr/local/bin/
[ -e {options_file} ] || echo {options} > {options_file}
if ! start {folder}; then
    journalctl --unit {unit} --lines 15 --no-pager >&2
    [ -z "$before" ] || start "$before"
    exit 1
fi
systemctl enable {unit}
for old in {program}/releases/*; do
    [ "$old" = {folder} ] || [ "$old" = "$before" ] || rm -rf "$old"
done
for old in {program}/venvs/*; do grep -qF "$old/" releases/*/python || rm -rf "$old"; done
"""


def install(computer: Connection, model_folder: Path) -> PurePosixPath:
    """Beside whatever release runs now. Returns the new one's folder."""
    if set(PACKAGES) - set(computer.fact(DebPackages)):
        computer.say("installing packages")
        computer.ensure(
            "packages", apt.packages, packages=PACKAGES, update=True, no_recommends=True
        )
    account = {"home": str(HOME), "shell": "/usr/sbin/nologin", "ensure_home": False}
    computer.ensure("user", server.user, user=USER, system=True, **account)
    for folder in (HOME, HOME / ".ssh"):
        owned = {"user": USER, "group": USER, "mode": "700"}
        computer.ensure("home", files.directory, path=str(folder), **owned)
    libraries = "\n".join(requirements()).encode()
    # A new Python needs its libraries anew.
    venv = PROGRAM / "venvs" / _digest({computer.shell(f"{PYTHON} -V"): libraries})
    content = _content(model_folder) | {
        "requirements.txt": libraries,
        "python": _PYTHON.format(venv=venv).encode(),
    }
    folder = PROGRAM / "releases" / f"{metadata.version('shadegate')}-{_digest(content)}"
    if not exists(computer, folder):
        computer.say(f"sending {folder.name}")
        computer.shell(_UNPACK.format(folder=folder), packed_files(content))
    if not exists(computer, venv / "installed"):
        computer.say("installing libraries, which takes some minutes")
        computer.shell(_MAKE_VENV.format(python=PYTHON, venv=venv, folder=folder))
    # The server's user cannot write here, and would compile everything at each start.
    computer.shell(f"umask 022; {folder}/python -m compileall -q {folder}/lib")
    return folder


def switch_to(computer: Connection, release: PurePosixPath, first_options: Sequence[str]) -> None:
    """The options count only once: afterwards their file is the installer's to edit."""
    computer.say(f"starting {release.name}")
    options = shlex.quote(f'SERVE_OPTIONS="{" ".join(first_options)}"')
    places = {"program": PROGRAM, "unit": UNIT, "options_file": OPTIONS_FILE}
    computer.shell(_SWITCH.format(folder=release, options=options, **places))


def exists(computer: Connection, path: PurePosixPath) -> bool:
    return bool(computer.shell(f"[ ! -e {path} ] || echo yes"))


def requirements() -> list[str]:
    lines = (line.partition(";") for line in metadata.requires("shadegate") or [])
    return door_requirements() + [name for name, _, marker in lines if 'extra == "host"' in marker]


def _content(model_folder: Path) -> dict[str, bytes]:
    """With the package's metadata, from which the server in its turn makes the doors' releases."""
    about = metadata.distribution("shadegate")
    description = about.read_text("METADATA") or about.read_text("PKG-INFO") or ""
    content = {
        f"lib/shadegate-{about.version}.dist-info/METADATA": description.encode(),
        "shadegate-host": _COMMAND.encode(),
    }
    for package, prefix in _PACKAGES_SENT.items():
        content |= package_files(package, prefix)
    models = (path for path in model_folder.iterdir() if path.is_file())
    return content | {f"models/{path.name}": path.read_bytes() for path in models}


def _digest(content: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(content):
        digest.update(name.encode() + hashlib.sha256(content[name]).digest())
    return digest.hexdigest()[:12]
