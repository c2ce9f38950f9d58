"""Which files can be photos. It loads none of the libraries that read them."""

MAX_PHOTO_BYTES = 200 * 2**20
FORMATS = "JPEG", "HEIF", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"
SUFFIXES = {f".{name.lower()}" for name in (*FORMATS, "jpg", "heic", "tif", "jfif", "pgm")}
