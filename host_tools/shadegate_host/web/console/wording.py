"""One plain sentence for each of the door's terms. A test checks that none is missing."""

from typing import NamedTuple


class Choice(NamedTuple):
    title: str
    meaning: str


ATTACKS = {
    "live": Choice("None: in person", "The visitor stands at the door in person."),
    "flat_print": Choice("Flat print", "A life-size photo on matte paper, held flat."),
    "curved_print": Choice("Curved print", "A photo, bent to be round like a head."),
    "glossy_print": Choice("Glossy print", "A bent photo on paper that shines, as skin does."),
    "screen": Choice("Screen", "A tablet that shows the face at life size."),
    "crumpled_print": Choice("Crumpled print", "A photo, crumpled to give it hills and hollows."),
    "folded_nose": Choice("Folded nose", "A photo, folded so that its nose stands out."),
    "embossed_print": Choice("Embossed print", "A photo, pressed into a shallow copy of a face."),
    "patterned_light": Choice(
        "Print in patterned light", "A flat photo, on which a projector fakes a face's shading."
    ),
    "wrap": Choice("Wrapped mannequin", "A photo, wrapped round a mannequin's head."),
    "taut_wrap": Choice("Taut wrap", "A photo, pulled tight over a head's nose and brow."),
    "cut_out": Choice("Cut-out mask", "A paper face with holes, worn by a real person."),
    "half_mask": Choice("Half mask", "A photo that covers half of a real person's face."),
    "patch": Choice("Paper patch", "A small piece of a photo, stuck on a real person's face."),
    "bust": Choice(
        "Painted bust", "A copy of the head, true to a millimetre and painted to match."
    ),
    "varnished_bust": Choice("Varnished bust", "The painted bust, made to shine all over."),
    "catch_lights": Choice("Bust with catch-lights", "The bust, with a white dot in each pupil."),
}

REASONS = {
    "face_relief": "The shading has the shape of a face, and followed the light's order.",
    "no_face_relief": "Some or all of it lacks the shape of a face.",
    "wrong_light_order": "The shading has a face's shape, but did not follow the light's order.",
    "face_shading": "It shades under the flash as a face does.",
    "no_face_shading": "It does not shade under the flash as a face does.",
    "face_texture": "The texture is that of skin.",
    "recaptured_texture": "The texture is that of a print or a screen.",
    "no_face": "No face was found.",
    "frames_lost": "The camera lost frames during the flash, as it may on a busy computer.",
    "patterns_do_not_span_ring": "The light did not come from every side.",
    "too_far": "The face is too small in the picture.",
    "out_of_frame": "The face is too near the picture's edge.",
    "head_turned": "The head is turned too far.",
    "too_bright": "The flash hardly showed: strong light falls on the face, or it is a lit screen.",
    "too_dark": "There is too little light to compare the flash with.",
    "too_noisy": "The flash was too faint for this camera.",
    "overexposed": "Too much of the face is burnt out or black.",
    "moved": "The face moved too much.",
    "blurred": "The picture is blurred.",
    "no_eye_reflection": "Neither eye mirrored the ring: they are painted, closed or hidden.",
    "not_measurable": "The shading could not be measured.",
}
SCREEN_GLOW = "The screen's own glow drowns the ring's flash, so there is no shading to measure."

ADVICE = {
    "come_closer": "Come closer.",
    "step_back": "Move back a little.",
    "hold_still": "Hold still.",
    "face_camera": "Face the camera.",
    "shade_face": "Shade your face from strong light.",
    "open_eyes": "Look at the camera, with your eyes open and no sunglasses.",
    "try_again": "Try again.",
}

MAPS = {
    "IB: (lit - unlit) / unlit": (
        "IB is how much the flash brightens each point: it shows shape, not colour."
    ),
    "Relief: slope across": "Blue leans to the left and red to the right; a flat photo is blank.",
    "Relief: slope down": "Blue leans upwards and red downwards, as under the nose and the brow.",
    "Relief as a plaster cast": "Both slopes, lit afresh: the shape that the door measured.",
}


def in_words(sentences: dict[str, str], term: str) -> str:
    return sentences.get(term) or f"{term.replace('_', ' ').capitalize()}."
