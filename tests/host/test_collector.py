import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from shadegate.clock import Clock
from shadegate_host.site.audit import collector as collector_module
from shadegate_host.site.audit import faults, search
from shadegate_host.site.audit.archive import ARCHIVE_NAME, open_archive
from shadegate_host.site.audit.collector import Collector
from shadegate_host.site.broker import broker_settings, connected
from shadegate_host.site.service import Site
from support.broker import PATIENCE_S, eventually
from support.host import HOST
from support.small_door import fill_journal


class SlowClock(Clock):
    def now(self):
        now = super().now()
        return now._replace(wall=now.wall - timedelta(days=3))


def entries(result):
    return [line for line in result.lines if line.get("granted")]


@pytest.fixture
def follow(site, monkeypatch):
    """Runs a collector as a server does, until the archive has that many entries."""
    monkeypatch.setattr(collector_module, "LAG_S", 0.3)
    settings = broker_settings(Site(site), None)
    with open_archive(site / ARCHIVE_NAME) as archive, connected(settings) as broker:
        collector = Collector(archive, broker)
        broker.subscribe("availability", "state")

        def run(count, lost=lambda message: False):
            end_s, wanted = time.monotonic() + PATIENCE_S, search.Filter(kinds=search.ADMITTED)
            while collector.pending or len(list(search.events(archive, wanted))) < count:
                assert time.monotonic() < end_s
                for message in broker.messages(0.05):
                    if not lost(message):
                        collector.follow(message)
                collector.step()
            return archive

        yield run


def test_it_keeps_up_with_a_door_beside_the_command(host, site, open_door, building, follow):
    fill_journal(site.parent / "front" / "journal.sqlite3", "front", 40)
    front = open_door()
    follow(40)
    building.heard.clear()
    front.show_card("bo")
    follow(41)
    assert not building.on("command")  # what comes live is not asked for
    result = host("audit", "--site", site)
    assert (result.status, len(entries(result))) == (0, 41)
    open_door().show_card("bo")
    assert not faults.open_faults(follow(42))


@pytest.mark.parametrize("later_entries", [0, 1])
def test_it_asks_for_a_live_record_that_was_lost(open_door, follow, later_entries):
    (front := open_door()).show_card("bo")
    follow(1)
    dropped = []

    def first_grant(message):
        if not dropped and message.leaf == "audit" and b'"granted":true' in message.payload:
            dropped.append(message)
        return message is next(iter(dropped), None)

    for _ in range(1 + later_entries):
        front.show_card("bo")
    assert not faults.open_faults(follow(2 + later_entries, first_grant))
    assert dropped


def test_the_sites_own_events_keep_their_time_beside_a_wrong_clock(open_door, follow):
    (front := open_door(clock=SlowClock("system"))).show_card("bo")
    follow(1).note("front", "offline", datetime.now(UTC) - timedelta(days=5))
    front.show_card("bo")
    days_behind = {
        (each.kind, round(each.behind_us / 86_400e6))
        for each in search.events(follow(2), search.Filter(kinds=("offline", "admitted")))
    }
    assert days_behind == {("offline", 0), ("admitted", 3)}


def test_a_collector_that_is_killed_loses_nothing(host, site, open_door, building):
    fill_journal(site.parent / "front" / "journal.sqlite3", "front", 800)
    open_door()
    building.heard.clear()
    with subprocess.Popen([HOST, "audit", "--site", site, "--format=none"]) as process:
        eventually(lambda: len(building.heard) > 300)
        process.kill()
    result = host("audit", "--site", site)
    assert (result.status, len(entries(result))) == (0, 800)


def test_a_restored_card_goes_on_being_collected(host, site, open_door, tmp_path):
    fill_journal(tmp_path / "front" / "journal.sqlite3", "front", 5)
    open_door().__exit__()
    shutil.copytree(tmp_path / "front", tmp_path / "image")

    def admit(count):
        door = open_door()
        for _ in range(count):
            door.show_card("bo")
        result = host("audit", "--site", site)
        door.__exit__()
        return result

    assert admit(9).status == 0
    shutil.rmtree(tmp_path / "front")
    shutil.copytree(tmp_path / "image", tmp_path / "front")
    result = admit(3)
    assert (result.status, len(entries(result))) == (1, 17)
    assert "both histories are kept" in result.said and "missing" not in result.said
    assert host("audit", "--site", site, "--offline", "--acknowledge").status == 0
    result = admit(12)
    assert (result.status, len(entries(result))) == (0, 29)


def test_a_door_whose_clock_is_behind_hides_no_entry(host, site, open_door):
    open_door(clock=SlowClock("system")).show_card("bo")
    result = host("audit", "--site", site, "--since", "yesterday")
    assert "front: its clock is 3 days behind" in result.said
    assert result.status == 0 and "true_time" in entries(result)[0]
    text = host("audit", "--site", site, "--offline", "--since", "yesterday", "--format=text").out
    assert "by card [true time about" in text
