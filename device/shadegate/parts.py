"""A part of the door is a loop on its own thread. It may fail and come back while the rest work."""

import logging
import threading
import time
from collections.abc import Callable

from shadegate.errors import ShadegateError

log = logging.getLogger(__name__)

RETRY_S = 3.0
STOP_PATIENCE_S = 3.0


class _StopSignal(threading.Event):
    """A loop asks at every turn whether to stop, so asking serves as its heartbeat."""

    def __init__(self) -> None:
        super().__init__()
        self.asked_s = time.monotonic()

    def is_set(self) -> bool:
        self.asked_s = time.monotonic()
        return super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        super().wait(timeout)
        return self.is_set()


class Part:
    def __init__(
        self, name: str, loop: Callable[[threading.Event], None], hung_after_s: float
    ) -> None:
        """`loop` runs until its event is set. If it raises, it is run again."""
        self.name, self._loop, self._hung_after_s = name, loop, hung_after_s
        self._stop = _StopSignal()
        self._thread = threading.Thread(target=self._keep_running, name=name, daemon=True)
        self._failed_until_s, self._complaint = 0.0, ""
        self._thread.start()

    @property
    def has_failed(self) -> bool:
        """It outlasts the pause, so that a fault that keeps returning never shows as health."""
        return time.monotonic() < self._failed_until_s

    def require_heartbeat(self) -> None:
        """A thread cannot be killed, so the whole daemon ends, and systemd starts it again."""
        if time.monotonic() - self._stop.asked_s > self._hung_after_s:
            raise ShadegateError(f"the {self.name} loop has hung; start the door again")

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(STOP_PATIENCE_S)

    def _keep_running(self) -> None:
        while not self._stop.is_set():
            try:
                self._loop(self._stop)
            except Exception as error:
                if not (self.has_failed and str(error) == self._complaint):
                    message = "the %s has failed (%s); the rest works on, and it is tried again"
                    is_bug = not isinstance(error, ShadegateError)
                    log.error(message, self.name, error, exc_info=is_bug)
                self._failed_until_s, self._complaint = time.monotonic() + 3 * RETRY_S, str(error)
                self._stop.wait(RETRY_S)
