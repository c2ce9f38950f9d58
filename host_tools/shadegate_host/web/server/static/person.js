// One person: their access, their face and cards, and their history.

import { doorNames, get, may, path, send } from "./api.js";
import { changeFeed, feed } from "./events.js";
import { confirming, field, input, offer, select } from "./forms.js";
import { live } from "./live.js";
import { standingChip } from "./people.js";
import { editPerson, newCard, newFace } from "./person-forms.js";
import { actions, avatar, card, chip, empty, facts, faint, h, heading, link, order } from "./ui.js";
import { capitalised, day, spaced, waysIn, when } from "./words.js";

export function personPage(key) {
  const title = heading("Person", "What they may do, and what has happened to them at the doors.");
  const details = live(() => Promise.all([get(path`people/${key}`), get("rules")]), ([person, rules]) => {
    title.querySelector("h1").textContent = person.name;
    document.title = `${person.name} · Shadegate`;
    return [accessCard(person, rules), credentialsCard(person), may("manager") && dataCard(person)];
  }, { everyMs: 60_000 });
  const events = live(() => get("events", { person: key, limit: 10 }),
    (page) => (page.events.length ? feed(page.events) : empty("No door has seen them yet.")));
  const changes = live(() => get("history", { person: key, limit: 20 }),
    ({ entries }) => (entries.length ? changeFeed(entries, false) : empty("No change is recorded.")), { everyMs: Infinity });
  return [
    link("#people", "← People"),
    title,
    h("div.columns.even", details, h("div.stack",
      card("At the doors", link(`#reports/events/person/${key}`, "All their events"), events),
      card("Would they get in?", null, explanation(key)),
      card("Changes", null, changes))),
  ];
}

const act = (method, address, done, body) => async () => (await send(method, address, body), done);

function accessCard(person, rules) {
  const { name, pseudonym, valid_from, valid_until } = person;
  const hasGroups = Object.keys(rules.groups).length;
  const doors = [...new Set(person.groups.flatMap((group) => rules.groups[group]?.doors ?? []))];
  const revoke = confirming("Revoke", {
    kind: "danger",
    question: `Revoke ${name}?`,
    consequence: "No door will admit them. Their record stays, and a manager can reinstate them.",
    work: act("POST", path`people/${pseudonym}/revoke`, `${name} is revoked.`),
  });
  const reinstate = confirming("Reinstate", {
    question: `Reinstate ${name}?`,
    consequence: "The doors will admit them again, with the face and the cards that they had.",
    work: act("POST", path`people/${pseudonym}/reinstate`, `${name} is reinstated.`),
  });
  return h("section.card",
    h("div.card-head", h("div.who.large", avatar(name), h("span", standingChip(person), faint(person.visitor ? "Visitor" : `Id ${person.id}`))),
      actions(may("manager") && order("Change", () => editPerson(person)),
        person.revoked ? may("manager") && reinstate : may(person.visitor ? "reception" : "manager") && revoke)),
    facts([
      hasGroups && ["Groups", person.groups.join(", ") || "None"],
      ["Doors", hasGroups ? doors.join(", ") || chip("None", "bad") : "Every door"],
      ["Hours", person.schedule ?? (hasGroups ? "As their groups allow" : "Any time")],
      ["Way in", waysIn(person.entry)],
      valid_from && ["From", when(valid_from)],
      ["Until", valid_until ? when(valid_until) : "No end"],
    ]));
}

function credentialsCard(person) {
  const { name, pseudonym } = person;
  const cancel = ({ id, ending }) => may("manager") && confirming("Cancel card", {
    label: `Cancel card ${ending}`,
    question: `Cancel the card ${ending}?`,
    consequence: "It will open no door, and no import will bring it back.",
    action: "Cancel the card",
    work: act("DELETE", path`people/${pseudonym}/cards/${id}`, "The card is cancelled."),
  });
  const withdraw = may("manager") && person.consent && confirming("Delete face", {
    question: `Delete the face of ${name}?`,
    consequence: "Do this when they withdraw their consent. To come in they will need a card, with “Card only” as their way in.",
    work: act("PATCH", path`people/${pseudonym}`, "Their face is deleted.", { consent: null }),
  });
  const line = (title, detail, action) => h("li", h("div", h("strong", title), faint(detail)), action);
  return card("Face and cards",
    may("manager") && [order("New face", () => newFace(person)), order("Add a card", () => newCard(person))],
    h("ul.items",
      person.faces ? line("Face", person.consent && `Agreed on ${day(person.consent)}`, withdraw) : line("No face", "", withdraw),
      person.cards.map((each) => line("Card", each.ending, cancel(each))),
      !person.cards.length && line("No card")));
}

function dataCard({ name, pseudonym }) {
  const erase = confirming("Erase", {
    kind: "danger",
    question: `Erase ${name} for good?`,
    consequence: "Their name, face, cards and changes are deleted here and at the doors. Their events stay, without a name. This cannot be undone.",
    work: async () => {
      await send("DELETE", path`people/${pseudonym}`);
      location.hash = "people";
      return `${name} is erased. Spreadsheets, photos and backups are yours to delete.`;
    },
  });
  return card("Their data", [h("a.button", { href: path`/api/people/${pseudonym}/export`, download: "" }, "Export"), erase],
    h("p.faint", "They may ask for a copy of what is held about them, or for it to be erased."));
}

function explanation(key) {
  const door = select([]), time = input({ type: "datetime-local" });
  const answer = h("div", { role: "status" });
  offer(door, doorNames());
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      if (!door.value) throw new Error("There is no door to ask about.");
      answer.replaceChildren(verdict(await get(path`people/${key}/explanation`, { door: door.value, at: time.value })));
    } catch (error) {
      answer.replaceChildren(h("p.status.error", error.message));
    }
  };
  // An answer must not outlast the question, or a change to the person.
  const clear = () => answer.replaceChildren();
  addEventListener("acted", clear, { signal: untilPageChanges() });
  return [h("form.beside", { onsubmit, oninput: clear }, field("Door", door), field("When, if not now", time), h("button", "Check")), answer];
}

function untilPageChanges() {
  const controller = new AbortController();
  setTimeout(() => addEventListener("hashchange", () => controller.abort(), { once: true }));
  return controller.signal;
}

const verdict = ({ granted, why, rules, door, time, door_is_current }) => h("div.stack",
  h("p.banner", { tone: granted ? "good" : "bad" },
    h("span", h("strong", `${granted ? "Yes" : "No"}, at ${door}, ${when(time)}.`), " ", why,
      !door_is_current && " The door lacks the latest changes, so it may decide otherwise.")),
  facts(rules.map(({ rule, passed, basis }) => [capitalised(rule), h("div.story", { tone: passed ? "good" : "bad" }, capitalised(rule === "method" ? spaced(basis) : basis) + (passed ? "" : " (refuses them)"))])));
