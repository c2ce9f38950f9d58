import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageFilter, PngImagePlugin

from shadegate_host.photos.photo import Photo
from shadegate_host.photos.portraits import PortraitReader
from shadegate_host.photos.refusal import RefusedError
from support.portraits import admiral, astronaut, framed_astronaut

SAME_PHOTO = 0.2  # two photos of one person are further apart than this, on average
PORTRAIT = Image.fromarray(framed_astronaut((600, 800), 110, (300, 350))[0])
Turn = Image.Transpose
QUICK_HEIF = {"preset": "ultrafast", "x265:pools": "none"}  # other formats pass over it
# What a camera stores, for each value of the EXIF tag that sets it upright again.
STORED = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def saved(image, kind="JPEG", **options):
    quality = {} if kind == "TIFF" else {"quality": 92}
    image.save(file := io.BytesIO(), kind, enc_params=QUICK_HEIF, **quality, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def reader(model_folder):
    return PortraitReader()


@pytest.fixture(scope="module")
def distance(reader):
    plain = reader.embed(saved(PORTRAIT))
    return lambda content: np.linalg.norm(reader.embed(content) - plain)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_gives_the_upright_pixels(kind, orientation):
    small = PORTRAIT.resize((96, 128))
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = Photo(saved(small.transpose(STORED[orientation]), kind, exif=exif.tobytes())).at_least(
        128
    )
    assert np.abs(pixels - np.asarray(small, float)).mean() < 4


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("RGB", "HEIF"), ("RGB", "WEBP"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("RGB", "TIFF")],
)
def test_other_formats_give_the_same_face(distance, mode, kind):
    PORTRAIT.convert(mode).save(file := io.BytesIO(), kind, enc_params=QUICK_HEIF)
    assert distance(file.getvalue()) < SAME_PHOTO


@pytest.mark.parametrize(
    ("kind", "count", "resolution"), [(10, 1, struct.pack("<2l", -300, 1)), (2, 8, b"300 dpi\0")]
)
def test_a_tag_of_the_wrong_type_does_not_spoil_a_photo(kind, count, resolution):
    tags = struct.pack("<HHLL", 0x0112, 3, 1, 6) + struct.pack("<HHLL", 0x011B, kind, count, 38)
    exif = b"Exif\0\0II*\0" + struct.pack("<LH", 8, 2) + tags + bytes(4) + resolution
    pixels = Photo(saved(PORTRAIT.transpose(STORED[6]), exif=exif)).at_least(800)
    assert np.abs(pixels - np.asarray(PORTRAIT, float)).mean() < 4


def test_an_editors_long_history_does_not_spoil_a_png():
    (notes := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "<li/>" * 10**6, zip=True)
    assert np.array_equal(Photo(saved(PORTRAIT, "PNG", pnginfo=notes)).at_least(800), PORTRAIT)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(progressive):
    whole = saved(PORTRAIT, progressive=progressive)
    assert np.array_equal(Photo(whole[:-2]).at_least(800), Photo(whole).at_least(800))
    with pytest.raises(RefusedError, match="is damaged"):
        Photo(whole[: len(whole) * 3 // 4]).at_least(800)


def test_sixteen_bit_grey_is_not_clipped(reader):
    grey = PORTRAIT.convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert np.array_equal(reader.embed(saved(deep, "PNG")), reader.embed(saved(grey, "PNG")))


@pytest.mark.parametrize("turn", [Turn.ROTATE_90, Turn.ROTATE_270])
def test_a_sideways_photo_that_lost_its_tag(distance, turn):
    assert distance(saved(PORTRAIT.transpose(turn))) < SAME_PHOTO


def test_a_small_face_in_48_megapixels(distance):
    frame = Image.new("RGB", (8000, 6000), "grey")
    frame.paste(PORTRAIT, (6100, 900))
    assert distance(saved(frame)) < SAME_PHOTO


REFUSED = {
    "no_face": saved(Image.new("RGB", (640, 480), "grey")),
    "several_faces": saved(Image.fromarray(np.hstack([astronaut(), admiral()[:512]]))),
    "blurred": saved(PORTRAIT.filter(ImageFilter.GaussianBlur(7))),
    "face_too_small": saved(PORTRAIT.resize((90, 120))),
    "unreadable_photo": saved(PORTRAIT)[:9000],
}


@pytest.mark.parametrize("reason", REFUSED)
def test_an_unusable_photo_has_its_reason(reader, reason):
    with pytest.raises(RefusedError) as refused:
        reader.embed(REFUSED[reason])
    assert refused.value.reason == reason


@pytest.mark.parametrize(
    ("mode", "size"), [("RGB", (1, 1)), ("LA", (3, 50)), ("P", (900, 50)), ("F", (9, 9))]
)
def test_an_odd_picture_merely_has_no_face(reader, mode, size):
    Image.new(mode, size).save(file := io.BytesIO(), "TIFF")
    with pytest.raises(RefusedError, match="no face"):
        reader.embed(file.getvalue())


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(reader):
    with pytest.raises(RefusedError, match="20000 by 20000 pixels"):
        reader.embed(saved(Image.new("1", (20_000, 20_000)), "PNG"))
