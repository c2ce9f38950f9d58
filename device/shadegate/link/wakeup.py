"""The link sleeps until the broker speaks or the door has news."""

import select
import socket
import ssl
from contextlib import suppress

from paho.mqtt.client import Client

LONGEST_SLEEP_S = 0.2  # for keepalives, and to notice the stop


class Wakeup:
    """Lets another thread end the link's wait for the broker."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)

    def wake(self) -> None:
        with suppress(OSError):  # a wakeup is pending already, or the link has just ended
            self._writer.send(b".")

    def wait(self, client: Client) -> None:
        connection = client.socket()
        if not connection or (isinstance(connection, ssl.SSLSocket) and connection.pending()):
            return
        writing = [connection] if client.want_write() else []
        readable, _, _ = select.select([connection, self._reader], writing, [], LONGEST_SLEEP_S)
        if self._reader in readable:
            self._reader.recv(4096)

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
