"""Stands in for apt-get, dpkg, systemctl and journalctl in the scratch root.

The service runs as the unit says: its commands, user, groups, working directory, readiness
notice and stop hook. The unit's sandbox, its watchdog and its restarts are not applied.
"""

import json
import os
import pwd
import select
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

PACKAGES = Path("/var/lib/stand-in-packages")
STATE, LOG, NOTIFY = Path("/run/service.json"), Path("/run/service.log"), Path("/run/notify")
ENABLED = Path("/etc/systemd/system/multi-user.target.wants/shadegate.service")
UNIT_FOLDERS = "/run/systemd/system", "/usr/local/lib/systemd/system"


def apt_get(*words):
    if "install" in words:
        with PACKAGES.open("a") as installed:
            installed.writelines(f"ii  {word}  1.0  arm64\n" for word in words if "3-" in word)
        Path("/seed/system-packages/apt.pth").write_text("/seed/apt\n")


def dpkg(option):
    if option == "--print-architecture":
        print("arm64")
    elif PACKAGES.exists():
        print(PACKAGES.read_text())


def journalctl(*_):
    print(*LOG.read_text().splitlines()[-15:], sep="\n")


def systemctl(verb, *_):
    if verb == "show":
        print(*(f"{key}={value}" for key, value in state().items()), sep="\n")
    elif verb == "is-enabled":
        print("enabled" if ENABLED.is_symlink() else "disabled")
    elif verb == "enable":
        ENABLED.parent.mkdir(parents=True, exist_ok=True)
        ENABLED.symlink_to(unit_file())
    elif verb == "stop" and state()["ActiveState"] == "active":
        os.kill(state()["MainPID"], signal.SIGTERM)
        await_end_of("active")
    elif verb == "start":
        set_state(ActiveState="activating", MainPID=0, StatusText="")
        with LOG.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            subprocess.Popen([sys.executable, "-IS", __file__, "supervise"], **streams)
        sys.exit(await_end_of("activating") != "active")


def supervise():
    try:
        serve()
    finally:
        set_state(ActiveState="inactive", MainPID=0)


def serve():
    lines = unit_file().read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")
    user, folder = pwd.getpwnam(unit["User"]), unit["WorkingDirectory"]
    subprocess.run(["install", "-d", "-o", user.pw_name, folder], check=True)
    NOTIFY.unlink(missing_ok=True)
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notices.bind(str(NOTIFY))
    NOTIFY.chmod(0o666)
    as_service = {
        "user": user.pw_uid,
        "group": user.pw_gid,
        "extra_groups": unit["SupplementaryGroups"].split(),
        "umask": int(unit["UMask"], 8),
        "cwd": folder,
        "env": {"NOTIFY_SOCKET": str(NOTIFY)},
    }
    daemon = subprocess.Popen(shlex.split(unit["ExecStart"]), **as_service)
    while daemon.poll() is None:
        if select.select([notices], [], [], 0.05)[0]:
            told = dict(line.split("=", 1) for line in notices.recv(4096).decode().splitlines())
            if "READY" in told:
                set_state(ActiveState="active", MainPID=daemon.pid, StatusText=told["STATUS"])
    hook = subprocess.run(shlex.split(unit["ExecStopPost"]), **as_service)
    with Path("/run/stop-hooks").open("a") as statuses:
        print(hook.returncode, file=statuses)


def unit_file():
    paths = (Path(folder, "shadegate.service") for folder in UNIT_FOLDERS)
    return next(path for path in paths if path.exists())


def state():
    return json.loads(STATE.read_text()) if STATE.exists() else {"ActiveState": "inactive"}


def set_state(**changes):
    STATE.with_suffix(".new").write_text(json.dumps(state() | changes))
    STATE.with_suffix(".new").replace(STATE)


def await_end_of(active_state):
    while (now := state()["ActiveState"]) == active_state:
        time.sleep(0.05)
    return now


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
