"""What the door leaves for the network thread. Nothing here blocks, and everything is bounded."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from shadegate.link.messages import AlarmChange, Decision, State, TopicName

# Subscribers act on a decision, so one that is older than this is dropped.
DECISION_LIFE_S = 2.0


@dataclass
class Outbox:
    delivered_seq: int = 0  # the broker has acknowledged the journal up to here
    state: State | None = None
    # Each with the monotonic time at which it was made.
    decisions: deque[tuple[float, Decision]] = field(default_factory=lambda: deque(maxlen=32))
    alarms: deque[AlarmChange] = field(default_factory=lambda: deque(maxlen=100))
    # Sealed answers to commands: a new template, or a copy of the roster.
    parcels: deque[tuple[TopicName, bytes]] = field(default_factory=lambda: deque(maxlen=4))
    replay: range = range(0)  # the records that were asked for and are still to be sent again
    wake: Callable[[], None] = lambda: None  # the link's, which sleeps until there is news
    damaged: bool = False  # a record was passed over since the start
    held_up: bool = False  # the journal cannot be read just now

    @property
    def unreadable(self) -> bool:
        return self.damaged or self.held_up
