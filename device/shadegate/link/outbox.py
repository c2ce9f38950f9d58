"""What the door leaves for the network thread. Nothing here blocks, and everything is bounded."""

from collections import deque

from shadegate.link.audit_feed import AuditCursor
from shadegate.link.messages import AlarmChange, Decision, State, TopicName
from shadegate.link.wakeup import Wakeup

# Subscribers act on a decision, so one that is older than this is dropped.
DECISION_LIFE_S = 2.0


class Outbox:
    def __init__(self) -> None:
        self.state: State | None = None
        self.audit = AuditCursor()
        # Each with the monotonic time at which it was made.
        self.decisions: deque[tuple[float, Decision]] = deque(maxlen=32)
        self.alarms: deque[AlarmChange] = deque(maxlen=100)
        # Sealed answers to commands: a new template or card, or a copy of the roster.
        self.parcels: deque[tuple[TopicName, bytes]] = deque(maxlen=4)
        self.wakeup = Wakeup()  # the link sleeps until there is news

    def publish_state(self, state: State) -> None:
        before, self.state = self.state, state
        if state != before or self.parcels:
            self.wakeup.wake()

    def announce(self, message: Decision | AlarmChange, now_mono_s: float) -> None:
        if isinstance(message, Decision):
            self.decisions.append((now_mono_s, message))
        else:
            self.alarms.append(message)
        self.wakeup.wake()

    def begin_audit(self, delivered_seq: int) -> None:
        """For a journal that has just been opened."""
        self.audit = AuditCursor(delivered_seq)
