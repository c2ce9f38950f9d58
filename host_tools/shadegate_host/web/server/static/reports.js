// Events, who came in, who needs a new photo, who changed what, and the audit.

import { doorNames, get, isLarge, may, path, query, send, site } from "./api.js";
import { changeFeed, eventTable } from "./events.js";
import { confirming, field, input, named, offer, select } from "./forms.js";
import { live } from "./live.js";
import { actions, card, empty, faint, h, heading, link, order, pager, shown, table } from "./ui.js";
import { clock, counted, day, listed, today, when } from "./words.js";

const PAGE_SIZE = 50, MOST_NAMES = 100_000;
const KINDS = [
  ["", "Everything"], ["admitted", "Admitted"], ["refused", "Refused"], ["near_miss", "Near misses"],
  ["card_sent", "Cards sent to a panel"], ["alarm", "Alarms"], ["command", "Orders to doors"], ["outage", "Outages"], ["act", "Accounts' acts"],
];
const REPORTS = {
  "came-in": ["Who came in", "Everyone whom a door admitted that day. Doors do not know who has left.", cameIn],
  events: ["Events", "All that happened at the doors, by person, door and time.", events],
  "new-photos": ["New photos", "People whom the doors nearly recognised. A newer photo usually mends that.", newPhotos],
  changes: ["Changes", "Who changed which person or rule, and when.", changes],
  audit: ["Audit", "Doors sign their records. Each is checked as it comes, and all of them once a day.", audit],
};

export function reportsPage(name, ...rest) {
  if (!Object.hasOwn(REPORTS, name ?? "")) name = "came-in";
  const [title, purpose, show] = REPORTS[name];
  const tabs = Object.entries(REPORTS).map(([key, [text]]) => h("a", { href: `#reports/${key}`, ariaCurrent: key === name ? "page" : null }, text));
  return [h("nav.tabs", { ariaLabel: "Reports" }, tabs), heading(title, purpose), show(...rest)];
}

const download = () => h("a.button", { download: "" }, "Download CSV");
const nameOf = ({ name, pseudonym }) => (name ? link(`#people/${pseudonym}`, name) : faint("Someone since erased"));

function cameIn() {
  const date = input({ type: "date", value: today(), max: today() }), csv = download();
  const chosen = () => ({ day: date.value || today() });
  let offset = 0;
  const go = (to) => ((offset = to), list.reload());
  const load = async (range) => [chosen(), await get("reports/came-in", { ...chosen(), ...range })];
  const list = live(() => load({ offset, limit: PAGE_SIZE }), ([asked, report]) => {
    csv.href = `/api/reports/came-in.csv?${query(asked)}`;
    return [roll(asked, report), pager(offset, report.people.length, report.total, PAGE_SIZE, go)];
  }, { everyMs: isLarge() ? 60_000 : 0 });
  // The paper has everyone, not only the page that is on the screen.
  const whole = h("div.whole");
  async function printWhole() {
    whole.replaceChildren(...shown(roll(...await load({ limit: MOST_NAMES }))));
    addEventListener("afterprint", () => whole.replaceChildren(), { once: true });
    print();
  }
  return h("section.card.roll", h("div.filters", { oninput: () => go(0) }, field("Day", date), actions(order("Print", printWhole), csv)), list, whole);
}

function roll(asked, report) {
  const row = (each) => [nameOf(each), clock(each.first), clock(each.last), each.doors.join(", ")];
  return [
    h("p", h("strong", counted(report.total, "person", "people")), ` on ${day(asked.day, "full")}`, faint(` · as of ${clock(site.time)}`)),
    report.unheard_doors.length && h("p.note.warning", `Recent entries at ${listed(report.unheard_doors)} may be missing, since the server cannot hear from there.`),
    report.panel_doors.length && h("p.note", `Entries at ${listed(report.panel_doors)} are not listed: only the access panel knows of them.`),
    report.total ? table(["Name", "First in", "Last in", "Doors"], report.people.map(row)) : empty("Nobody was admitted."),
  ];
}

