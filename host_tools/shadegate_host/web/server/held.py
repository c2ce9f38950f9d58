"""What one request leaves in memory for a later one: a face, a card or a table."""

import secrets
import threading
import time
from typing import Generic, TypeVar

from shadegate_host.site.lookup import NotFoundError

KEPT_S = 1800

_Item = TypeVar("_Item")


class Held(Generic[_Item]):
    """Only the account that left an item can have it, and the oldest make room."""

    def __init__(self, what: str, capacity: int) -> None:
        self._what, self._capacity, self._mutex = what, capacity, threading.Lock()
        self._items: dict[tuple[str, str], tuple[float, _Item]] = {}

    def put(self, account: str, item: _Item) -> str:
        item_id = secrets.token_hex(12)
        with self._mutex:
            self._items[account, item_id] = time.monotonic() + KEPT_S, item
            if len(self._items) > self._capacity:
                del self._items[next(iter(self._items))]
        return item_id

    def get(self, account: str, item_id: str) -> _Item:
        if not (found := self._items.get((account, item_id))):
            raise NotFoundError(f"{self._what} is no longer held; send it again")
        return found[1]

    def drop(self, account: str, item_id: str) -> None:
        with self._mutex:
            self._items.pop((account, item_id), None)

    def drop_expired(self) -> None:
        with self._mutex:
            now_s = time.monotonic()
            self._items = {key: each for key, each in self._items.items() if each[0] > now_s}
