"""How a card's facility code and number are laid out in bits, as panels and readers send them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

FormatName = Literal["26-bit", "34-bit", "35-bit", "37-bit"]
DEFAULT_FORMAT: FormatName = "26-bit"
EVEN, ODD = 0, 1


class Parity(NamedTuple):
    place: int  # counted from 0, which is sent first
    kind: int
    covers: Sequence[int]


class CardFormat(NamedTuple):
    """The facility code, then the number, fill the places that hold no parity bit."""

    facility_bits: int
    number_bits: int
    parities: tuple[Parity, ...]  # in the order in which they are worked out

    @property
    def length(self) -> int:
        return self.facility_bits + self.number_bits + len(self.parities)

    @property
    def limits(self) -> str:
        return f"facility:number up to {2**self.facility_bits - 1}:{2**self.number_bits - 1}"

    def fits(self, card: str) -> bool:
        facility, _, number = card.partition(":")
        if not (facility.isdecimal() and number.isdecimal()):
            return False
        return int(facility) < 2**self.facility_bits and int(number) < 2**self.number_bits

    def encode(self, card: str) -> str | None:
        """Its bits, as 0s and 1s. None if it does not fit: cut short, it would be another card."""
        if not self.fits(card):
            return None
        facility, number = map(int, card.split(":"))
        fields = f"{facility:0{self.facility_bits}b}{number:0{self.number_bits}b}"
        bits = [0] * self.length
        for place, bit in zip(self._field_places(), fields, strict=True):
            bits[place] = int(bit)
        for parity in self.parities:
            bits[parity.place] = (sum(bits[place] for place in parity.covers) + parity.kind) % 2
        return "".join(map(str, bits))

    def decode(self, bits: str) -> str | None:
        """The card as facility:number. None if the length or a parity bit is wrong."""
        if len(bits) != self.length:
            return None
        fields = int("".join(bits[place] for place in self._field_places()), 2)
        card = "{}:{}".format(*divmod(fields, 2**self.number_bits))
        return card if self.encode(card) == bits else None

    def fault_in(self, bits: str) -> str:
        """Why `decode` refused them, in words that give no card away."""
        if len(bits) == self.length:
            return "a parity bit is wrong"
        return f"it has {len(bits)} bits, and the format has {self.length}"

    def _field_places(self) -> list[int]:
        taken = {parity.place for parity in self.parities}
        return [place for place in range(self.length) if place not in taken]


FORMATS: dict[FormatName, CardFormat] = {
    # H10301
    "26-bit": CardFormat(8, 16, (Parity(0, EVEN, range(1, 13)), Parity(25, ODD, range(13, 25)))),
    # H10306
    "34-bit": CardFormat(16, 16, (Parity(0, EVEN, range(1, 17)), Parity(33, ODD, range(17, 33)))),
    # Corporate 1000
    "35-bit": CardFormat(
        12,
        20,
        (
            Parity(1, EVEN, [place for place in range(2, 34) if place % 3 != 1]),
            Parity(34, ODD, [place for place in range(1, 33) if place % 3 != 0]),
            Parity(0, ODD, range(1, 35)),
        ),
    ),
    # H10304
    "37-bit": CardFormat(16, 19, (Parity(0, EVEN, range(1, 19)), Parity(36, ODD, range(18, 36)))),
}
