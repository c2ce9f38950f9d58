"""A site's folder, and `shadegate-host` in a process of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from shadegate.store.roster_file import write_private
from shadegate_host.cli import main
from shadegate_host.site.service import Site
from support.broker import LOOPBACK, PATIENCE_S, eventually
from support.people import ROSTER, SIGNING_KEY

HOST = Path(sys.executable).with_name("shadegate-host")


class Result(NamedTuple):
    status: int
    out: str
    said: str  # errors and the log

    @property
    def lines(self):
        return json_lines(self.out)


@pytest.fixture
def host(capsys, caplog):
    def run(*words):
        caplog.clear()
        try:
            status = main([str(word) for word in words])
        except SystemExit as refusal:
            status = refusal.code
        out, err = capsys.readouterr()
        return Result(status, out, err + caplog.text)

    return run


def make_site(folder, port=None, roster=ROSTER):
    site = Site.open_or_create(folder)
    pem = SIGNING_KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    write_private(site.key_file, pem)
    write_private(folder / "roster.json", roster.model_dump_json().encode())
    Site(folder)  # which takes it in
    if port:
        site.settings_file.write_text(f'[mqtt]\nhost = "{LOOPBACK}"\nport = {port}\n')
    return folder


def json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


@contextmanager
def watching(site, *words, stdout=None):
    """Entered once subscribed. It writes watch.out and watch.log in the site's folder."""
    log_file = site / "watch.log"
    with (site / "watch.out").open("wb") as out, log_file.open("wb") as log:
        command = [HOST, "watch", "--site", site, *words]
        process = subprocess.Popen(command, stdout=stdout or out, stderr=log)
    try:
        eventually(lambda: "watching" in log_file.read_text() or process.poll())
        yield lambda: json_lines((site / "watch.out").read_text())
    finally:
        process.terminate()
        assert process.wait(PATIENCE_S) == 0, log_file.read_text()
