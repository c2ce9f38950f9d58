"""What a freshly written Raspberry Pi OS card reads at its first boot: a name, a user, SSH keys.

Bookworm runs a script that the kernel's command line names, and Trixie has cloud-init. Both are
as Raspberry Pi Imager uses them (its customization_generator.cpp).
"""

import json
import re
import secrets
import shlex
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from shadegate.errors import ShadegateError
from shadegate.strict import read_text

MAX_TEXT_BYTES = 2**16

# The initramfs looks for this very path, and moves it and the script's last lines to
# /boot/firmware (imager_fixup in raspberrypi-sys-mods).
_RUN_ONCE = [
    "systemd.run=/boot/firstrun.sh",
    "systemd.run_success_action=reboot",
    "systemd.unit=kernel-command-line.target",
]
# Some images come with a user pi who has no shell, and leave a user who exists as they are.
_LET_IN = """\
usermod --shell /bin/bash {user}
echo '{user} ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/020_shadegate-deploy
chmod 440 /etc/sudoers.d/020_shadegate-deploy"""
_SCRIPT = """\
#!/bin/sh
/usr/lib/raspberrypi-sys-mods/imager_custom set_hostname {hostname}
/usr/lib/raspberrypi-sys-mods/imager_custom enable_ssh -k {keys}
/usr/lib/userconf-pi/userconf {user} ''
{let_in}
rm -f /boot/firstrun.sh
sed -i 's| systemd\\.[^ ]*||g' /boot/cmdline.txt
exit 0
"""


class Account(NamedTuple):
    """It has no password, so only these keys open it."""

    hostname: str
    user: str
    keys: list[str]


def read_public_keys(path: Path) -> list[str]:
    """Each as its type and its key, without the comment."""
    lines = [line.strip() for line in read_text(path, MAX_TEXT_BYTES).splitlines()]
    keys = [" ".join(line.split()[:2]) for line in lines if line and not line.startswith("#")]
    try:
        for key in keys or [""]:
            load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm) as error:
        raise ShadegateError(
            f"{path} is not an OpenSSH public key; name a file such as ~/.ssh/id_ed25519.pub"
        ) from error
    return keys


def first_boot_files(boot_folder: Path, account: Account) -> dict[str, str]:
    _check(account)
    if not all((boot_folder / name).is_file() for name in ("cmdline.txt", "config.txt")):
        raise ShadegateError(
            f"{boot_folder} has no cmdline.txt and config.txt; name the card's bootfs partition"
        )
    words = read_text(boot_folder / "cmdline.txt", MAX_TEXT_BYTES).split()
    words = [word for word in words if word not in _RUN_ONCE and not word.startswith("ds=nocloud")]
    # Only an image with cloud-init comes with this file.
    make = _cloud_init if (boot_folder / "meta-data").exists() else _script
    files, more_words = make(account)
    return files | {"cmdline.txt": " ".join([*words, *more_words]) + "\n"}


def _check(account: Account) -> None:
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", account.hostname):
        raise ShadegateError(
            f"{account.hostname!r} cannot be a Pi's host name; use letters, digits and -, "
            "and start with a letter, as in pi@front-door.local"
        )
    is_a_name = re.fullmatch(r"[a-z][a-z0-9-]{0,31}", account.user)
    if not is_a_name or account.user in {"root", "shadegate"}:
        raise ShadegateError(
            f"{account.user!r} cannot be the Pi's first user; use small letters, digits and -, "
            "and neither root nor shadegate, as in pi@front-door.local"
        )


def _script(account: Account) -> tuple[dict[str, str], list[str]]:
    keys, let_in = shlex.join(account.keys), _LET_IN.format(user=account.user)
    script = _SCRIPT.format(hostname=account.hostname, user=account.user, keys=keys, let_in=let_in)
    return {"firstrun.sh": script}, _RUN_ONCE


def _cloud_init(account: Account) -> tuple[dict[str, str], list[str]]:
    user = {
        "name": account.user,
        "groups": "users,adm,video,input,gpio,spi,sudo",
        "shell": "/bin/bash",
        "lock_passwd": True,
        "ssh_authorized_keys": account.keys,
        "sudo": "ALL=(ALL) NOPASSWD:ALL",
    }
    settings = {
        "hostname": account.hostname,
        "manage_etc_hosts": True,
        "users": [user],
        "ssh_pwauth": False,
        "runcmd": [*_LET_IN.format(user=account.user).splitlines(), "systemctl enable --now ssh"],
    }
    instance = f"shadegate-{secrets.token_hex(8)}"
    files = {
        "user-data": f"#cloud-config\n{json.dumps(settings, indent=2)}\n",  # JSON is YAML
        "meta-data": f"instance-id: {instance}\n",
    }
    return files, [f"ds=nocloud;i={instance}"]
