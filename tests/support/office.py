"""A site that is run with the real commands, whose photos are names for made-up faces.

The file `3.jpg` shows face 3, and `3b.jpg` is another photo of it. `wall.jpg` shows none.
"""

import re
import zlib
from datetime import UTC, datetime

import numpy as np
import pytest

from shadegate.access.policy import Situation, decide
from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery
from shadegate_host.photos import portraits
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.service import Site

HEADER = "id,name,photo,consent,cards,entry,valid_until,groups"
CONSENT = "2026-01-05"


def face(photo):
    rng = np.random.default_rng
    vector = rng(int(re.match(r"\d+", photo)[0])).normal(size=128)
    vector += 0.3 * rng(zlib.crc32(photo.encode())).normal(size=128)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


class MadeUpReader:
    looked_at = []  # noqa: RUF012

    def embed(self, content, to_enrol=True):
        self.looked_at.append(name := content.decode())
        if not name[0].isdigit():
            raise RefusedError("no_face", "shows no face")
        return face(name)


class Office:
    def __init__(self, host, folder):
        self._host, self.folder = host, folder
        for name in ["wall", *(f"{n}{again}" for n in range(10) for again in ("", "b", "c"))]:
            (folder / f"{name}.jpg").write_text(name)

    @property
    def site(self):
        return Site(self.folder / "site")

    def run(self, *words):
        return self._host(*words, "--site", self.folder / "site")

    def enrol(self, *rows, header=HEADER, options=()):
        (self.folder / "staff.csv").write_text("\n".join([header, *rows]))
        return self.run("enrol", "staff.csv", *options)

    def outcomes(self, *rows, **how):
        return [line["reason"] or line["outcome"] for line in self.enrol(*rows, **how).lines]

    def change(self, *words):
        """There are no doors, so a change that is saved exits 1."""
        result = self.run("people", *words)
        assert (result.status, "saved here" in result.said) == (1, True), result.said
        return result

    def sees(self, photo):
        roster = self.site.roster()
        return Gallery(roster.templates_for(embedder_entry().id)).identify(face(photo)).person

    def card(self, number, door="front", time=None):
        """The reason for a door's decision."""
        roster = self.site.roster()
        if not (holder := roster.holder_of(str(number))):
            return "unknown_card"
        return decide(holder, "card", roster, Situation(door, time or datetime.now(UTC))).reason


@pytest.fixture
def office(host, tmp_path, monkeypatch):
    monkeypatch.setattr(portraits, "PortraitReader", MadeUpReader)
    monkeypatch.chdir(tmp_path)
    MadeUpReader.looked_at.clear()
    return Office(host, tmp_path)
