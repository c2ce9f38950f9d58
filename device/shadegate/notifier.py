"""What the door tells systemd, in the datagrams of sd_notify(3)."""

import math
import os
import socket
from collections.abc import Iterable
from contextlib import closing, suppress

FEED_EVERY_S = 1.0  # well inside the unit's WatchdogSec


class SystemdNotifier:
    """Says nothing unless systemd started the door."""

    def __init__(self) -> None:
        name = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{name[1:]}" if name.startswith("@") else name
        self._fed_s, self._status = -math.inf, ""

    def feed_watchdog(self, now_s: float) -> None:
        if now_s - self._fed_s >= FEED_EVERY_S and self._tell("WATCHDOG=1"):
            self._fed_s = now_s

    def report(self, faults: Iterable[str]) -> None:
        """The door is running. `systemctl status` shows the faults, and a deploy reads them."""
        names = " ".join(faults)
        status = f"faults: {names}" if names else "healthy"
        if status != self._status and self._tell(f"READY=1\nSTATUS={status}"):
            self._status = status

    def _tell(self, message: str) -> bool:
        if not self._address:
            return True
        # Never waits, since the lock's loop calls it. What fails is sent again at the next turn.
        with suppress(OSError), closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as line:
            return line.sendto(message.encode(), socket.MSG_DONTWAIT, self._address) > 0
        return False
