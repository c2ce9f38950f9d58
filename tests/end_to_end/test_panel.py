"""Faces through the real daemon, at a door that is the reader of libosdp's own panel."""

import re

from shadegate.store.roster_file import save_roster
from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.demo.cast import ENROLLED, STRANGER, public_portraits
from shadegate_host.demo.door import RELAY_PIN, Address, VirtualDoor
from support.panels import BITS, CARD, rs485
from support.running_door import toml
from support.visitors import casting, staged

__all__ = ["rs485"]


def test_only_a_live_enrolled_face_gives_the_panel_a_card(tmp_path, model_folder, rs485):
    roster = casting(model_folder).roster({ENROLLED: public_portraits()[ENROLLED]})
    holder = roster.people[0].model_copy(update={"cards": (CARD,)})
    door, panel = VirtualDoor(tmp_path), rs485.add_panel()

    def visit(*who):
        decision = door.visit(door.pi.prepare(staged(model_folder, *who)))[-1]
        door.leave()
        return decision["reason"], decision["card_sent"]

    with embedded_broker(port := free_port()):
        address = Address(LOOPBACK, port)
        door.install(address, model_folder, roster.replaced(people=(holder,)), default_limits=True)
        without_lock = re.sub(r"\[lock\][^[]*", "", door.config_file.read_text())
        door.config_file.write_text(without_lock + toml({"panel.osdp": rs485.table}))
        with door.running():
            assert visit(ENROLLED, "flat_print")[0] in {"spoof", "unsure"}
            assert visit(STRANGER) == ("unknown_person", None)
            assert not panel.cards
            assert visit(ENROLLED) == ("left_to_panel", True)
            revoked = (holder.model_copy(update={"revoked": True}),)
            later = roster.replaced(version=roster.version + 1, people=revoked)
            save_roster(tmp_path / "state/roster.json", later)
            while door.await_message("state")["roster_version"] != later.version:
                pass
            assert visit(ENROLLED) == ("revoked", None)
    assert [card.bits for card in panel.cards] == [BITS]
    assert not door.pi.board.history(RELAY_PIN)
    assert CARD not in door.log_file.read_text()
