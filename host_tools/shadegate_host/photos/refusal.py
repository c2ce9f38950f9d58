"""Why one row or one photo cannot be used. The others go on."""

from typing import Literal

from shadegate.errors import ShadegateError

Reason = Literal[
    "bad_value",
    "ambiguous_date",
    "no_consent",
    "repeated_id",
    "erased",
    "another_person",
    "card_taken",
    "card_cancelled",
    "no_photo",
    "unreadable_photo",
    "no_face",
    "several_faces",
    "face_too_small",
    "face_cut_off",
    "blurred",
    "photos_differ",
    "face_differs",
    "looks_like_another",
]


class RefusedError(ShadegateError):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason: Reason = reason
