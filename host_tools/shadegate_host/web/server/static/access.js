// Who may go where and when: groups, weekly schedules and holidays.

import { doorNames, get, may, path, send, site } from "./api.js";
import { check, choices, confirming, dialog, field, input, named, select } from "./forms.js";
import { live } from "./live.js";
import { actions, button, card, chip, empty, facts, faint, h, heading, order, table } from "./ui.js";
import { DAYS, capitalised, day, hours, listed, today } from "./words.js";

const WORKING_WEEK = { days: DAYS.slice(0, 5), start: "08:00", end: "18:00" };

const saving = (method, address, done, body) => async () => (await send(method, address, body), done);
const adding = (text, open) => may("manager") && order(text, open);

export const accessPage = () => [
  heading("Access", "A group gives its people some doors, during the hours of a schedule."),
  live(() => get("rules"), (rules) => [
    groupsCard(rules),
    h("div.columns", schedulesCard(rules), h("div.stack", holidaysCard(rules), siteCard(rules))),
  ], { everyMs: 10_000 }),
];

function editing(name, kind, open, consequence, suffix = "") {
  return may("manager") && actions(
    order("Change", open, { label: `Change ${kind} ${name}` }),
    confirming("Remove", {
      label: `Remove ${kind} ${name}`,
      question: `Remove the ${kind} ${name}?`,
      consequence,
      work: saving("DELETE", `${kind}s/${encodeURIComponent(name)}${suffix}`, `${name} is removed.`),
    }));
}

// Saving under a name that is taken would replace the other one unseen.
function nameField(name, taken) {
  const box = input({ required: true, maxLength: 200, value: name ?? "" });
  return {
    node: !name && field("Name", box),
    value() {
      const typed = name ?? box.value.trim().replace(/\s+/g, " ");
      if (!name && Object.hasOwn(taken, typed)) throw new Error(`There is one called ${typed} already.`);
      return typed;
    },
  };
}

function groupsCard(rules) {
  const groups = Object.entries(rules.groups), isLast = groups.length === 1;
  const consequence = isLast ? "It is the last group. Without any, EVERYONE may use EVERY door." : "It must have no people in it.";
  const row = ([name, group]) => [
    [h("strong", name), group.for_visitors && [" ", chip("for visitors")]],
    group.doors.length ? listed(group.doors, 8) : chip("No doors yet", "unsure"),
    group.schedule ?? "Any time",
    editing(name, "group", () => groupDialog(rules, name), consequence, isLast ? "?open_every_door=true" : ""),
  ];
  return card("Groups", adding("New group", () => groupDialog(rules)), groups.length
    ? table(["Group", "Doors", "Hours", ""], groups.map(row))
    : empty("There are no groups, so everyone may use every door."));
}

async function groupDialog(rules, existing) {
  const group = existing ? rules.groups[existing] : { doors: [] };
  const known = await doorNames();
  const name = nameField(existing, rules.groups);
  const doors = choices("Doors", named([...new Set([...known, ...group.doors])]), group.doors, "The site has no doors yet.");
  const schedule = select([["", "Any time"], ...named(Object.keys(rules.schedules))], group.schedule ?? "");
  const visitors = check("Reception may put it on a visitor's pass", group.for_visitors);
  const everyone = check("Put everyone in it");
  const isFirst = !Object.keys(rules.groups).length && site.people;
  dialog(existing ? `Change ${existing}` : "New group", [
    name.node, doors.node, field("Hours", schedule), visitors.node,
    isFirst && h("div.note.warning", "Once there is a group, no door admits someone who is in none.", everyone.node),
  ], {
    action: "Save",
    submit: async () => {
      const address = path`groups/${name.value()}`;
      await send("PUT", address, { doors: doors.values(), schedule: schedule.value || null, for_visitors: visitors.box.checked });
      if (everyone.box.checked) await send("POST", `${address}/everyone`);
      return "The group is saved.";
    },
  });
}

function schedulesCard(rules) {
  const schedules = Object.entries(rules.schedules);
  const item = ([name, { spans }]) => h("li",
    h("div", h("strong", name), spans.length ? spans.map((span) => faint(hours(span))) : faint("Never")),
    editing(name, "schedule", () => scheduleDialog(rules, name), "No person, group or door may be using it."));
  return card("Schedules", adding("New schedule", () => scheduleDialog(rules)),
    schedules.length ? h("ul.items", schedules.map(item)) : empty("There are no schedules, so access is for any time."));
}

function scheduleDialog(rules, existing) {
  const name = nameField(existing, rules.schedules), list = h("div.stack"), spans = new Set();
  function add({ days, start, end }) {
    const chosen = choices("Days", DAYS.map((each) => [each, each === "holiday" ? "Holidays" : capitalised(each)]), days);
    const [from, to] = [start, end].map((time) => input({ type: "time", required: true, value: time.slice(0, 5) }));
    const read = () => ({ days: chosen.values(), start: from.value, end: to.value });
    const remove = button("Remove", () => (spans.delete(read), node.remove(), more.focus()), { label: "Remove these hours" });
    const node = h("div.span", chosen.node, h("div.beside", field("From", from), field("To", to), remove));
    spans.add(read);
    list.append(node);
  }
  const more = button("Add more hours", () => add({ ...WORKING_WEEK, days: [] }));
  (existing ? rules.schedules[existing].spans : [WORKING_WEEK]).forEach(add);
  dialog(existing ? `Change ${existing}` : "New schedule", [
    name.node, list, actions(more),
    h("p.faint", "Hours that end before they start run into the next day. 00:00 to 00:00 is the whole day."),
  ], {
    action: "Save",
    submit: () => {
      const body = { spans: [...spans].map((read) => read()) };
      if (body.spans.some(({ days }) => !days.length)) throw new Error("Tick at least one day for each of the hours.");
      return saving("PUT", path`schedules/${name.value()}`, "The schedule is saved.", body)();
    },
  });
}

function holidaysCard({ holidays }) {
  const coming = holidays.filter((date) => date >= today());
  const remove = (date) => may("manager") &&
    order("Remove", saving("DELETE", `holidays/${date}`, `${day(date)} is an ordinary day again.`), { label: `Remove holiday ${day(date)}` });
  function open() {
    const date = input({ type: "date", required: true, min: today() });
    dialog("New holiday", [h("p", "On a holiday, a schedule counts only with the hours that it has for holidays."), field("Day", date)],
      { action: "Save", submit: () => saving("PUT", `holidays/${date.value}`, "The holiday is saved.")() });
  }
  return card("Holidays", adding("New holiday", open), coming.length
    ? h("ul.items", coming.map((date) => h("li", h("div", day(date, "full")), remove(date))))
    : empty("No holiday is coming."));
}

function siteCard({ time_zone, max_age_hours }) {
  function open() {
    const zone = select(named([...new Set([time_zone, "UTC", ...Intl.supportedValuesOf("timeZone")])]));
    const age = input({ type: "number", min: 1, max: 100_000, value: max_age_hours ?? "" });
    dialog("The site's clock and doors", [
      field("Time zone", zone),
      field("Hours that a door may go without the server", age, "After that it admits nobody, since it may have missed a revocation. Empty means no limit."),
    ], {
      action: "Save",
      submit: () => saving("PATCH", "rules", "The change is saved.", { time_zone: zone.value, max_age_hours: age.valueAsNumber || null })(),
    });
  }
  return card("Site", may("manager") && button("Change", open, { label: "Change the site's settings" }), facts([
    ["Time zone", time_zone],
    ["Cut-off doors", max_age_hours ? `Stop admitting after ${max_age_hours} hours` : "Keep admitting"],
  ]));
}
