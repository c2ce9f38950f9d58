// All the doors at a glance, and one door's own page.

import { get, isLarge, may, path, send } from "./api.js";
import { orderSite } from "./banners.js";
import { latestEvents } from "./events.js";
import { firstSteps } from "./first-steps.js";
import { check, confirming, dialog, field, input, named, select } from "./forms.js";
import { live } from "./live.js";
import { actions, avatar, button, card, chip, empty, facts, faint, h, heading, link, order, pager } from "./ui.js";
import { capitalised, clock, counted, spaced, when } from "./words.js";

const MANY_DOORS = 9, PAGE_SIZE = 12, ARRIVALS_SHOWN = 9;
const HOLDS = [["900", "15 minutes"], ["3600", "1 hour"], ["7200", "2 hours"], ["14400", "4 hours"], ["28800", "8 hours"]];
const ROSTERS = { current: ["Up to date", "good"], arriving: ["Updating…", "unsure"], behind: ["Behind", "bad"] };

export function doorsPage(onlyTroubled = false) {
  const search = input({ type: "search", placeholder: "Find a door", ariaLabel: "Find a door" });
  const troubled = check("Only those that need attention", onlyTroubled);
  let offset = 0;
  const go = (to) => ((offset = to), tiles.reload());
  const filters = h("div.filters", { hidden: true, oninput: () => go(0) }, search, troubled.node);
  const tiles = live(() => get("doors"), ({ doors }) => {
    filters.hidden = doors.length < MANY_DOORS && !onlyTroubled;
    const found = doors.filter((door) => door.name.toLowerCase().includes(search.value.trim().toLowerCase()));
    const wanted = found.filter((door) => door.needs_attention || !troubled.box.checked);
    if (!doors.length) return empty("There are no doors yet. An installer adds one with ", h("code", "shadegate-host deploy-server"), ".");
    // So that no trouble is on a later page.
    if (wanted.length > PAGE_SIZE) wanted.sort((a, b) => b.needs_attention - a.needs_attention);
    if (offset >= wanted.length) offset = 0;
    const page = wanted.slice(offset, offset + PAGE_SIZE);
    return page.length ? [h("div.tiles", page.map(tile)), pager(offset, page.length, wanted.length, PAGE_SIZE, go)] : empty("No door matches.");
  });
  const lockdown = may("reception") && confirming("Lock down the site", {
    kind: "danger",
    question: "Lock down the whole site?",
    consequence: "No door will admit anyone until a manager ends the lockdown. People can still leave.",
    action: "Lock down",
    work: () => orderSite("POST", "The site is in lockdown."),
  });
  return [
    heading("Doors", "How each door stands now, and what is happening at them.", lockdown),
    h("div.columns", h("div.stack", filters, tiles, may("administrator") && firstSteps(), arrivals()), card("Happening now", link("#reports/events", "All events"), latestEvents(8))),
  ];
}

// Asked for seldom at a large site, where it is much work.
const arrivals = () => live(() => get("reports/came-in", { latest: true, limit: ARRIVALS_SHOWN }), ({ people, total }) => {
  const person = ({ name, pseudonym, first }) => name && h("a.who", { href: `#people/${pseudonym}` },
    avatar(name), h("span", h("strong", name), faint(`at ${clock(first)}`)));
  return card(total ? `${counted(total, "person", "people")} came in today` : "Today", link("#reports/came-in", "The whole list"),
    total ? h("div.arrivals", people.map(person)) : empty("Nobody has been admitted today."));
}, { everyMs: isLarge() ? 60_000 : 0 });

function toneOf({ link, state, roster, needs_attention }) {
  if (link === "offline" || roster === "behind" || state?.lockdown || state?.alarms.length) return "bad";
  if (needs_attention) return "unsure";
  return state?.lock === "unlocked" ? "good" : null;
}

function standing(door) {
  const { link, state, since } = door;
  const now = link === "online" ? state : null;
  const details = [
    link === "offline" && since && `since ${when(since)}`,
    now?.held_open_until && `until ${when(now.held_open_until)}`,
    now?.contact && `door ${now.contact}`,
  ].filter(Boolean).join(" · ");
  const symbol = h("span.symbol", { ariaHidden: "true" });
  symbol.dataset.shows = now ? now.lock ?? "reader" : "unheard";
  const problems = door.problems.filter((problem) => !["It is offline.", "It is in lockdown."].includes(problem));
  return [
    h("div.standing", symbol, h("div", h("p.summary", door.summary), details && h("p.faint", details))),
    h("div.chips", link === "online" && chip("Online", "good"), state && link !== "unknown" && chip(...ROSTERS[door.roster])),
    problems.length && h("ul.problems", problems.map((problem) => h("li", problem))),
    door.note && h("p.faint", door.note),
  ];
}

const tile = (door) => h("article.card.door", { tone: toneOf(door), ariaLabel: door.name },
  h("h2", link(`#doors/${door.name}`, door.name)), standing(door), actions(everydayOrders(door)));

