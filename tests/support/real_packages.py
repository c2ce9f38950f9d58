"""The Pi's own libraries, pinned, to be unpacked or read but not installed."""

from shadegate_host.weights.wheels import fetch_package

LGPIO_ABI = "cpython-311-x86_64-linux-gnu"
PINS = {
    "picamera2": ("0.3.38", "ecf34dfb6c987d2c0948debeb3762a27755d5befc674fe210c3fd2ad8e3cd6cc"),
    "lgpio": ("0.2.2.0", "e9f4f3915abe5ae0ffdb4b96f485076d80a663876d839e2d3fd9218a71b9873e"),
    "lgpio source": ("0.2.2.0", "11372e653b200f76a0b3ef8a23a0735c85ec678a9f8550b9893151ed0f863fff"),
    "spidev": ("3.5", "8a7f5c289f161ea2ac4697fa8a10918232c990678dd0053084b3c43b1363910d"),
}


def package_file(name):
    version, sha256 = PINS[name]
    return fetch_package(f"{name.split()[0]}=={version}", sha256)
