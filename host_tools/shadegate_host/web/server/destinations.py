"""Where alerts go, as Apprise's addresses, and the sending of one."""

import logging
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple
from urllib.parse import unquote

from shadegate.errors import ShadegateError
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.web.server.store import Store

MAX_DESTINATIONS = 20
# With these options Apprise would read a file here, and send what it holds.
_NAMES_A_FILE = re.compile(r"[?&;]\s*(template|pgp\w+|\w*file)\s*=", re.IGNORECASE)
_SENDING = threading.Lock()  # since a failure's cause is only in Apprise's log


class Destination(NamedTuple):
    id: str
    name: str
    url: str  # often holds a password, so it is never shown again


class Destinations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def listed(self) -> list[Destination]:
        return [Destination(*row) for row in self._store.rows("SELECT * FROM destinations")]

    def get(self, destination_id: str) -> Destination:
        for destination in self.listed():
            if destination.id == destination_id:
                return destination
        raise NotFoundError("there is no such destination; it may be removed already")

    def add(self, name: str | None, url: str) -> Destination:
        service = _service(url := url.strip())
        destination = Destination(secrets.token_hex(6), name or str(service.service_name), url)
        if len(self.listed()) >= MAX_DESTINATIONS:
            raise ShadegateError(f"there are {MAX_DESTINATIONS} destinations; remove one first")
        with self._store.writing() as database:
            database.execute("INSERT INTO destinations VALUES (?, ?, ?)", destination)
        return destination

    def remove(self, destination_id: str) -> None:
        with self._store.writing() as database:
            database.execute("DELETE FROM destinations WHERE id = ?", [destination_id])


def send(destination: Destination, title: str, body: str) -> None:
    from apprise import Apprise, NotifyFormat, NotifyType

    services = Apprise(_service(destination.url))
    with _SENDING, _warnings() as said:
        # Stated as text, so that Apprise escapes it for a service that reads markup.
        if not services.notify(body, title, NotifyType.WARNING, body_format=NotifyFormat.TEXT):
            cause = said[0].getMessage().rstrip(".")[:200] if said else "no cause was given"
            raise ShadegateError(f"it was not sent ({cause}); check the address")


def _service(url: str) -> Any:
    from apprise import Apprise  # here, since a site without alerts need not hold it in memory

    if _NAMES_A_FILE.search(unquote(url).replace("+", " ")):
        raise ShadegateError("an alert's address may not name a file; leave that option out")
    with _SENDING, _warnings():
        service = Apprise.instantiate(url)
    if not (service and service.enabled):
        raise ShadegateError(
            "that is not an address that alerts can go to; write it like ntfys://ntfy.sh/TOPIC "
            "or mailtos://USER:PASSWORD@example.com"
        )
    return service


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Kept out of the server's log, since one may quote the address."""
    logger, handler = logging.getLogger("apprise"), BufferingHandler(1000)
    handler.setLevel(logging.WARNING)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
