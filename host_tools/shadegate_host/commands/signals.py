"""Lets a command clear up when it is told to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT


@contextmanager
def stops_as_interrupts() -> Iterator[None]:
    """The first such signal is raised as Ctrl+C is. No later one can cut the clearing up short."""
    earlier = {number: signal.getsignal(number) for number in _STOPS}

    def stop(*_: object) -> None:
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    try:
        for number in (number for number in _STOPS if earlier[number] != signal.SIG_IGN):
            signal.signal(number, stop)
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
