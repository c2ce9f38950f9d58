"""The link alone, in this process: its security, its supervision and its replay."""

import gc
import os
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from shadegate.errors import ShadegateError
from shadegate.link import link
from shadegate.link.audit_feed import AuditCursor, AuditFeed
from shadegate.link.messages import Topics
from shadegate.link.settings import MqttSettings, TlsSettings
from shadegate.store.journal import Journal, JournalError, JournalReader
from shadegate.store.records import event_at
from shadegate.store.roster_file import write_private
from support.bench import TurnedClock
from support.broker import Subscriber, eventually
from support.running_door import pause
from support.tls import certificate, secure


@contextmanager
def linked(bench, on_command=None, **settings):
    parts = Topics("shadegate", "front"), None, bench.journal_file, bench.door.outbox, on_command
    running, stop = link.Link(MqttSettings(**settings), *parts), threading.Event()
    thread = threading.Thread(target=running.run, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_it_connects_over_tls_with_its_own_certificate(bench, mosquitto, tmp_path):
    with linked(bench, host="localhost", port=mosquitto.port, tls=secure(mosquitto, tmp_path)):
        eventually(lambda: bench.door.outbox.audit.delivered_seq == bench.state.seq)


@pytest.mark.parametrize(
    ("name", "starts_in_days", "cause"),
    [("localhost", 2, "not yet valid"), ("another-host", -1, "mismatch")],
)
def test_a_certificate_that_fails_is_refused_and_the_error_names_the_clock(
    bench, mosquitto, tmp_path, caplog, name, starts_in_days, cause
):
    tls = secure(mosquitto, tmp_path, name, starts_in_days)
    with linked(bench, host="localhost", port=mosquitto.port, tls=tls):
        eventually(lambda: cause in caplog.text)
    assert f"clock, which reads {datetime.now(UTC).year}" in caplog.text
    assert bench.door.outbox.audit.delivered_seq == 0


def test_a_password_is_read_from_its_file_and_never_logged(bench, mosquitto, tmp_path, caplog):
    passwords, own = tmp_path / "passwords", tmp_path / "password"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "front", "sésame 7"], check=True)
    mosquitto.restart(f"password_file {passwords}")
    settings = {"host": "127.0.0.1", "port": mosquitto.port, "username": "front"}
    write_private(own, b"barley")
    with linked(bench, **settings, password_file=own):
        eventually(lambda: "check mqtt.username" in caplog.text)
    write_private(own, "sésame 7\r\n".encode("utf-8-sig"))
    with linked(bench, **settings, password_file=own):
        eventually(lambda: bench.door.outbox.audit.delivered_seq)
    assert "barley" not in caplog.text


def test_secrets_that_others_can_read_or_that_are_damaged_are_refused(tmp_path):
    cert, key = certificate(tmp_path, "front")
    with pytest.raises(ShadegateError, match="each must be a PEM file"):
        TlsSettings(ca_file=key).context()
    key.chmod(0o640)
    with pytest.raises(ShadegateError, match="chmod 600"):
        TlsSettings(cert_file=cert, key_file=key).context()
    with pytest.raises(ShadegateError, match="chmod 600"):
        MqttSettings(host="localhost", username="front", password_file=key).password()


def test_an_exception_in_a_handler_renews_the_link_and_leaks_no_socket(
    bench, mosquitto, monkeypatch
):
    def fail(_payload, _retained):
        raise RuntimeError("a bug")

    monkeypatch.setattr(link, "LONGEST_RETRY_S", 0.0)
    monkeypatch.setattr(link, "FIRST_RETRY_S", 0.05)
    monkeypatch.setattr(link.log, "disabled", True)  # pytest would keep every traceback
    counts = []
    gc.collect()
    gc.disable()
    try:
        with (
            Subscriber(mosquitto.port) as building,
            linked(bench, fail, host="127.0.0.1", port=mosquitto.port),
        ):
            for _ in range(6):
                eventually(lambda: building.on("availability").count("online") > len(counts))
                pause(0.05)
                counts.append(len(os.listdir("/dev/fd")))  # noqa: PTH208
                building.publish("shadegate/front/command", "anything")
    finally:
        gc.enable()
    assert counts[-1] <= max(counts[:2])


def feed(tmp_path, count, capacity=1000):
    journal, cursor, sent = Journal(tmp_path / "journal", "front", capacity), AuditCursor(), []
    journal.commit([event_at(TurnedClock().now(), "exit_button")] * count, {})
    link_up = SimpleNamespace(acknowledging=True)

    def publish(record):
        sent.append(int(record.partition('"seq":')[2].partition(",")[0]))
        return SimpleNamespace(is_published=lambda: link_up.acknowledging)

    return AuditFeed(tmp_path / "journal", cursor, publish), cursor, sent, link_up


def test_the_audit_feed_moves_on_only_as_it_is_acknowledged(tmp_path):
    audit, cursor, sent, link_up = feed(tmp_path, 100)
    link_up.acknowledging = False
    for _ in range(5):
        audit.pump(100)
    assert (len(sent), cursor.delivered_seq) == (32, 0)
    link_up.acknowledging = True
    for _ in range(5):
        audit.pump(100)
    assert (sent, cursor.delivered_seq) == (list(range(1, 101)), 100)


@pytest.mark.parametrize(
    ("wanted", "resent"),
    [(range(93, 96), [93, 94, 95]), (range(1, 93), [91, 92]), (range(1, 9), [])],
)
def test_a_replay_sends_what_is_still_kept_after_what_is_new(tmp_path, wanted, resent):
    audit, cursor, sent, _ = feed(tmp_path, 100, capacity=10)
    cursor.replay = wanted
    for _ in range(3):
        audit.pump(100)
    assert sent == [*range(91, 101), *resent]
    assert cursor.delivered_seq == 100


def test_damaged_records_are_passed_over_and_show_as_a_fault(tmp_path, bench):
    audit, cursor, sent, _ = feed(tmp_path, 100)
    with closing(sqlite3.connect(tmp_path / "journal")) as database, database:
        database.execute("UPDATE records SET record = CAST(x'7bff' AS TEXT) WHERE seq = 7")
        database.execute("UPDATE records SET record = substr(record, 9) WHERE seq = 40")
    for _ in range(20):
        audit.pump(100)
    assert sent == [seq for seq in range(1, 101) if seq not in {7, 40}]
    bench.door.outbox.audit = cursor
    bench.wait(1)
    assert bench.state.health.faults()["journal"] == "unreadable"
    assert bench.card("bo") == "granted"


def test_a_damaged_page_costs_only_its_own_records(tmp_path):
    audit, cursor, sent, _ = feed(tmp_path, 100)
    with closing(sqlite3.connect(tmp_path / "journal")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    page = (tmp_path / "journal").read_bytes().index(b'"seq":50,') // 4096
    with (tmp_path / "journal").open("r+b") as file:
        file.seek(4096 * page)
        file.write(bytes(4096))
    for _ in range(40):
        audit.pump(100)
    assert 50 not in sent and len(sent) > 80 and sent == sorted(set(sent))
    assert cursor.unreadable and cursor.delivered_seq == 100


def test_a_passing_fault_shows_while_it_lasts_and_skips_nothing(tmp_path, monkeypatch):
    def fail(*_):
        raise JournalError("the database is locked")

    audit, cursor, sent, _ = feed(tmp_path, 10)
    with monkeypatch.context() as patch:
        patch.setattr(JournalReader, "read", fail)
        audit.pump(10)
    assert cursor.unreadable and not sent
    audit.pump(10)
    assert not cursor.unreadable and sent == list(range(1, 11))
