"""What a worn SD card, a power cut or a careless hand does to a file."""

import re
import shutil
from contextlib import contextmanager


def empty(path):
    path.write_bytes(b"")


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path, place=None, bit=1):
    """By default in a journal's last record, in a roster's last card, or else in the middle."""
    content = bytearray(path.read_bytes())
    if place is None:
        newest = max(map(int, re.findall(rb'"seq":(\d+)', content)), default=0)
        found = max(content.rfind(b'"seq":%d,' % newest), content.rfind(b"27182818"))
        place = found + 2 if found > 0 else len(content) // 2
    content[place] ^= bit
    path.write_bytes(content)


def block(path):
    """No user can write to it then, not even root."""
    path.unlink()
    path.mkdir()


DAMAGES = {"empty": empty, "cut": cut, "flipped": flip, "unwritable": block}


@contextmanager
def as_after_a_power_cut(folder):
    """Afterwards the folder is as it was before, with SQLite's write-ahead log still there."""
    shutil.copytree(folder, kept := folder.with_name("kept"))
    yield
    shutil.rmtree(folder)
    kept.rename(folder)
