from shadegate_host.site.audit import schema, search
from shadegate_host.site.card_fit import card_misfits
from shadegate_host.site.service import Site
from support.people import person
from support.rosters import add_people

DOORS = """
[doors.front]
host = "front.invalid"
panel.osdp.device = "/dev/ttyAMA0"
[doors.yard]
host = "yard.invalid"
cards.wiegand = { d0_pin = 5, d1_pin = 6, format = "37-bit" }
[doors.shed]
host = "shed.invalid"
cards = { device = "reader", format = "decimal" }
"""


def test_cards_that_do_not_fit_a_door_are_named_but_not_shown(tmp_path):
    site = Site.open_or_create(tmp_path / "site")
    cards = {"ada": ("12:345",), "bo": ("300:456789", "0041926535"), "cy": ()}
    add_people(site, [person(name, cards=own) for name, own in cards.items()])
    assert not card_misfits(site)
    (site.folder / "doors.toml").write_text(DOORS)
    front, yard = card_misfits(site)
    assert front.startswith("front's panel takes 26-bit cards, as facility:number up to 255:65535")
    assert front.endswith("there: bo (...789, ...535), cy (no card)")
    assert yard.startswith("yard's reader takes 37-bit") and yard.endswith("there: bo (...535)")


def test_reports_count_a_card_that_was_sent_as_neither_entry_nor_refusal():
    decision = {"event": "decision", "granted": False, "reason": "left_to_panel"}
    for record in decision, {"event": "card_sent"}:
        assert schema._kind_of(record, "someone") not in (*search.ADMITTED, *search.REFUSED)
