"""What the camera loop tells the rest of the door. Every call comes from the loop's thread."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from shadegate.camera.assessment import Assessment
    from shadegate.hardware.feedback import Cue
    from shadegate.liveness.verdict import Advice

_CUES: dict[Advice | None, Cue] = {
    "come_closer": "come_closer",
    "step_back": "step_back",
    "hold_still": "hold_still",
}


def cue_for(advice: Advice | None) -> Cue:
    return _CUES.get(advice, "try_again")


class Listener(Protocol):
    def may_attempt(self) -> bool:
        """Whether the ring may flash now. Asked many times a visit, so it spends nothing."""

    def hint(self, advice: Advice) -> None:
        """The visitor should do this before a burst is worth taking."""

    def ring_is_resting(self) -> None:
        """A visitor is ready, and must wait for the ring's limit."""

    def attempted(
        self, assessment: Assessment, captured_mono_s: float, final: bool, others_waiting: bool
    ) -> None:
        """A burst was judged. Only `unsure` may be not final: it is retried if the face stays."""