function personFilter(chosen, onchange) {
  const box = input({ type: "search", placeholder: "Anyone" }), offered = h("datalist", { id: "people-found" });
  box.setAttribute("list", offered.id);
  const label = ({ name, id }) => `${name} (${id})`;
  let found = [], key = chosen;
  if (chosen) get(path`people/${chosen}`).then((person) => (box.value = label(person)), () => {});
  box.oninput = async (event) => {
    event.stopPropagation();
    const text = box.value.trim();
    if (text && !found.some((person) => label(person) === text)) {
      const { people } = await get("people", { search: text, limit: 10 }).catch(() => ({ people: [] }));
      if (text !== box.value.trim()) return;
      found = people;
      offered.replaceChildren(...found.map((person) => h("option", { value: label(person) })));
    }
    const match = found.find((person) => label(person) === text) ?? (found.length === 1 ? found[0] : null);
    key = text ? match?.pseudonym ?? null : undefined;
    onchange();
  };
  return { node: [field("Person", box), offered], key: () => key }; // null until the text names one person
}

function events(by, value) {
  let pages = [];
  const restart = () => ((pages = []), list.reload());
  const person = personFilter(by === "person" ? value : undefined, restart);
  const door = select([["", "Every door"], ...named(by === "door" ? [value] : [])], by === "door" ? value : "");
  offer(door, doorNames().then((names) => names.filter((name) => name !== value)));
  const kind = select(KINDS), since = input({ type: "date" }), until = input({ type: "date" }), csv = download();
  const wanted = () => ({ person: person.key(), door: door.value, kind: kind.value, since: since.value, until: until.value });
  const turn = (text, isOpen, change) => h("button", { type: "button", disabled: !isOpen, onclick: () => (change(), list.reload()) }, text);
  const list = live(() => person.key() !== null && get("events", { ...wanted(), limit: PAGE_SIZE, older: pages.at(-1) }), (page) => {
    [csv.href, csv.hidden] = [`/api/events.csv?${query(wanted())}`, !page];
    if (!page) return empty("Type more of the name, or choose one person from the list.");
    if (!page.events.length) return empty("No event matches.");
    return [eventTable(page.events), (pages.length || page.older) && h("div.pager", faint("Newest first"),
      actions(turn("Newer", pages.length, () => pages.pop()), turn("Older", page.older, () => pages.at(-1) === page.older || pages.push(page.older))))];
  });
  return h("section.card", h("div.filters", { oninput: restart },
    person.node, field("Door", door), field("Kind", kind), field("From", since), field("To", until), actions(csv)), list);
}

function newPhotos() {
  return live(() => get("reports/new-photos", { limit: PAGE_SIZE }), ({ near_misses, outdated, outdated_total }) => [
    card("Near misses in the last 30 days", null, near_misses.length ? [
      table(["Name", "Near misses", "Latest", "Doors"], near_misses.map((each) => [nameOf(each), String(each.times), when(each.last), listed(each.doors)])),
      h("p.faint", near_misses.length === PAGE_SIZE && `These ${PAGE_SIZE} have had the most. `, "A near miss is no proof that they were there: a single one may be a stranger's."),
    ] : empty("Nobody has had a near miss.")),
    outdated_total && card(`${counted(outdated_total, "face")} from an earlier release`, null,
      h("p.faint", "Upgraded doors cannot use these. Give each a new face, or import the spreadsheet again with its photos."),
      h("ul.items", outdated.map((each) => h("li", nameOf(each))))),
  ], { everyMs: 5000 });
}

function changes() {
  let offset = 0;
  const go = (to) => ((offset = to), list.reload());
  const list = live(() => get("history", { offset, limit: PAGE_SIZE }), ({ entries, total }) => [
    total ? changeFeed(entries) : empty("Nothing has been changed yet."), pager(offset, entries.length, total, PAGE_SIZE, go),
  ], { everyMs: Infinity });
  return h("section.card", list);
}

function audit() {
  const acknowledge = ({ id, text }) => may("administrator") && confirming("Acknowledge", {
    question: "Acknowledge this fault?",
    consequence: `${text} It will be reported no more, and your name is recorded with it.`,
    work: async () => (await send("POST", path`audit/faults/${id}/acknowledge`), "The fault is acknowledged."),
  });
  const verify = () => order("Check everything now", async () => (await send("POST", "audit/verify"), "The check has begun."));
  return live(() => get("audit"), ({ faults, verified, verifying }) => card("Faults", may("manager") && verify(),
    faults.length ? table(["Fault", "Door", "Found", ""], faults.map((fault) =>
      [h("div.story", { tone: "bad" }, fault.text), fault.door ?? "All", when(fault.found), acknowledge(fault)]))
      : h("p.banner", { tone: "good" }, h("span", "No record is known to be missing or altered.")),
    h("p.faint", verifying ? "Checking everything…" : verified ? `Everything was last checked at ${when(verified)}.` : "Not everything has been checked yet.")));
}
