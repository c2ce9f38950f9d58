import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadegate.hardware.card_formats import FORMATS

PUBLISHED = [
    # The README of github.com/jessety/wiegand-encoder
    ("26-bit", "90:324", "00101101000000001010001000"),
    # Hikvision's Wiegand Camera Operation Manual, page 9: 1234567890, which is 0x4996 0x02D2
    ("34-bit", f"{0x4996}:{0x02D2}", "1" + "01001001100101100000001011010010" + "0"),
    # What a reader sent for such a card, in github.com/jkramarz/TheTick/pull/20
    ("35-bit", "1337:2137", f"{0x4A72010B3:035b}"),
    # A real card, in github.com/flipperdevices/flipperzero-firmware/issues/1029
    ("37-bit", "22602:89248", f"{0x584A2B940:037b}"),
]


@pytest.mark.parametrize(("name", "card", "bits"), PUBLISHED)
def test_bits_equal_published_examples(name, card, bits):
    assert FORMATS[name].encode(card) == bits
    assert FORMATS[name].decode(bits) == card


@given(st.sampled_from(list(FORMATS.values())), st.data())
def test_a_card_comes_back_whole_and_no_flipped_or_missing_bit_passes(card_format, data):
    facility = data.draw(st.integers(0, 2**card_format.facility_bits - 1))
    card = f"{facility}:{data.draw(st.integers(0, 2**card_format.number_bits - 1))}"
    bits = card_format.encode(card)
    assert card_format.decode(bits) == card
    for place, bit in enumerate(bits):
        assert card_format.decode(bits[:place] + "10"[int(bit)] + bits[place + 1 :]) is None
        assert card_format.decode(bits[:place]) is None


@pytest.mark.parametrize(
    ("name", "facility", "number"),
    [
        ("26-bit", 255, 65_535),
        ("34-bit", 65_535, 65_535),
        ("35-bit", 4095, 1_048_575),
        ("37-bit", 65_535, 524_287),
    ],
)
def test_a_card_that_does_not_fit_is_never_cut_short(name, facility, number):
    encode = FORMATS[name].encode
    assert len(encode(f"{facility}:{number}")) == int(name[:2])
    for card in f"{facility + 1}:1", f"1:{number + 1}", "12345", "04A1B2C3", "1:", "-1:1":
        assert encode(card) is None
