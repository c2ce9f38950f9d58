"""A verdict on a burst, or the virtual door's decision, as the page words it."""

from typing import Any, Literal, TypedDict

from shadegate.liveness.verdict import REASONS as NETWORK_REASONS
from shadegate.liveness.verdict import Liveness, Verdict
from shadegate_host.web.console.visits import Visit
from shadegate_host.web.console.wording import ADVICE, REASONS, SCREEN_GLOW, in_words

Tone = Literal["good", "bad", "unsure"]

TONES: dict[Verdict, Tone] = {"live": "good", "spoof": "bad", "unsure": "unsure"}
# With any other reason the network's score was never reached, or another check overruled it.
SCORED_REASONS = NETWORK_REASONS["relief"]
DROWNED_FLASH_REASONS = "too_bright", "too_noisy", "overexposed"
FLASH_ADVICE = ADVICE | {
    "shade_face": "For a real face, dim the room, brighten your screen or come closer."
}


class Outcome(TypedDict):
    tone: Tone
    headline: str
    sentence: str
    advice: str | None
    score: float | None


def flash_outcome(liveness: Liveness) -> Outcome:
    return {
        "tone": TONES[liveness.verdict],
        "headline": liveness.verdict.capitalize(),
        "sentence": in_words(REASONS, liveness.reason),
        "advice": in_words(FLASH_ADVICE, liveness.advice) if liveness.advice else None,
        "score": liveness.score if liveness.reason in SCORED_REASONS else None,
    }


def door_outcome(decision: dict[str, Any], visit: Visit) -> Outcome:
    """`decision` is the door's MQTT message."""
    refusal_tone: Tone = "unsure" if decision["reason"] == "unsure" else "bad"
    advice = decision["advice"]
    return {
        "tone": "good" if decision["granted"] else refusal_tone,
        "headline": "Granted" if decision["granted"] else "Denied",
        "sentence": _door_sentence(decision, visit),
        "advice": f"The door's advice: {in_words(ADVICE, advice)}" if advice else None,
        "score": decision["score"] if decision["detail"] in (None, *SCORED_REASONS) else None,
    }


def _door_sentence(decision: dict[str, Any], visit: Visit) -> str:
    reason, detail = decision["reason"], decision["detail"]
    if decision["granted"]:
        return f"A live face, recognised as the {decision['person']}."
    if reason == "unknown_person":
        return "A live face, but nobody whom the door knows."
    if reason == "spoof":
        return f"A spoof. {in_words(REASONS, detail)}"
    if reason != "unsure":
        return in_words(REASONS, reason)
    # The door cannot tell a screen from a face in the sun, but here the scene is known.
    if visit.attack == "screen" and visit.light != "sunlight" and detail in DROWNED_FLASH_REASONS:
        return f"Unsure. {SCREEN_GLOW}"
    return f"Unsure. {in_words(REASONS, detail)}"
