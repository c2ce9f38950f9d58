import json
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate_host.cli import main
from shadegate_host.site.inventory import load_inventory

CMDLINE = "console=tty1 root=PARTUUID=4d8fd085-02 rootwait"
_OPEN_SSH = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
KEY = Ed25519PrivateKey.generate().public_key().public_bytes(*_OPEN_SSH).decode()


@pytest.fixture
def card(tmp_path):
    (tmp_path / "bootfs").mkdir()
    (tmp_path / "bootfs/cmdline.txt").write_text(f"{CMDLINE}\n")
    (tmp_path / "bootfs/config.txt").touch()
    (tmp_path / "key.pub").write_bytes(f"\ufeff{KEY} o'brien's laptop\r\n".encode())
    return tmp_path / "bootfs"


def prepare(card, door="ops@Front.local"):
    options = ["--site", card.parent / "site", "--ssh-key", card.parent / "key.pub"]
    return main(["first-boot", door, str(card), *map(str, options)])


def test_bookworm_runs_a_script_once(card):
    assert prepare(card) == prepare(card, "front") == 0
    script = (card / "firstrun.sh").read_text()
    assert "imager_custom set_hostname front\n" in script
    assert f"imager_custom enable_ssh -k '{KEY}'\n" in script
    assert "userconf ops ''\n" in script
    subprocess.run(["sh", "-n", card / "firstrun.sh"], check=True)
    cmdline = (card / "cmdline.txt").read_text()
    assert cmdline.count("systemd.run=/boot/firstrun.sh") == cmdline.count("\n") == 1
    expression = next(line for line in script.splitlines() if line.startswith("sed")).split("'")[1]
    assert subprocess.check_output(["sed", expression], input=cmdline, text=True) == f"{CMDLINE}\n"
    assert load_inventory(card.parent / "site").doors["front"].host == "ops@Front.local"


def test_trixie_gets_cloud_init_with_a_key_and_no_password(card):
    (card / "meta-data").write_text("instance_id: rpios-image\n")
    assert prepare(card) == prepare(card) == 0
    heading, _, body = (card / "user-data").read_text().partition("\n")
    settings = json.loads(body)
    assert (heading, settings["hostname"], settings["ssh_pwauth"]) == (
        "#cloud-config",
        "front",
        False,
    )
    assert settings["users"][0]["ssh_authorized_keys"] == [KEY]
    assert settings["users"][0]["lock_passwd"]
    instance = (card / "meta-data").read_text().split()[1]
    assert (card / "cmdline.txt").read_text() == f"{CMDLINE} ds=nocloud;i={instance}\n"
    assert not (card / "firstrun.sh").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's usermod")
@pytest.mark.parametrize("has_cloud_init", [False, True])
def test_a_user_who_came_without_a_shell_gets_one_and_sudo(card, tmp_path, has_cloud_init):
    if has_cloud_init:
        (card / "meta-data").touch()
    assert prepare(card, "pi@front.local") == 0
    if has_cloud_init:
        lines = json.loads((card / "user-data").read_text().partition("\n")[2])["runcmd"]
    else:
        lines = (card / "firstrun.sh").read_text().partition("userconf pi")[2].splitlines()
    (tmp_path / "etc/sudoers.d").mkdir(parents=True)
    (tmp_path / "etc/passwd").write_text("pi:x:1000:1000::/home/pi:/usr/sbin/nologin\n")
    script = "\n".join(line for line in lines if "usermod" in line or "sudoers" in line)
    script = script.replace("/etc/", "etc/").replace("usermod", f"/usr/sbin/usermod -P {tmp_path}")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert (tmp_path / "etc/passwd").read_text().endswith(":/bin/bash\n")
    (rule,) = (tmp_path / "etc/sudoers.d").iterdir()
    assert rule.read_text() == "pi ALL=(ALL) NOPASSWD: ALL\n"


@pytest.mark.parametrize(
    ("door", "key", "cause"),
    [
        ("pi@front", "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n", "not an OpenSSH public key"),
        ("pi@front", "", "not an OpenSSH public key"),
        ("root@front", KEY, "first user"),
        ("front", KEY, "first user"),
        ("pi@192.0.2.7", KEY, "host name"),
        ("pi@front door", KEY, "USER@HOST"),
    ],
    ids=["private key", "no key", "root", "no user", "address", "space"],
)
def test_a_mistake_leaves_the_card_and_the_site_alone(card, capsys, door, key, cause):
    (card.parent / "key.pub").write_text(key)
    assert prepare(card, door) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in card.iterdir()) == ["cmdline.txt", "config.txt"]
    assert not load_inventory(card.parent / "site").doors


def test_another_folder_is_not_taken_for_a_card(card, capsys):
    (card / "config.txt").unlink()
    assert prepare(card) == 2
    assert "bootfs partition" in capsys.readouterr().err
