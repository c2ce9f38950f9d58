// Lists of events, and of changes.

import { get } from "./api.js";
import { live } from "./live.js";
import { chip, empty, faint, h, link, table } from "./ui.js";
import { capitalised, hours, listed, spaced, when } from "./words.js";

const NOTABLE = ["admitted", "refused", "card_sent", "card_not_sent", "alarm", "command", "lockdown", "outage"];
const HOUSEKEEPING = ["replay", "return_roster"];

const AT_ONCE_MS = 2000;

const TONES = {
  admitted: "good", online: "good", broker_back: "good", near_miss: "unsure",
  refused: "bad", offline: "bad", broker_lost: "bad", card_not_sent: "bad",
};

function toneOf({ kind, record }) {
  if (kind === "alarm" || kind === "lockdown") return record.active ? "bad" : "good";
  return TONES[kind];
}

function story(event) {
  const pseudonym = event.name ? event.pseudonym : event.near_miss_name && event.record.near_miss_of;
  const name = event.name ?? event.near_miss_name;
  const terse = `: ${spaced(event.reason ?? "")}`; // which `why` says better
  const told = event.why && event.text.endsWith(terse) ? event.text.slice(0, -terse.length) : event.text;
  const text = event.by && told.startsWith(event.by) ? told : capitalised(told);
  const at = pseudonym ? text.indexOf(` ${name}`) + 1 : 0;
  const words = at ? [text.slice(0, at), link(`#people/${pseudonym}`, name), text.slice(at + name.length)] : text;
  return h("div.story", { tone: toneOf(event) }, h("span", words), event.why && faint(event.why));
}

const timeOf = (event, style) => [h("time", when(event.time, style)), event.time_in_doubt && [" ", chip("clock was wrong", "unsure")]];
const placeOf = ({ door, doors = [door] }) => (door === "site" ? "Site" : listed(doors.toSorted(), 2));

// What several doors tell at once, such as a lockdown, makes one line.
function gathered(events) {
  const lines = [];
  for (const event of events) {
    const isSame = (line) => line.text === event.text && !line.doors.includes(event.door)
      && Date.parse(line.time) - Date.parse(event.time) < AT_ONCE_MS;
    const line = event.event !== "decision" && lines.find(isSame);
    if (line) line.doors.push(event.door);
    else lines.push({ ...event, doors: [event.door] });
  }
  return lines;
}

export const feed = (events, withDoor = true) => h("ol.feed", events.map((event) =>
  h("li", story(event), h("div.faint", h("div", timeOf(event)), withDoor && h("div", placeOf(event))))));

// The latest events that someone who watches would care for, at one door or at all.
export function latestEvents(count, door) {
  const kind = door ? [...NOTABLE, "act"] : NOTABLE;
  return live(() => get("events", { door, kind, limit: 3 * count }), ({ events }) => {
    const notable = gathered(events.filter(({ record }) => !HOUSEKEEPING.includes(record.action))).slice(0, count);
    return notable.length ? feed(notable, !door) : empty("Nothing has happened lately.");
  });
}

export const eventTable = (events) =>
  table(["What happened", "Door", "When"], events.map((event) => [story(event), placeOf(event), timeOf(event, "medium")]));

const FIELDS = {
  valid_from: "Access from", valid_until: "Access until", entry: "Way in", unlocked: "Opening hours of",
  group_schedules: "Hours of", schedules: "Schedule", max_age_hours: "Hours without the server",
};
const ACTIONS = {
  enrolled: "Added", erased: "Someone was erased", erasure_ended: "An erased id may be added again",
  door_retired: "Door retired", keys: "Keys replaced",
};

function valueOf(field, value) {
  if (field === "faces") return String(value?.length || "none");
  if (field === "lockdown") return value ? "on" : "off";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map((each) => valueOf(field, each)).join(", ") || "none";
  if (value?.days) return hours(value);
  if (value?.schedule) return value.schedule + (value.first_person_in ? ", once someone is in" : "");
  if (value && ["valid_from", "valid_until", "consent", "holidays"].includes(field)) return when(value);
  return field === "entry" ? spaced(value ?? "none") : String(value ?? "none");
}

function fieldChange({ field, before, after }, isNew) {
  const [key, ...name] = field.split(".");
  const label = `${key === "groups" && name.length ? "Doors of" : FIELDS[key] ?? capitalised(spaced(key))} ${name.join(".")}`.trim();
  if (key === "faces" && before?.length && after.length) return "A new face";
  return `${label}: ${isNew ? "" : `${valueOf(key, before)} → `}${valueOf(key, after)}`;
}

export function changeStory(change, withName = true) {
  const isNew = change.action === "enrolled";
  const title = [ACTIONS[change.action], withName && change.id && `${change.name} (${change.id})`].filter(Boolean);
  const fields = change.fields.filter(({ field }) => !(isNew && field === "name"));
  const detail = fields.map((each) => fieldChange(each, isNew)).join(" · ");
  return h("div.story", { tone: change.gains ? "unsure" : null },
    h("span", title.join(" ") || detail, change.gains && !isNew && [" ", chip("gives access", "unsure")]),
    title.length && faint(detail));
}

export const changeFeed = (entries, withName) => h("ol.feed", entries.map(({ time, actor, source, change }) =>
  h("li", changeStory(change, withName),
    h("div.faint", h("div", h("time", when(time))), h("div", `${actor}, ${source}`.replace(/, server(?=,|$)/, ""))))));