const command = (name, action, done, body, method = "POST") => async () => {
  await send(method, path`doors/${name}/${action}`, body);
  return done;
};

function everydayOrders({ name, link, state }) {
  if (link !== "online" || !state || !may("reception")) return [];
  if (state.lockdown) {
    return may("manager") && confirming("End lockdown", {
      question: `End the lockdown at ${name}?`,
      consequence: "This door will admit people as usual again.",
      work: command(name, "lockdown", `The lockdown at ${name} has ended.`, null, "DELETE"),
    });
  }
  if (!state.lock) return []; // an access panel drives its lock
  if (["hold_open", "schedule"].includes(state.release)) {
    return order("Lock", command(name, "lock", `The door ${name} is locked.`), { label: `Lock ${name}` });
  }
  return [
    order("Buzz in", command(name, "unlock", `The door ${name} was unlocked.`), { kind: "primary", label: `Buzz in at ${name}` }),
    may("manager") && state.can_stand_unlocked && button("Hold open", () => holdOpen(name), { label: `Hold open ${name}` }),
  ];
}

function holdOpen(name) {
  const time = select(HOLDS, "3600");
  dialog(`Hold ${name} open`, [h("p", "Anyone can walk in. It locks again by itself."), field("For", time)], {
    action: "Hold open",
    submit: () => command(name, "hold-open", `The door ${name} is held open.`, { for_s: Number(time.value) })(),
  });
}

export function doorPage(name) {
  if (name === "-attention") return doorsPage(true); // no door's name begins so
  const details = live(
    () => Promise.all([get(path`doors/${name}`), get("rules")]),
    ([door, rules]) => [
      h("section.card.door", { tone: toneOf(door) }, standing(door), actions(everydayOrders(door), rareOrders(door))),
      card("Who gets in", may("manager") && door.state?.lock !== null && button("Opening hours", () => openingHours(door, rules)), access(door, rules)),
      card(door.link === "online" ? "Health" : "Health, when last heard", null, health(door)),
    ]);
  return [
    link("#doors", "← Doors"),
    heading(name, "This door's state and health, and what has happened at it."),
    h("div.columns.even", details, card("Events", link(`#reports/events/door/${name}`, "All its events"), latestEvents(20, name))),
  ];
}

function rareOrders({ name, link, state }) {
  if (link === "offline") {
    return may("administrator") && confirming("Retire", {
      question: `Retire ${name}?`,
      consequence: "Only for a door that was taken down for good: it gets no further change, not even a revocation. Its events are kept.",
      work: async () => {
        await send("DELETE", path`doors/${name}`);
        location.hash = "doors";
        return `The door ${name} is retired.`;
      },
    });
  }
  return may("reception") && !state?.lockdown && confirming("Lock down", {
    kind: "danger",
    question: `Lock down ${name}?`,
    consequence: "It will admit nobody until a manager ends the lockdown. People can still leave.",
    work: command(name, "lockdown", `The door ${name} is in lockdown.`),
  });
}

function access({ name, state }, rules) {
  const groups = Object.entries(rules.groups);
  const own = groups.filter(([, group]) => group.doors.includes(name));
  const plan = rules.opening_hours[name];
  return facts([
    ["Groups", groups.length ? own.map(([group]) => group).join(", ") || "None, so it admits nobody" : "Everyone"],
    state && ["Takes", capitalised(state.entry.map(spaced).join(", "))],
    ["Stands unlocked", plan ? plan.schedule + (plan.first_person_in ? ", once someone is in" : "") : "Never"],
  ]);
}

function health({ state }) {
  if (!state) return empty("This door has not been heard from since the server started.");
  const told = { ok: "Working", trusted: "Right", untrusted: "Not trusted" };
  const parts = Object.entries(state.health).filter(([, how]) => how && how !== "unused");
  return facts([
    ...parts.map(([part, how]) => [capitalised(spaced(part)),
      chip(told[how] ?? capitalised(spaced(how)), ["ok", "trusted"].includes(how) ? "good" : how === "starting" ? "unsure" : "bad")]),
    ["Knows", counted(state.people, "person", "people")],
    ["Release", state.version],
  ]);
}

function openingHours({ name, state }, rules) {
  const plan = rules.opening_hours[name];
  const schedule = select([["", "Never: it stays locked"], ...named(Object.keys(rules.schedules))], plan?.schedule);
  const waits = check("Only once the first person is in", plan?.first_person_in ?? true);
  dialog(`Opening hours of ${name}`, [
    h("p", "In these hours the door stands unlocked for everyone. A lockdown or a fault locks it at once."),
    state && !state.can_stand_unlocked && h("p.note.warning", "Its lock is not set up to stand unlocked. Ask your installer."),
    field("Stands unlocked", schedule, "Schedules are made under Access."), waits.node,
  ], {
    action: "Save",
    submit: async () => {
      const body = schedule.value ? { schedule: schedule.value, first_person_in: waits.box.checked } : null;
      await send(body ? "PUT" : "DELETE", path`doors/${name}/opening-hours`, body);
      return "The opening hours are saved.";
    },
  });
}
