"""An office's week in Chromium, with Mosquitto and two real daemons on virtual Pis."""

import csv
import io
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shadegate_host.demo.door import RELAY_PIN
from shadegate_host.web.console.pictures import jpeg
from support.broker import eventually
from support.browser import LAPTOP, PHONE, check_layout, expect_in_view, opened, running_browser
from support.portraits import astronaut
from support.server import FORMULA, MARKUP, PASSWORD, Api, CardDoor, new_site, serving

STAFF = f"""\
Employee ID;Name;Photo;Consent;Badge number;Entry;Groups
1;Amara Okafor;;;1001;card;Staff
2;{FORMULA};;;1002;card;Staff
3;Nobody Yet;lost.jpg;2026-01-05;;;Staff
"""
EMPTY_PAGES = {
    "people": "Nobody is here yet",
    "visitors": "No pass is current",
    "access": "There are no groups",
    "reports/came-in": "Nobody was admitted",
    "reports/new-photos": "Nobody has had a near miss",
    "reports/audit": "No record is known to be missing",
    "settings": "Nobody is told when a door fails",
    "import": "The changes will be shown here",
    "nonsense": "There is no such page",
}


class Screen:
    def __init__(self, page, url):
        self.page, self._url, self.dialog = page, url, page.get_by_role("dialog")
        self.banners = page.locator("#banners")

    def go(self, name):
        self.page.goto(f"{self._url}#{name}")

    def sees(self, text, within="main"):
        expect(self.page.locator(within)).to_contain_text(text)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def fill(self, **fields):
        for label, text in fields.items():
            self.dialog.get_by_label(label.replace("_", " "), exact=True).fill(text)

    def confirm(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def look(self, name):
        size = self.page.viewport_size
        check_layout(self.page, f"site-{name.replace('/', '-')}")
        self.page.set_viewport_size(size)

    def tab_to(self, name):
        label = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
        for _ in range(40):
            self.page.keyboard.press("Tab")
            if self.page.evaluate(label) == name:
                return self.page.keyboard.press("Enter")
        raise AssertionError(f"the keyboard does not reach {name}")

    def download(self, name):
        with self.page.expect_download() as pending:
            self.page.get_by_role("link", name=name).click()
        return Path(pending.value.path()).read_text("utf-8-sig")


class Week:
    def __init__(self, stack, folder, broker):
        self.stack, self.broker = stack, broker
        site = new_site(folder, broker.port)
        self.front, self.back = (CardDoor(site, name) for name in ("front", "back"))
        for door in (self.front, self.back):
            stack.enter_context(door.running())
        self.server = stack.enter_context(serving(site))
        self.browser = stack.enter_context(running_browser())
        self.desk = self.screen(self.server.printed["setup_url"], LAPTOP)

    def screen(self, link, size):
        page = self.stack.enter_context(opened(self.browser, self.server.url))
        page.set_viewport_size(size)
        page.goto(link)
        return Screen(page, self.server.url)

    def arrive(self, door, card):
        """The reason for the door's decision, once it has the latest changes."""
        self.api.await_doors(door.name)
        wanted = {"door": door.name, "kind": ["admitted", "refused"], "limit": 1}
        before = self.api.read("events", **wanted)["events"]
        door.present(card)

        def news():
            return (now := self.api.read("events", **wanted)["events"]) != before and now

        return eventually(news, every_s=0.1)[0]["reason"]


@pytest.mark.timeout(900)
def test_an_offices_week(tmp_path, mosquitto, model_folder):
    with ExitStack() as stack:
        week = Week(stack, tmp_path, mosquitto)
        for day in (setting_up, enrolling, at_reception, a_leaver, things_fail, reporting):
            day(week, week.desk)


def setting_up(week, desk):
    desk.sees("Make the first administrator's account")
    desk.look("setup")
    desk.page.keyboard.type("Dana")
    desk.page.keyboard.press("Tab")
    desk.page.keyboard.type(f"{PASSWORD}\n")
    desk.sees("Nobody has been admitted today")
    desk.sees("Set up alerts")
    desk.look("first-steps")
    week.api = Api(week.server.url).begin("session", name="dana")
    for name, words in EMPTY_PAGES.items():
        desk.go(name)
        desk.sees(words)
        expect(desk.page.locator(".lead")).not_to_be_empty()
        desk.look(f"empty-{name}")
    desk.go("access")
    desk.press("New schedule")
    desk.fill(Name="Always", From="00:00", To="00:00")
    for day in ("Sat", "Sun"):
        desk.dialog.get_by_label(day).check()
    desk.look("schedule")
    desk.confirm("Save")
    desk.sees("Mon to Sun, all day")
    for group, boxes in {"Staff": ["front", "back"], MARKUP: ["front", "Reception may"]}.items():
        desk.press("New group")
        desk.fill(Name=group)
        for box in boxes:
            desk.dialog.get_by_label(box).check()
        desk.dialog.get_by_label("Hours").select_option("Always")
        desk.confirm("Save")
        desk.sees(group)
    desk.press("New holiday")
    desk.fill(Day="2040-12-25")
    desk.confirm("Save")
    desk.sees("2040")
    desk.look("access")


def enrolling(week, desk):
    desk.go("import")
    example = desk.download("Download an example").encode()
    read = week.api.call("POST", "imports", files={"table": ("staff.csv", example)})
    assert [row["reason"] for row in read["rows"] if row["reason"]] == ["no_photo"]
    sheet = {"name": "staff.csv", "mimeType": "text/csv", "buffer": STAFF.encode("cp1252")}
    desk.page.get_by_label("Spreadsheet").set_input_files(sheet)
    desk.press("Show the changes")
    desk.sees("'lost.jpg' is not among the photos sent")
    desk.look("import")
    assert week.arrive(week.front, "1001") == "unknown_card"
    desk.press("Make 2 changes")
    desk.sees("Imported")
    assert week.arrive(week.back, "1001") == week.arrive(week.front, "1002") == "granted"

    desk.go("people")
    desk.press("Add a person")
    desk.fill(Name=MARKUP, Id="<4>")
    photo = desk.dialog.locator("input[type=file]").first
    for pixels, words in ((astronaut()[300:], "shows no face"), (astronaut(), "one clear face")):
        photo.set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": jpeg(pixels)})
        desk.sees(words, "dialog")
    desk.press("Read it at")
    desk.sees("Present the card at front", "dialog")
    eventually(lambda: week.api.read("doors/front")["state"]["enrolling"], every_s=0.1)
    week.front.present("1004")
    desk.sees("The door took a card", "dialog")
    desk.dialog.get_by_label("I saw that it was the right person").last.check()
    desk.dialog.get_by_label("Staff").check()
    desk.dialog.get_by_label("Way in").select_option(label="Face or card")
    desk.press("Add")
    desk.sees("A face needs their agreement", "dialog")
    desk.look("add")
    desk.dialog.get_by_label("They have agreed").check()
    desk.confirm("Add")
    expect(desk.page.locator("h1")).to_have_text(MARKUP)
    assert week.arrive(week.front, "1004") == "granted"
    desk.sees(f"Admitted {MARKUP} by card")
    desk.press("Cancel card ...04")
    desk.confirm("Cancel the card")
    assert week.arrive(week.front, "1004") == "unknown_card"


def at_reception(week, desk):
    """On a phone, and then by keyboard."""
    desk.go("settings")
    desk.press("New account")
    desk.fill(Name="Robin")
    desk.dialog.get_by_label("Role").select_option("reception")
    desk.press("Make the account")
    link = desk.page.get_by_role("textbox", name="The link for Robin").input_value()
    desk.confirm("Done")
    week.phone = phone = week.screen(link, PHONE)
    expect(phone.page.get_by_label("Name")).to_have_value("Robin")
    phone.page.keyboard.type(f"{PASSWORD}\n")
    phone.page.get_by_role("link", name="Visitors").click()
    expect(phone.page.get_by_role("link", name="Settings")).to_have_count(0)
    phone.press("Give a pass")
    phone.fill(**{"Visitor's name": "Ingrid Halvorsen", "Card number": "2001"})
    phone.look("pass")
    phone.confirm("Give the pass")
    assert week.arrive(week.front, "2001") == "granted"
    assert week.arrive(week.back, "2001") == "wrong_door"
    phone.look("visitors")
    phone.go("doors")
    phone.sees("None of their groups has this door")
    eventually(lambda: not week.front.pi.board.level(RELAY_PIN))
    pulses = len(week.front.pi.board.history(RELAY_PIN))
    phone.tab_to("Buzz in at front")
    phone.sees("Robin buzzed someone in")
    eventually(lambda: len(week.front.pi.board.history(RELAY_PIN)) > pulses)
    phone.tab_to("Lock down the site")
    phone.tab_to("Lock down")
    expect(desk.banners).to_contain_text("The site is in lockdown")
    assert week.arrive(week.front, "1001") == "lockdown"
    expect(phone.banners.get_by_role("button")).to_have_count(0)
    phone.look("lockdown")
    desk.press("End the lockdown")
    desk.confirm("End the lockdown")
    desk.go("doors")
    desk.press("Hold open back")
    desk.confirm("Hold open")
    expect(phone.page.get_by_role("article", name="back")).to_contain_text("Held open")
    desk.look("doors")
    phone.press("Lock back")
    eventually(lambda: not week.back.pi.board.level(RELAY_PIN))


def a_leaver(week, desk):
    desk.go("doors/back")
    desk.press("Opening hours")
    desk.dialog.get_by_label("Stands unlocked").select_option("Always")
    desk.confirm("Save")
    desk.sees("It will stand unlocked once the first person is in")
    desk.look("door")
    week.back.daemon.kill()
    expect(desk.banners).to_contain_text("Offline: back")
    desk.go("people")
    desk.page.get_by_role("searchbox").fill("okafor")
    expect(desk.page.locator("tbody tr")).to_have_count(1)
    desk.page.get_by_role("link", name="Amara Okafor").click()
    desk.press("Revoke")
    desk.confirm("Revoke")
    expect(desk.banners).to_contain_text("It lacks the latest changes, and may still admit")
    expect_in_view(desk.banners)
    assert week.arrive(week.front, "1001") == "revoked"
    desk.press("Check")
    expect(desk.page.locator("main .banner")).to_contain_text("Their access is revoked")
    desk.look("person")
    week.phone.look("offline")
    week.stack.enter_context(week.back.running())
    assert week.arrive(week.back, "1001") == "revoked"
    assert "Amara Okafor" in desk.download("Export")
    desk.press("Erase")
    desk.confirm("Erase")
    desk.sees(FORMULA)
    desk.look("people")


def things_fail(week, desk):
    desk.go("doors")
    week.broker.stop()
    expect(desk.banners).to_contain_text("The server cannot hear its doors")
    expect(desk.page.get_by_role("article", name="front")).to_contain_text("Not heard")
    desk.look("no-broker")
    week.front.present("1002")
    week.server.kill()
    expect(desk.banners).to_contain_text("The server does not answer")
    desk.look("no-server")
    desk.go("people")
    desk.sees("Shadegate does not answer")
    week.broker.start()
    week.server.start()
    desk.sees(MARKUP)
    week.api.await_doors("front", "back")
    expect(desk.banners).to_be_empty()
    desk.go("settings")
    desk.press("Remove Robin")
    desk.confirm("Remove")
    expect(week.phone.page.locator("h1")).to_have_text("Sign in")
    week.phone.look("sign-in")


def reporting(week, desk):
    eventually(lambda: len(week.api.told(person="2", kind="admitted")) == 2, every_s=0.2)
    desk.go("reports/came-in")
    desk.sees("4 people")
    desk.sees("Someone since erased")
    desk.look("came-in")
    desk.page.evaluate("window.print = () => {}, null")
    desk.press("Print")
    desk.page.emulate_media(media="print")
    expect(desk.page.locator(".whole tbody tr")).to_have_count(4)
    expect(desk.page.get_by_role("table")).to_have_count(1)
    expect(desk.page.locator("header")).to_be_hidden()
    desk.look("came-in-printed")
    desk.page.emulate_media(media="screen")
    names = {row["name"] for row in csv.DictReader(io.StringIO(desk.download("Download CSV")))}
    assert names == {"", f"'{FORMULA}", MARKUP, "Ingrid Halvorsen"}
    desk.go("reports/events")
    desk.sees("Dana removed the account Robin")
    desk.look("events")
    assert "removed the account Robin" in desk.download("Download CSV")
    desk.page.get_by_label("Person").fill("calc")
    expect(desk.page.locator("tbody tr")).to_have_count(2)
    rows = list(csv.DictReader(io.StringIO(desk.download("Download CSV"))))
    assert [row["name"] for row in rows] == [f"'{FORMULA}"] * 2
    desk.go("reports/changes")
    desk.sees(re.compile("was erased.*Dana"))
    desk.look("changes")
    expect(desk.page.locator("main img")).to_have_count(0)
    assert {"went offline", "came online"} < set(week.api.told(door="back"))
    desk.page.get_by_role("link", name="Your account").click()
    desk.look("account")
    desk.press("Sign out")
    expect(desk.page.locator("h1")).to_have_text("Sign in")
