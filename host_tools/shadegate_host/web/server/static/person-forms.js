// The dialogs that add or change a person.

import { get, may, path, send } from "./api.js";
import { cardPart, facePart } from "./captures.js";
import { check, choices, dialog, field, input, named, select } from "./forms.js";
import { h, toast } from "./ui.js";
import { WAYS_IN, today, wallClock, wayOf, waysIn } from "./words.js";

const doorsAndRules = async () => {
  const [{ doors }, rules] = await Promise.all([get("doors"), get("rules")]);
  return { doors, rules };
};

// A warning, such as that no door will admit them, stays on the screen.
function told(done, { notes }) {
  if (!notes.length) return done;
  toast([done, ...notes].join(" "), true);
}

// A day, with a time if one is wanted.
function moment(label, value, properties) {
  const [date = "", time = ""] = (value?.includes("T") ? wallClock(value) : value ?? "").split(" ");
  const day = input({ type: "date", value: date, ariaLabel: `${label}, day`, ...properties });
  const clock = input({ type: "time", value: time.slice(0, 5), ariaLabel: `${label}, time` });
  return {
    node: h("div.field", { role: "group" }, h("span", label), h("div.joined", day, clock)),
    value: () => `${day.value || (clock.value && today())} ${clock.value}`.trim() || null,
  };
}

function accessPart(rules, person = { groups: [] }) {
  const names = Object.keys(rules.groups);
  const groups = choices("Groups", named(names), person.id || names.length > 1 ? person.groups : names,
    "The site has no groups, so everyone may use every door.");
  const held = person.entry && wayOf(person.entry);
  const first = held ? [held, waysIn(person.entry)] : ["", "Face; without one, card"];
  const way = select([first, ...WAYS_IN.filter(([value]) => value !== held)]);
  const schedule = select([["", "As their groups allow"], ...named(Object.keys(rules.schedules))], person.schedule ?? "");
  const from = moment("Access from", person.valid_from), until = moment("Access until", person.valid_until);
  return {
    node: [groups.node, h("div.pair", field("Way in", way), field("Hours", schedule)), h("div.pair", from.node, until.node)],
    values: () => ({
      groups: groups.values(),
      entry: way.value ? way.value.split(",") : undefined,
      schedule: schedule.value || null,
      valid_from: from.value(),
      valid_until: until.value(),
    }),
  };
}

function faceAndCard(face, card) {
  const [ofFace, ofCard] = [face.values(today()), card.values()];
  const captures = [...ofFace.captures, ...ofCard.captures];
  if (!captures.length && !ofCard.cards.length) throw new Error("Give them a face or a card, or no door could know them.");
  return { ...ofFace, ...ofCard, captures };
}

export async function addPerson() {
  const { doors, rules } = await doorsAndRules();
  const name = input({ required: true, maxLength: 200 }), id = input({ required: true, maxLength: 200 });
  const face = facePart(doors), card = cardPart(doors), access = accessPart(rules);
  dialog("Add a person", [
    h("div.pair", field("Name", name), field("Id", id, "Such as their staff number.")),
    face.node, card.node, access.node,
  ], {
    action: "Add",
    submit: async () => {
      const saved = await send("POST", "people", { name: name.value, id: id.value, ...faceAndCard(face, card), ...access.values() });
      location.hash = `people/${saved.person.pseudonym}`;
      return told(`${saved.person.name} is added.`, saved);
    },
  });
}

export async function addVisitor() {
  const { doors, rules } = await doorsAndRules();
  const all = Object.keys(rules.groups), usual = all.filter((name) => rules.groups[name].for_visitors);
  const name = input({ required: true, maxLength: 200 });
  const face = facePart(doors), card = cardPart(doors);
  const groups = choices("Groups", named(may("manager") ? all : usual), usual.length === 1 ? usual : [], all.length
    ? "No group is open to visitors, so this pass would open no door. Ask a manager to open one, under Access."
    : "The site has no groups, so a pass opens every door.");
  const from = moment("From", null), until = moment("Until", today(), { required: true });
  dialog("Give a pass", [field("Visitor's name", name), h("div.pair", from.node, until.node), face.node, card.node, groups.node], {
    action: "Give the pass",
    submit: async () => {
      const dates = { valid_from: from.value(), valid_until: until.value() };
      const saved = await send("POST", "visitors", { name: name.value, groups: groups.values(), ...dates, ...faceAndCard(face, card) });
      return told(`${saved.person.name} has a pass.`, saved);
    },
  });
}

const change = async (person, body, done) => told(done, await send("PATCH", path`people/${person.pseudonym}`, body));

export async function editPerson(person) {
  const name = input({ required: true, maxLength: 200, value: person.name });
  const access = accessPart(await get("rules"), person);
  const values = () => ({ name: name.value, ...access.values() });
  const before = values();
  // Only what was touched is sent, so that a colleague's change meanwhile is not undone.
  const isTouched = ([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]);
  dialog(`Change ${person.name}`, [field("Name", name), access.node], {
    action: "Save",
    submit: () => change(person, Object.fromEntries(Object.entries(values()).filter(isTouched)), "The change is saved."),
  });
}

export async function newFace(person) {
  const wrong = check("The face on record is somebody else's: remove it");
  const options = () => ({ person: person.pseudonym, replace_face: wrong.box.checked });
  const face = facePart((await get("doors")).doors, { hasConsent: Boolean(person.consent), options });
  const byFace = check("Let them in by face from now on", true);
  const isCardOnly = wayOf(person.entry) === "card";
  dialog(`A new face for ${person.name}`, [person.faces && wrong.node, face.node, isCardOnly && byFace.node], {
    action: "Save",
    submit: () => {
      const values = face.values(today());
      if (!values.captures.length) throw new Error("Choose a photo first, or take their face at a door.");
      const entry = isCardOnly && byFace.box.checked ? ["face", "card", "card_and_face"] : undefined;
      return change(person, { ...values, entry, replace_face: wrong.box.checked }, "The new face is saved.");
    },
  });
}

export async function newCard(person) {
  const card = cardPart((await get("doors")).doors, () => ({ person: person.pseudonym }));
  const hint = !person.entry.includes("card") && h("p.faint", `Their way in is “${waysIn(person.entry)}”, so the card alone will open no door until you change that.`);
  dialog(`A card for ${person.name}`, [card.node, hint], {
    action: "Save",
    submit: async () => {
      const { captures, cards } = card.values();
      if (captures.length) return change(person, { captures }, "The card is saved.");
      if (!cards.length) throw new Error("Type the card's number, or read it at a door.");
      return told("The card is saved.", await send("POST", path`people/${person.pseudonym}/cards`, { card: cards[0] }));
    },
  });
}
