"""Adds the broker's and the server's units to the scratch root's stand-in for systemctl.

The server runs with its unit's command, options, user and folder, but not in its sandbox.
"""

import os
import pwd
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

NOTIFY = Path("/run/server-notify")


def settings(path):
    lines = Path(path).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")


def restart(name, command, **how):
    pid_file = Path(f"/run/{name}.pid")
    with suppress(OSError):
        os.kill(pid := int(pid_file.read_text()), signal.SIGTERM)
        while Path(f"/proc/{pid}/cmdline").read_bytes():
            time.sleep(0.05)
    with Path("/run/service.log").open("a") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, start_new_session=True, **streams, **how)
    pid_file.write_text(str(process.pid))
    return process


def restart_server():
    unit = settings("/usr/local/lib/systemd/system/shadegate-server.service")
    options = settings(unit["EnvironmentFile"])["SERVE_OPTIONS"].strip('"')
    command = shlex.split(unit["ExecStart"].replace("$SERVE_OPTIONS", options))
    NOTIFY.unlink(missing_ok=True)
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notices.bind(str(NOTIFY))
    notices.settimeout(0.1)
    NOTIFY.chmod(0o666)
    user = pwd.getpwnam(unit["User"])
    as_user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "umask": 0o77}
    environment = {"NOTIFY_SOCKET": str(NOTIFY), "HOME": user.pw_dir, "PATH": "/usr/bin:/bin"}
    server = restart("server", command, cwd=unit["WorkingDirectory"], env=environment, **as_user)
    while server.poll() is None:
        with suppress(TimeoutError):
            if b"READY=1" in notices.recv(4096):
                return
    sys.exit(1)


match sys.argv[1:]:
    case ["restart", "mosquitto"]:
        restart(
            "mosquitto",
            ["mosquitto", "-c", "/etc/mosquitto/conf.d/shadegate.conf"],
            cwd="/var/lib/mosquitto",
        )
    case ["restart", "shadegate-server.service"]:
        restart_server()
    case ["enable", "shadegate-server.service"]:
        pass
    case words:
        os.execv(sys.executable, [sys.executable, "-IS", "/seed/system.py", "systemctl", *words])
