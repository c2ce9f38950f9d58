"""The whole daemon on the virtual Pi, with the real models, and the host's own commands."""

import subprocess
from contextlib import contextmanager

from shadegate.store.roster_file import write_private
from shadegate_host.demo.cast import ENROLLED, STRANGER
from shadegate_host.demo.door import EMPTY_DOORSTEP_S
from support.broker import PATIENCE_S, eventually
from support.host import HOST
from support.running_door import pause, start_online
from support.synced import site_with_doors
from support.visitors import staged


def test_a_print_is_not_enrolled_but_its_owner_is_and_a_wrong_face_can_be_replaced(
    door, building, broker, host, model_folder, tmp_path
):
    site = site_with_doors(tmp_path / "site", broker.port, ["front"])
    write_private(tmp_path / "key", site.door_key("front").text().encode())
    door.roster_file.unlink()
    door.configure("roster", key_file="key")
    door.configure("door", entry=["face"], model_folder=str(model_folder))
    door.configure("camera", max_frame_gap_ms=600.0, retries=5)
    door.configure("ring", max_on_s=2.5, max_bursts_per_minute=60)
    door.configure("attempts", budget=100)
    cast = (ENROLLED, "flat_print"), (ENROLLED, "live"), (STRANGER, "live")
    printed, person, other = (door.pi.prepare(staged(model_folder, *each)) for each in cast)
    start_online(door, building)
    eventually(lambda: building.latest("state")["health"]["camera"] == "ok")

    def visit(shown, reason):
        before = len(door.records(reason=reason))
        door.pi.show(shown)
        (record, *_) = eventually(lambda: door.records(reason=reason)[before:])
        door.pi.show()
        pause(EMPTY_DOORSTEP_S)
        return record

    @contextmanager
    def enrolling(*words):
        before = len(door.records(action="enrol"))
        command = [HOST, "enrol-live", "7", *words, "--door=front", "--yes", "--site", site.folder]
        with subprocess.Popen(command) as process:
            eventually(lambda: door.records(action="enrol")[before:])
            yield
            assert process.wait(PATIENCE_S) == 0

    with enrolling("name=Pilot", "consent=2026-01-05"):
        visit(printed, "spoof")
        visit(person, "enrolment")
    assert not door.relay
    pseudonym = site.person("7").pseudonym
    assert visit(person, "granted")["pseudonym"] == pseudonym
    with enrolling("--replace-face"):
        visit(other, "enrolment")
    visit(person, "unknown_person")
    assert host("people", "revoke", "Pilot", "--site", site.folder).status == 0
    assert visit(other, "revoked")["pseudonym"] == pseudonym
