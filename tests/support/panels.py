"""Cards, keys and cables for the tests of panels and wired readers."""

import threading
from contextlib import ExitStack, closing, contextmanager

import pytest

from shadegate.hardware.card_formats import FORMATS
from shadegate.hardware.osdp.settings import OsdpSettings
from shadegate.outputs.panel import store_key
from shadegate_host.virtual import osdp as virtual

CARD, OTHER_CARD = "90:32451", "91:47113"
BITS, OTHER_BITS = map(FORMATS["26-bit"].encode, (CARD, OTHER_CARD))
KEY, OTHER_KEY, ADDRESS = bytes(range(1, 17)), bytes(range(2, 18)), 1


@contextmanager
def running(part):
    stop = threading.Event()
    thread = threading.Thread(target=part.run, args=(stop,))
    thread.start()
    try:
        yield part
    finally:
        stop.set()
        thread.join()


class Rs485:
    """A cable with a key for it. Whatever is put on it is taken off when the test ends."""

    def __init__(self, folder, stack):
        self.cable, self.key_file = virtual.Cable(folder / "rs485"), folder / "osdp.key"
        self._stack = stack
        stack.callback(lambda: self.cable.close())
        store_key(self.key_file, KEY)
        self.settings = OsdpSettings(device=self.cable.device, address=ADDRESS)
        self.table = {"device": "rs485", "address": ADDRESS, "key_file": "osdp.key"}

    def add_panel(self, key=KEY, **options):
        panel = virtual.OsdpPanel(self.cable, ADDRESS, key, **options)
        return self._stack.enter_context(closing(panel))

    def add_reader(self, key=KEY):
        return self._stack.enter_context(closing(virtual.OsdpReader(self.cable, ADDRESS, key)))

    def run(self, part):
        return self._stack.enter_context(running(part))


@pytest.fixture
def rs485(tmp_path):
    with ExitStack() as stack:
        yield Rs485(tmp_path, stack)
